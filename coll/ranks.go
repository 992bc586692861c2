package coll

import "math/bits"

func isPowerOfTwo(n int) bool { return n&(n-1) == 0 }

func ceilLog2(n int) int { return bits.Len(uint(n - 1)) }

// wrap returns r modulo the number of ranks.
func (c *Call) wrap(r int) int { return (r%c.Size + c.Size) % c.Size }
