package transport

import "math/bits"

// The bounds of a path MTU.
const (
	MinPathMTU = 256
	MaxPathMTU = 4096
)

// PathMTU is the largest standard payload that fits in so many bytes.
func PathMTU(room int) int { return min(1<<(bits.Len(uint(room))-1), MaxPathMTU) }
