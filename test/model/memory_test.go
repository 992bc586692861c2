package model

import (
	"bytes"
	"math/rand/v2"
	"unsafe"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

// A word is the element of collectives and windows. Its sums wrap, so their order does not matter.
type word = uint32

// noise is what programs send. Parts at different offsets differ.
var noise = func() []byte {
	b := make([]byte, 4*mib)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}()

// sample returns n random elements, which must not be changed.
func sample[T any](d dice, n int) []T { return recast[T](noise[8*d.IntN(mib/8):])[:n:n] }

func recast[To, From any](s []From) []To {
	size := uintptr(len(s)) * unsafe.Sizeof(*new(From))
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), size/unsafe.Sizeof(*new(To)))
}

// An arena holds every buffer that the library is given. All of it that is not lent is poison, so a late read sends wrong
// data, and a late or stray write is still there when the run ends. No run uses a byte twice.
type arena struct {
	chunks      [][]byte
	chunk, used int
}

const (
	poison    = 0xa5
	chunkSize = 8 * mib
	guardSize = 16 // between buffers
)

var poisoned = bytes.Repeat([]byte{poison}, 16*kib)

// blank returns n elements of poison.
func blank[T any](a *arena, n int) []T {
	size := n * int(unsafe.Sizeof(*new(T)))
	if a.used+size+guardSize > chunkSize {
		a.chunk, a.used = a.chunk+1, 0
	}
	if a.chunk == len(a.chunks) {
		a.chunks = append(a.chunks, bytes.Repeat([]byte{poison}, chunkSize))
	}
	buf := a.chunks[a.chunk][a.used:][:size]
	a.used += (size + guardSize) &^ 7
	return recast[T](buf)
}

func copyOf[T any](a *arena, data []T) []T {
	buf := blank[T](a, len(data))
	copy(buf, data)
	return buf
}

// reclaim poisons buffers that the library must not touch again.
func reclaim[T any](bufs ...[]T) {
	for _, buf := range bufs {
		for b := recast[byte](buf); len(b) > 0; {
			b = b[copy(b, poisoned):]
		}
	}
}

func isBlank[T any](buf []T) bool {
	b := recast[byte](buf)
	return bytes.Count(b, poisoned[:1]) == len(b)
}

func same[T any](a, b []T) bool { return bytes.Equal(recast[byte](a), recast[byte](b)) }

// reset makes the arena ready for the next run, and reports whether it was all poison.
func (a *arena) reset() (intact bool) {
	intact = true
	for i, chunk := range a.chunks[:min(a.chunk+1, len(a.chunks))] {
		if i == a.chunk {
			chunk = chunk[:a.used]
		}
		if !isBlank(chunk) {
			intact = false
			reclaim(chunk)
		}
	}
	a.chunk, a.used = 0, 0
	return intact
}
