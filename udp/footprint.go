package udp

import "math/bits"

// Footprint estimates how much of [Limits.ReceiveBuffer] a datagram of n bytes takes. Linux charges for the whole
// allocation, which it rounds up to a power of two, and for the record that describes it.
func Footprint(n int) int {
	const headroom, record = 384, 256
	return 1<<bits.Len(uint(n+headroom-1)) + record
}
