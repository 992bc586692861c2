package testenv

import (
	"runtime/metrics"
	"testing"
)

// Frugal fails the test if f, which parses an input of so many bytes, allocates out of all proportion to that. The count is the
// whole process's, so it is for fuzz targets, which run alone.
func Frugal(t testing.TB, inputBytes int, f func()) {
	t.Helper()
	const fixed, perByte = 64 << 20, 1 << 10
	before := allocated()
	f()
	if used := allocated() - before; used > fixed+perByte*uint64(inputBytes) {
		t.Fatalf("%d bytes of input took %d MiB", inputBytes, used>>20)
	}
}

func allocated() uint64 {
	total := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(total)
	return total[0].Value.Uint64()
}
