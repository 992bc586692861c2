package feed

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
)

// FuzzRing has a rank overwrite the positions and the records. The reader must still come to an end within one lap.
func FuzzRing(f *testing.F) {
	f.Add(uint64(0), uint64(11), []byte("\x03\x00\x00\x00abc\x00\x00\x00\x00"))
	f.Add(uint64(1<<64-3), uint64(2), []byte("\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, read, written uint64, data []byte) {
		r := Reader{ring: ring{header: new(header), data: append(data, make([]byte, lengthSize)...)}}
		r.read.Store(read)
		r.written.Store(written)
		testenv.Frugal(t, len(data), func() {
			room := len(r.data)
			for more := true; more; {
				var batch Batch
				batch, more = r.Next(nil)
				require.False(t, more && len(batch.Data) == 0)
				room -= len(batch.Data)
				require.GreaterOrEqual(t, room, 0)
				rest := len(batch.Data)
				for record := range batch.Records() {
					rest -= lengthSize + len(record)
				}
				require.GreaterOrEqual(t, rest, 0)
			}
		})
	})
}
