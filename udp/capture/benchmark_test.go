package capture

import (
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// BenchmarkMerger measures the launcher's work for a packet, which bounds the rate of a capture without gaps.
func BenchmarkMerger(b *testing.B) {
	for _, size := range []int{64, 4096} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			m, data := NewMerger(io.Discard, len(ranks)), make([]byte, size)
			for rank := range ranks {
				require.NoError(b, m.Add(rank, encodeLink(ranks[rank:rank+1])))
			}
			b.SetBytes(int64(size))
			var record []byte
			for at := int64(0); b.Loop(); at += int64(100 * time.Microsecond) {
				le.PutUint64(data, uint64(at))
				for rank := range ranks {
					p := Packet{Time: time.Unix(0, at), Protocol: RoCE, Inbound: rank == 1, Src: ranks[0], Dst: ranks[1]}
					record = append(appendHead(record[:0], &p), data...)
					if err := errors.Join(m.Add(rank, record), m.Advance(rank, at)); err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
}
