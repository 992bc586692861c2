package main

import (
	"bytes"
	"io"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/examples/internal/grid"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/mpitest"
	"github.com/verbena-mpi/verbena/udp/sim"
)

func simulate(t *testing.T, ranks int, f func(*mpi.Comm) error) {
	mpitest.RunSimulated(t, sim.New(sim.Config{Seed: 1}), ranks, func(world *mpi.Comm, _ *sim.Host) error { return f(world) })
}

func TestAnyOrderAndBlockOnAnyGrid(t *testing.T) {
	for _, shape := range []grid.Shape{{P: 1, Q: 1}, {P: 1, Q: 2}, {P: 5, Q: 1}, {P: 2, Q: 3}, {P: 3, Q: 2}} {
		t.Run(shape.String(), func(t *testing.T) {
			simulate(t, shape.P*shape.Q, func(world *mpi.Comm) error {
				for _, n := range []int{1, 2, 12, 37} {
					for i, block := range []int{1, 4, 5, math.MaxInt} {
						c := config{n: n, block: block, grid: shape, blocking: (n+i)%3 == 0}
						require.NoError(t, run(world, c, randomSystem, io.Discard), "%+v", c)
					}
				}
				return nil
			})
		})
	}
}

func TestSeveralStripsOnSockets(t *testing.T) {
	var out bytes.Buffer
	mpitest.Run(t, 4, func(world *mpi.Comm) error { return run(world, config{n: 700, block: 48}, randomSystem, &out) })
	assert.Regexp(t, `^n: 700\nblock: 48\ngrid: 2x2\nseconds: .*\nwaiting: .*\ngflops: .*\nscaled residual: 0\.0\d+\n$`, out.String())
}

// Each column has one entry that can be its pivot, and any other would ruin the solution.
func TestPivotsAreFoundAtAnyRank(t *testing.T) {
	const n = 31
	simulate(t, 6, func(world *mpi.Comm) error {
		for _, step := range []int{1, 7, n - 1} {
			scattered := func(i, j int) float64 {
				if j == n || i == (j*step+1)%n {
					return 1 + randomSystem(i, j)
				}
				return 1e-18 * randomSystem(i, j)
			}
			require.NoError(t, run(world, config{n: n, block: 4, grid: grid.Shape{P: 3}}, scattered, io.Discard))
		}
		return nil
	})
}

func TestWhatCannotBeSolvedIsRefused(t *testing.T) {
	const n = 80
	withColumn := func(value float64) system {
		return func(i, j int) float64 {
			if j == 20 {
				return value
			}
			return randomSystem(i, j)
		}
	}
	// Under partial pivoting, the last column of Wilkinson's matrix doubles at each step.
	wilkinson := func(i, j int) float64 {
		switch {
		case j == n:
			return randomSystem(i, j)
		case j == i || j == n-1:
			return 1
		case j < i:
			return -1
		}
		return 0
	}
	simulate(t, 4, func(world *mpi.Comm) error {
		solve := func(c config, s system) error { return run(world, c, s, io.Discard) }
		c := config{n: n, block: 8}
		assert.ErrorContains(t, solve(c, withColumn(0)), "singular: column 21 has no pivot")
		assert.ErrorContains(t, solve(c, withColumn(math.NaN())), "scaled residual is NaN")
		assert.ErrorContains(t, solve(c, wilkinson), "the solution is wrong")

		assert.ErrorContains(t, solve(config{n: 0, block: 8}, randomSystem), "-n must be from 1")
		assert.ErrorContains(t, solve(config{n: math.MaxInt, block: 8}, randomSystem), "-n must be from 1")
		assert.ErrorContains(t, solve(config{n: n}, randomSystem), "-block must be positive")
		assert.ErrorContains(t, solve(config{n: maxOrder, block: 8}, randomSystem), "too large")
		assert.ErrorContains(t, solve(config{n: n, block: 8, grid: grid.Shape{P: 3, Q: 1}}, randomSystem), "4 ranks cannot form a grid of 3x1")
		return nil
	})
}
