// Package checksum computes the Internet checksum (RFC 1071), which is the complement of a folded sum.
package checksum

import (
	"encoding/binary"
	"math/bits"
)

// Sum adds up b. The result has room for a few more terms before [Fold].
func Sum(b []byte) uint64 {
	be := binary.BigEndian
	var total uint64
	for ; len(b) >= 32; b = b[32:] {
		var carry uint64
		total, carry = bits.Add64(total, be.Uint64(b), 0)
		total, carry = bits.Add64(total, be.Uint64(b[8:]), carry)
		total, carry = bits.Add64(total, be.Uint64(b[16:]), carry)
		total, carry = bits.Add64(total, be.Uint64(b[24:]), carry)
		total = total>>32 + total&0xffffffff + carry
	}
	for ; len(b) >= 4; b = b[4:] {
		total += uint64(be.Uint32(b))
	}
	for i, last := range b {
		total += uint64(last) << (24 - 8*i)
	}
	return total
}

// Fold reduces a sum to 16 bits, with its carries added back in.
func Fold(total uint64) uint16 {
	half := uint32((total + bits.RotateLeft64(total, 32)) >> 32)
	return uint16((half + bits.RotateLeft32(half, 16)) >> 16)
}
