package control

import (
	"bufio"
	"bytes"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
)

// FuzzReports takes an agent's output. What can be read of it must come through the stream a second time.
func FuzzReports(f *testing.F) {
	for _, reports := range [][]Report{
		{Hello{"linux/arm64"}, PMI{1, "cmd=init"}, Output{1, Stderr, []byte("a line\n")}, Records{}, Exit{Rank: 1, Code: 2}, Done{}},
		{outputHeader{Size: -1}},
		{outputHeader{Size: math.MaxInt32}},
		{nil},
	} {
		f.Add(encoded(reports))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		testenv.Frugal(t, len(stream), func() {
			reports := decoded(stream)
			require.NotContains(t, reports, nil)
			require.Len(t, decoded(encoded(reports)), len(reports))
		})
	})
}

func encoded(reports []Report) []byte {
	var stream bytes.Buffer
	NewSender[Report](&stream).Send(reports...)
	return stream.Bytes()
}

func decoded(stream []byte) (reports []Report) {
	for r := NewReceiver[Report](bufio.NewReader(bytes.NewReader(stream))); ; {
		report, err := r.Receive()
		if err != nil {
			return reports
		}
		reports = append(reports, report)
	}
}
