package slots_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/softnic/internal/slots"
)

func TestTableFindsExactlyWhatItHolds(t *testing.T) {
	const bits = 10
	table, want := slots.New[int](rand.New(rand.NewPCG(1, 1)), bits), map[uint32]int{}
	for v := 0; ; v++ {
		number, ok := table.Add(v)
		if !ok {
			break
		}
		require.NotContains(t, want, number)
		require.True(t, number > 1 && number < 1<<bits-1, "%d is reserved", number)
		if v%3 == 0 {
			table.Remove(number)
		} else {
			want[number] = v
		}
	}
	assert.Len(t, want, 1<<bits/4)
	got := map[uint32]int{}
	for number := range uint32(2 << bits) {
		if v := table.Find(number); v != nil {
			got[number] = *v
		}
	}
	assert.Equal(t, want, got)
}
