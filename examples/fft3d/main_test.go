package main

import (
	"bytes"
	"io"
	"math"
	"math/cmplx"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/examples/internal/grid"
	"github.com/verbena-mpi/verbena/examples/internal/meter"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/mpitest"
	"github.com/verbena-mpi/verbena/udp/sim"
)

func simulate(t *testing.T, ranks int, f func(*mpi.Comm) error) {
	mpitest.RunSimulated(t, sim.New(sim.Config{Seed: 1}), ranks, func(world *mpi.Comm, _ *sim.Host) error { return f(world) })
}

func TestAnySizeOnAnyGrid(t *testing.T) {
	for _, shape := range []grid.Shape{{P: 1, Q: 1}, {P: 1, Q: 2}, {P: 5, Q: 1}, {P: 2, Q: 3}, {P: 3, Q: 3}} {
		t.Run(shape.String(), func(t *testing.T) {
			simulate(t, shape.P*shape.Q, func(world *mpi.Comm) error {
				for i, s := range []size{{1, 1, 1}, {2, 1, 7}, {1, 9, 2}, {8, 8, 8}, {23, 7, 10}} {
					for _, slab := range []int{1, 100, math.MaxInt} {
						c := config{size: s, grid: shape, fields: 1 + i%3, slab: slab, blocking: slab == 100}
						require.NoError(t, run(world, c, io.Discard), "%+v", c)
					}
				}
				return nil
			})
		})
	}
}

func TestLongTransposesOnSockets(t *testing.T) {
	var out bytes.Buffer
	mpitest.Run(t, 4, func(world *mpi.Comm) error {
		return run(world, config{size: size{33, 48, 50}, fields: 2, slab: 10_000}, &out)
	})
	assert.Regexp(t, `^size: 33x48x50\nfields: 2\ngrid: 2x2\nseconds: .*\nwaiting: .*\ngflops: .*\nerror: .*e-1[56]\n$`, out.String())
}

func TestTheSerialTransformFollowsTheDefinition(t *testing.T) {
	s := size{3, 4, 5}
	all := box{span{0, s.x}, span{0, s.y}, span{0, s.z}}
	in := s.sample(0, all)
	for k, got := range s.serial(0, all) {
		var want complex128
		for j, a := range in {
			turns := float64(j/20*(k/20))/3 + float64(j/5%4*(k/5%4))/4 + float64(j%5*(k%5))/5
			want += a * cmplx.Rect(1, -2*math.Pi*turns)
		}
		assert.InDelta(t, 0, cmplx.Abs(got-want), 1e-12)
	}
}

func TestTheChecksFindDamageAtOneRank(t *testing.T) {
	damages := []func(out []complex128){
		func(out []complex128) { out[len(out)-1] += 1e-6 },
		func(out []complex128) { out[0], out[1] = out[1], out[0] },
		func(out []complex128) { out[3] = cmplx.NaN() },
	}
	simulate(t, 4, func(world *mpi.Comm) error {
		g, err := grid.New(world, grid.Shape{})
		require.NoError(t, err)
		m, err := meter.Start(world, false)
		require.NoError(t, err)
		p := newPlan(g, size{9, 10, 11}, 100)
		p.allocate()
		for _, damage := range damages {
			for i, want := range []string{"field 1 differs from its serial transform", "field 2 is wrong: a probe"} {
				fields := []field{p.newField(0), p.newField(1)}
				require.NoError(t, p.transform(fields, m))
				if world.Rank() == 2 {
					damage(fields[i].out)
				}
				_, err := p.check(world, fields, m)
				assert.ErrorContains(t, err, want)
			}
		}
		return nil
	})
}

func TestArgumentsThatDoNotFit(t *testing.T) {
	small, huge := size{4, 4, 4}, size{maxEdge, maxEdge, maxEdge}
	for _, bad := range []struct {
		config
		want string
	}{
		{config{size: size{4, 0, 4}, fields: 1, slab: 1}, "each edge must be from 1"},
		{config{size: size{4, 4, math.MaxInt}, fields: 1, slab: 1}, "each edge must be from 1"},
		{config{size: size{4, 2 * 4099, 4}, fields: 1, slab: 1}, "a prime factor above 4096"},
		{config{size: small, slab: 1}, "must be positive"},
		{config{size: small, fields: 1}, "must be positive"},
		{config{size: small, fields: 1, slab: 1, grid: grid.Shape{P: 2, Q: 2}}, "2 ranks cannot form a grid of 2x2"},
		{config{size: small, fields: math.MaxInt, slab: 1}, "too large"},
		{config{size: huge, fields: 1, slab: 1}, "too large"},
	} {
		simulate(t, 2, func(world *mpi.Comm) error {
			assert.ErrorContains(t, run(world, bad.config, io.Discard), bad.want)
			return nil
		})
	}
}

func TestSizesAndGridsAreRead(t *testing.T) {
	var s size
	var shape grid.Shape
	for text, want := range map[string]size{"7": {7, 7, 7}, "2x3X4": {2, 3, 4}} {
		require.NoError(t, s.Set(text))
		assert.Equal(t, want, s)
	}
	require.NoError(t, shape.Set("2x3"))
	assert.Equal(t, grid.Shape{P: 2, Q: 3}, shape)
	for _, text := range []string{"", "2x", "1x2x3x4", "2,3"} {
		assert.Error(t, s.Set(text))
		assert.Error(t, shape.Set(text))
	}
}
