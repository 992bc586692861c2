package offload_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/offload"
)

func TestBadTasksAreRefused(t *testing.T) {
	type builder = *offload.Builder
	for want, add := range map[string]func(builder){
		"1 (SEND): (Src, -1, 4) names no memory":  func(b builder) { b.Send(0, 0, src(-1, 4)) },
		"1 (RECV): (Dst, 0, -4) names no memory":  func(b builder) { b.Recv(0, 0, dst(0, -4)) },
		"(Slot(9), 0, 0) names no memory":         func(b builder) { b.Send(0, 0, offload.Ref{Slot: 9}) },
		", 2) names no memory":                    func(b builder) { b.Send(0, 0, src(math.MaxInt, 2)) },
		"writes (Src, 0, 4), which is read-only":  func(b builder) { b.Recv(0, 0, src(0, 4)) },
		"endpoint -1 is negative":                 func(b builder) { b.Send(-1, 0, src(0, 4)) },
		"tag 7 is used twice with endpoint 3":     func(b builder) { b.Send(3, 7, src(0, 4)); b.Send(3, 7, src(4, 4)) },
		"and (Src, 0, 5) differ in length":        func(b builder) { b.Copy(dst(0, 4), src(0, 5)) },
		"and (Scratch, 0, 4) differ in length":    func(b builder) { b.Calc(dst(0, 8), src(0, 8), scratch(0, 4)) },
		"(COPY): (Dst, 0, 4) overlaps (Dst, 3, 4": func(b builder) { b.Copy(dst(0, 4), dst(3, 4)) },
		"(CALC): (Dst, 0, 8) overlaps (Dst, 4, 8": func(b builder) { b.Calc(dst(0, 8), dst(4, 8), src(0, 8)) },
		"2 (join): input 2 is not an earlier":     func(b builder) { b.All(b.All() + 1) },
		"input -1 is not an earlier task":         func(b builder) { b.Any(-1) },
	} {
		var b offload.Builder
		add(&b)
		b.Recv(-9, 0, dst(0, 1)) // a later mistake does not hide the first
		_, err := b.Build()
		assert.ErrorIs(t, err, offload.ErrBadTask)
		assert.ErrorContains(t, err, want)
	}
}

func TestEndpointsAreDistinctAndSorted(t *testing.T) {
	l := build(t, func(b *offload.Builder) {
		b.Send(5, 0, src(0, 1))
		b.Recv(2, 0, dst(0, 1))
		b.Recv(5, 0, dst(1, 1))
		b.Copy(dst(2, 1), src(0, 1))
	})
	assert.Equal(t, []int{2, 5}, l.Endpoints())
	assert.Equal(t, 4, l.Len())
}

func TestBuildLeavesTheBuilderEmpty(t *testing.T) {
	var b offload.Builder
	for peer := range 2 {
		b.Send(peer, 0, src(0, 1))
		l, err := b.Build()
		require.NoError(t, err)
		assert.Equal(t, []int{peer}, l.Endpoints())
	}
}
