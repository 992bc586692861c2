package crc_test

import (
	"fmt"
	"hash/crc32"
	"testing"

	"github.com/verbena-mpi/verbena/internal/crc"
)

// Every call takes the state from the one before, so the times are latencies.

// forEachSize runs a benchmark on headers, small messages and full packets, all misaligned.
func forEachSize(b *testing.B, name string, run func(b *testing.B, dst, src []byte)) {
	for _, n := range []int{12, 16, 28, 45, 100, 1024, 1467, 9200} {
		b.Run(fmt.Sprintf("%s/%d", name, n), func(b *testing.B) {
			b.SetBytes(int64(n))
			run(b, make([]byte, n+12)[12:], randomBytes(n + 1)[1:])
		})
	}
}

func BenchmarkUpdate(b *testing.B) {
	forEachSize(b, "crc", func(b *testing.B, _, src []byte) {
		var state uint32
		for b.Loop() {
			state = crc.Update(state, src)
		}
	})
	forEachSize(b, "stdlib", func(b *testing.B, _, src []byte) {
		var state uint32
		for b.Loop() {
			state = crc32.Update(state, crc32.IEEETable, src)
		}
	})
}

func BenchmarkCopy(b *testing.B) {
	forEachSize(b, "crc", func(b *testing.B, dst, src []byte) {
		var state uint32
		for b.Loop() {
			state = crc.Copy(state, dst, src)
		}
	})
	forEachSize(b, "stdlib", func(b *testing.B, dst, src []byte) {
		var state uint32
		for b.Loop() {
			copy(dst, src)
			state = crc32.Update(state, crc32.IEEETable, src)
		}
	})
}

func BenchmarkShift(b *testing.B) {
	state := uint32(1)
	for b.Loop() {
		state = crc.Shift(state, 1467)
	}
}
