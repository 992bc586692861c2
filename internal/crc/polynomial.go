package crc

import "hash/crc32"

// A state is a polynomial over GF(2), modulo the IEEE polynomial P, with x^0 in its highest bit.
// A zero byte multiplies it by x^8.
const (
	one       = 1 << 31
	x8        = one >> 8
	inverseX8 = 0x6567cb95 // x^-8, which exists because P has a constant term
)

var (
	forward  = powersOf(x8)
	backward = powersOf(inverseX8)
)

// powers holds the powers of a polynomial as two factors: the nth is low[n%256] * high[n/256].
type powers struct{ low, high [256]uint32 }

func powersOf(base uint32) (p powers) {
	fillPowers(&p.high, fillPowers(&p.low, base))
	return p
}

// fillPowers sets table[i] to base^i and returns base^256. It works by doubling, so that no
// multiplication waits for the one before it.
func fillPowers(table *[256]uint32, base uint32) uint32 {
	table[0] = one
	for n := 1; n < len(table); n *= 2 {
		for i := range n {
			table[n+i] = multiply(table[i], base)
		}
		base = multiply(base, base)
	}
	return base
}

// multiply returns a*b mod P.
func multiply(a, b uint32) uint32 {
	product := carrylessMultiply(a, b) << 1 // x^0 moves from bit 62 to bit 63
	overflow := uint32(product)             // the terms from x^32 up, which four zero bytes reduce
	for range 4 {
		overflow = zeroByte(overflow)
	}
	return uint32(product>>32) ^ overflow
}

// carrylessMultiply uses integer multiplications of every fourth bit. No column then sums to more
// than eight, so its carries stay in the three unused bits above it.
func carrylessMultiply(a, b uint32) uint64 {
	const m = 0x1111111111111111
	x, y := uint64(a), uint64(b)
	x0, x1, x2, x3 := x&m, x&(m<<1), x&(m<<2), x&(m<<3)
	y0, y1, y2, y3 := y&m, y&(m<<1), y&(m<<2), y&(m<<3)
	return (x0*y0^x1*y3^x2*y2^x3*y1)&m |
		(x0*y1^x1*y0^x2*y3^x3*y2)&(m<<1) |
		(x0*y2^x1*y1^x2*y0^x3*y3)&(m<<2) |
		(x0*y3^x1*y2^x2*y1^x3*y0)&(m<<3)
}

// zeroByte returns state * x^8 mod P.
func zeroByte(state uint32) uint32 {
	return crc32.IEEETable[byte(state)] ^ state>>8
}
