package main

import (
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/verbena-mpi/verbena/examples/internal/meter"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/mpitest"
	"github.com/verbena-mpi/verbena/udp/sim"
)

const kershaw = "testdata/kershaw.mtx"

func defaults(method, matrix string) options {
	return options{grid: 9, matrix: matrix, method: method, tolerance: 1e-8, iterations: 10_000}
}

func eachMethod(t *testing.T, f func(t *testing.T, method string)) {
	for name := range methods {
		t.Run(name, func(t *testing.T) { f(t, name) })
	}
}

func simulate(t *testing.T, ranks int, f func(world *mpi.Comm) error) {
	mpitest.RunSimulated(t, sim.New(sim.Config{Seed: 1}), ranks, func(world *mpi.Comm, _ *sim.Host) error { return f(world) })
}

// solved returns the output of a run that must succeed.
func solved(t *testing.T, ranks int, o options) string {
	var out strings.Builder
	simulate(t, ranks, func(world *mpi.Comm) error { return run(world, o, &out) })
	require.LessOrEqual(t, figure(t, out.String(), "true residual"), o.tolerance)
	return out.String()
}

// refused checks that every rank fails with a message that matches the reason.
func refused(t *testing.T, ranks int, o options, reason string) {
	simulate(t, ranks, func(world *mpi.Comm) error {
		assert.Regexp(t, reason, run(world, o, io.Discard))
		return world.Barrier()
	})
}

func figure(t *testing.T, output, label string) float64 {
	match := regexp.MustCompile(label + `: (\S+)`).FindStringSubmatch(output)
	require.NotNil(t, match, "no %q in %s", label, output)
	value, err := strconv.ParseFloat(match[1], 64)
	require.NoError(t, err)
	return value
}

func saved(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// banded returns a symmetric file whose entry (i, j) is f(i, j) on the diagonal and at the given distances below it.
func banded(t *testing.T, n int, f func(i, j int) float64, distances ...int) string {
	var body strings.Builder
	for _, d := range append(distances, 0) {
		for i := d; i < n; i++ {
			fmt.Fprintln(&body, i+1, i-d+1, f(i, i-d))
		}
	}
	return saved(t, "a.mtx", fmt.Sprintln(symmetric, n, n, strings.Count(body.String(), "\n"))+body.String())
}

// stencil returns the entries of a matrix that has values[d] at distance d from the diagonal.
func stencil(values ...float64) func(i, j int) float64 {
	return func(i, j int) float64 { return values[i-j] }
}

func TestMethodsAgreeWithADenseSolver(t *testing.T) {
	const n = 41
	value := func(i, j int) float64 {
		if i == j {
			return 1
		}
		return math.Sin(float64(i*j+1)) / 6
	}
	distances := []int{1, 7, 30}
	path, dense := banded(t, n, value, distances...), mat.NewSymDense(n, nil)
	for _, d := range append(distances, 0) {
		for i := d; i < n; i++ {
			dense.SetSym(i, i-d, value(i, i-d))
		}
	}
	eachMethod(t, func(t *testing.T, method string) {
		x, b := make([]float64, n), make([]float64, n)
		simulate(t, 5, func(world *mpi.Comm) error {
			m, err := load(world, path)
			require.NoError(t, err)
			s := newTestSolver(t, world, m)
			mine, r := s.a.vector(), s.a.rightHandSide()
			s.bb, err = s.dot(r, r)
			require.NoError(t, err)
			require.NoError(t, methods[method].iterate(s, mine, r))
			for i, row := range s.a.global {
				x[row], b[row] = mine[i], s.b[i]
			}
			return world.Barrier()
		})
		var want mat.VecDense
		require.NoError(t, want.SolveVec(dense, mat.NewVecDense(n, b)))
		assert.Greater(t, floats.Norm(b, 2), 1.0)
		assert.InDeltaSlice(t, want.RawVector().Data, x, 1e-10)
	})
}

func newTestSolver(t *testing.T, world *mpi.Comm, m matrix) *solver {
	a, err := newOperator(world, m)
	require.NoError(t, err)
	clock, err := meter.Start(world, false)
	require.NoError(t, err)
	return &solver{Meter: clock, a: a, l: newFactor(a), b: a.rightHandSide(), tolerance: 1e-12, limit: 1000}
}

func TestAMethodIsNotTakenAtItsWord(t *testing.T) {
	simulate(t, 2, func(world *mpi.Comm) error {
		m, err := poisson(world, 4)
		require.NoError(t, err)
		_, err = newTestSolver(t, world, m).solve(method{iterate: func(s *solver, x, r []float64) error {
			err := plain(s, x, r)
			x[0] += 1e-6
			return err
		}})
		assert.ErrorContains(t, err, "the true residual stalls")
		return world.Barrier()
	})
}

func TestPoissonConvergesAlikeOnAnyRanks(t *testing.T) {
	alone := figure(t, solved(t, 1, defaults("plain", "")), "iterations")
	for _, ranks := range []int{1, 2, 7} {
		iterations := func(method string, blocking bool) float64 {
			o := defaults(method, "")
			o.blocking = blocking
			return figure(t, solved(t, ranks, o), "iterations")
		}
		assert.InDelta(t, alone, iterations("plain", false), 1, "only the rounding of sums differs")
		preconditioned := iterations("preconditioned", false)
		assert.Less(t, preconditioned, 0.75*alone)
		assert.Equal(t, preconditioned, iterations("preconditioned", true))
		assert.InDelta(t, preconditioned, iterations("pipelined", false), 1)
	}
}

func TestRanksMayOutnumberRows(t *testing.T) {
	eachMethod(t, func(t *testing.T, method string) {
		solved(t, 5, defaults(method, kershaw))
		o := defaults(method, "")
		o.grid = 1
		solved(t, 2, o)
	})
}

func TestAFactorThatBreaksDownIsShiftedAndSaysSo(t *testing.T) {
	assert.Positive(t, figure(t, solved(t, 1, defaults("preconditioned", kershaw)), "shift"))
	assert.NotContains(t, solved(t, 1, defaults("preconditioned", "")), "shift")
}

func TestUnitsOfTheUnknownsDoNotMatter(t *testing.T) {
	iterations := func(spread int) float64 {
		path := banded(t, 30, func(i, j int) float64 { return math.Ldexp(stencil(2, -1)(i, j), spread*(i%3+j%3-2)) }, 1)
		return figure(t, solved(t, 2, defaults("plain", path)), "iterations")
	}
	assert.InDelta(t, iterations(0), iterations(400), 1)
}

func TestIllConditionedMatrices(t *testing.T) {
	beam := banded(t, 120, stencil(6, -4, 1), 1, 2) // whose condition number is 7e6
	eachMethod(t, func(t *testing.T, method string) {
		o := defaults(method, beam)
		solved(t, 2, o)
		o.tolerance = 1e-13
		refused(t, 1, o, "too ill-conditioned for this method and -tolerance 1e-13")
	})
}

// plate returns the biharmonic stencil on a square, whose incomplete factor is unstable with the first shift that lets it exist.
func plate(t *testing.T, side int) string {
	values := map[int]float64{0: 20, 1: -8, 2: 1, side - 1: 2, side: -8, side + 1: 2, 2 * side: 1}
	return banded(t, side*side, func(i, j int) float64 { return values[i-j] }, 1, 2, side-1, side, side+1, 2*side)
}

func TestAnUnstableFactorIsShiftedFurther(t *testing.T) {
	assert.Less(t, figure(t, solved(t, 1, defaults("preconditioned", plate(t, 50))), "iterations"), 200.0)
}

func TestPipelinedKeepsItsPaceThroughReplacements(t *testing.T) {
	path := plate(t, 40)
	want := figure(t, solved(t, 2, defaults("preconditioned", path)), "iterations")
	require.Greater(t, want, 2.0*replacementPeriod)
	assert.InEpsilon(t, want, figure(t, solved(t, 2, defaults("pipelined", path)), "iterations"), 0.1)
}

func TestEveryRankHearsThatAMatrixIsNotPositiveDefinite(t *testing.T) {
	const n = 40
	indefinite := banded(t, n, stencil(1.99, -1), 1) // with one eigenvalue below zero
	singular := banded(t, n, func(i, j int) float64 {
		if i == j && i%(n-1) == 0 {
			return 1
		}
		return stencil(2, -1)(i, j)
	}, 1)
	eachMethod(t, func(t *testing.T, method string) {
		for _, ranks := range []int{1, 3} {
			refused(t, ranks, defaults(method, indefinite), "not positive definite: iteration")
			refused(t, ranks, defaults(method, singular), "not positive definite|is singular")
		}
	})
}

func TestOneRankWithTheFileIsEnough(t *testing.T) {
	absent := filepath.Join(t.TempDir(), "absent.mtx")
	simulate(t, 3, func(world *mpi.Comm) error {
		return run(world, defaults("plain", []string{absent, absent, kershaw}[world.Rank()]), io.Discard)
	})
	refused(t, 3, defaults("plain", absent), "absent.mtx: no such file")
}

func TestEveryRankHearsWhatIsWrongWithAFile(t *testing.T) {
	refused(t, 3, defaults("plain", saved(t, "a.mtx", general+"2 3 0")), "a.mtx: line 2")
	refused(t, 3, defaults("plain", saved(t, "a.mtx", general+"2 2 1000000000000000")), "1000000000000000 entries: the problem is too large")
}

func TestOptionsThatDoNotFit(t *testing.T) {
	for reason, change := range map[string]func(*options){
		"-grid 0 must be from 1 to 1290": func(o *options) { o.grid = 0 },
		"-grid 4194304 must be":          func(o *options) { o.grid = 1 << 22 },
		`-method "fast" is not`:          func(o *options) { o.method = "fast" },
		"-tolerance NaN must":            func(o *options) { o.tolerance = math.NaN() },
		"-iterations 0 must":             func(o *options) { o.iterations = 0 },
		"no convergence in 3":            func(o *options) { o.iterations = 3 },
	} {
		o := defaults("pipelined", "")
		change(&o)
		refused(t, 2, o, reason)
	}
}
