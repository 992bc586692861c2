package fifo_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/fifo"
)

func TestQueueAgreesWithASlice(t *testing.T) {
	var q fifo.Queue[int]
	var want []int
	random := rand.New(rand.NewPCG(1, 1))
	for v := 1; v < 2000; v++ {
		if len(want) > 0 && random.IntN(5) < 2 {
			require.Equal(t, want[0], q.Pop())
			want = want[1:]
			continue
		}
		added := q.Add()
		require.Zero(t, *added)
		*added, want = v, append(want, v)
		require.Equal(t, len(want), q.Len())
		i := random.IntN(len(want))
		require.Equal(t, want[i], *q.At(i))
	}
}

func TestQueueAllocatesOnlyToGrow(t *testing.T) {
	var q fifo.Queue[int]
	q.Push(0)
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		q.Push(1)
		q.Drop()
	}))
}
