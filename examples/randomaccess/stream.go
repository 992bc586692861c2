package main

// An update is a value of the random stream. Its low bits pick a word of the table, into which all of it is XORed.
//
// As a polynomial over GF(2), the nth update is xⁿ modulo x⁶⁴ + x² + x + 1.
type update uint64

// next multiplies by x.
func (u update) next() update { return u<<1 ^ update(int64(u)>>63)&7 }

func (u update) times(v update) (product update) {
	for ; v != 0; u, v = u.next(), v>>1 {
		product ^= u * (v & 1)
	}
	return product
}

// nth jumps into the stream, by squaring and multiplying.
func nth(n int) update {
	u := update(1)
	for power := u.next(); n > 0; power, n = power.times(power), n>>1 {
		if n&1 != 0 {
			u = u.times(power)
		}
	}
	return u
}

// fill writes the updates that follow u, and returns the last.
func (u update) fill(batch []update) update {
	for i := range batch {
		u = u.next()
		batch[i] = u
	}
	return u
}
