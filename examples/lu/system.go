package main

import (
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/verbena-mpi/verbena/mpi"
)

// The unit roundoff, and the bound that HPL sets on the scaled residual.
const epsilon, threshold = 0x1p-53, 16

// A system of n equations Ax = b gives any entry of A, and b as column n.
type system func(i, j int) float64

// randomSystem is uniform between -1/2 and 1/2.
func randomSystem(i, j int) float64 {
	return float64(int64(rand.NewPCG(uint64(i), uint64(j)).Uint64())) / (1 << 64)
}

// check returns HPL's scaled residual, ‖Ax - b‖ / (ε n (‖A‖ ‖x‖ + ‖b‖)) in the maximum norm, and fails if it is too large.
// Each rank makes some whole rows anew, so nothing here depends on how the matrix was dealt out.
func (s system) check(world *mpi.Comm, x []float64) (float64, error) {
	n := len(x)
	var norms [1]struct{ r, a, b float64 }
	norm, row := &norms[0], make([]float64, n)
	for i := world.Rank(); i < n; i += world.Size() {
		for j := range row {
			row[j] = s(i, j)
		}
		b := s(i, n)
		norm.r = max(norm.r, math.Abs(floats.Dot(row, x)-b))
		norm.a, norm.b = max(norm.a, floats.Norm(row, 1)), max(norm.b, math.Abs(b))
	}
	if err := mpi.Allreduce(world, norms[:], norms[:], mpi.Max); err != nil {
		return 0, err
	}
	residual := norm.r / (epsilon * float64(n) * (norm.a*floats.Norm(x, math.Inf(1)) + norm.b))
	if !(residual < threshold) {
		return 0, fmt.Errorf("the solution is wrong: its scaled residual is %.3g, and must be under %d", residual, threshold)
	}
	return residual, nil
}
