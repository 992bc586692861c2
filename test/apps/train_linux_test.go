package apps

import "testing"

func BenchmarkTrain(b *testing.B) {
	benchmarkOverlap(b, "train", "1gbit", "-width 256 -layers 8 -batch 128 -steps 20 -check 1")
}
