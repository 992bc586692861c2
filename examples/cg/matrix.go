package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/verbena-mpi/verbena/examples/internal/meter"
	"github.com/verbena-mpi/verbena/mpi"
)

var (
	errNotSymmetric = errors.New("the matrix is not symmetric")
	errNotDefinite  = errors.New("the matrix is not positive definite")
)

const (
	maxRows       = math.MaxInt32
	bytesPerEntry = 48  // as read, in the operator and in the factor
	bytesPerRow   = 160 // in the vectors, mostly
)

type entry struct {
	row, column int32
	value       float64
}

func byPlace(a, b entry) int {
	return cmp.Or(cmp.Compare(a.row, b.row), cmp.Compare(a.column, b.column))
}

// A matrix is symmetric, with ones on its diagonal. Any that is positive definite can be scaled so, and then neither the
// residual nor the range of the numbers depends on the units of the unknowns.
type matrix struct {
	Name    string
	Rows    int
	entries []entry // off the diagonal, in order of place: all of them, or those in a rank's block
}

// blockStart returns a rank's first row. Its last is the one before the next rank's first.
func blockStart(rows, rank, ranks int) int32 { return int32(rows * rank / ranks) }

// poisson returns this rank's block of the seven-point Laplacian on an n×n×n grid, negated to be positive definite.
func poisson(world *mpi.Comm, n int) (matrix, error) {
	if most := int(math.Cbrt(maxRows)); n < 1 || n > most {
		return matrix{}, fmt.Errorf("-grid %d must be from 1 to %d", n, most)
	}
	m := matrix{Name: fmt.Sprintf("Poisson's equation on a %d×%[1]d×%[1]d grid", n), Rows: n * n * n}
	first, end := int(blockStart(m.Rows, world.Rank(), world.Size())), int(blockStart(m.Rows, world.Rank()+1, world.Size()))
	if err := meter.Fits(world, float64(end-first)*(6*bytesPerEntry+bytesPerRow)); err != nil {
		return matrix{}, fmt.Errorf("-grid %d: %w", n, err)
	}
	m.entries = make([]entry, 0, 6*(end-first))
	for i := first; i < end; i++ {
		x, y, z := i%n, i/n%n, i/(n*n)
		for _, to := range [...]struct{ coordinate, step int }{{z - 1, -n * n}, {y - 1, -n}, {x - 1, -1}, {x + 1, 1}, {y + 1, n}, {z + 1, n * n}} {
			if 0 <= to.coordinate && to.coordinate < n {
				m.entries = append(m.entries, entry{int32(i), int32(i + to.step), -1.0 / 6})
			}
		}
	}
	return m, nil
}

// load returns this rank's block of the matrix in a file. The lowest rank that has the file reads it, so one host is enough.
func load(world *mpi.Comm, path string) (matrix, error) {
	_, missing := os.Stat(path)
	found, err := mpi.AllgatherValues(world, missing == nil)
	if err != nil {
		return matrix{}, err
	}
	reader := max(slices.Index(found, true), 0) // with no file anywhere, rank 0 says why

	var whole matrix
	var outcome struct {
		Matrix  matrix // only exported fields travel
		Counts  []int
		Failure string
	}
	if world.Rank() == reader {
		if whole, err = readAlone(world, path); err != nil {
			outcome.Failure = fmt.Sprintf("%s: %v", path, err)
		}
		outcome.Matrix = whole
		rest := whole.entries
		for rank := range world.Size() {
			count, _ := slices.BinarySearchFunc(rest, entry{row: blockStart(whole.Rows, rank+1, world.Size())}, byPlace)
			outcome.Counts, rest = append(outcome.Counts, count), rest[count:]
		}
	}
	if outcome, err = mpi.BcastValue(world, outcome, reader); err != nil {
		return matrix{}, err
	}
	if outcome.Failure != "" {
		return matrix{}, errors.New(outcome.Failure)
	}
	m, count := outcome.Matrix, outcome.Counts[world.Rank()]
	if err := meter.Fits(world, float64(count*bytesPerEntry+m.Rows/world.Size()*bytesPerRow)); err != nil {
		return matrix{}, fmt.Errorf("%s: %w", path, err)
	}
	m.entries = make([]entry, count)
	return m, mpi.Scatterv(world, m.entries, whole.entries, mpi.Blocks{Counts: outcome.Counts}, reader)
}

// readAlone reads a file on one rank, if that has the memory, and shows progress.
func readAlone(world *mpi.Comm, path string) (matrix, error) {
	self, err := world.Self()
	if err != nil {
		return matrix{}, err
	}
	defer self.Close()
	clock, err := meter.Start(self, false)
	if err != nil {
		return matrix{}, err
	}
	return readFile(path, func(done, all int) error {
		if done == 0 {
			return meter.Fits(self, 2*bytesPerEntry*float64(all))
		}
		clock.Progress("read %d of %d entries", done, all)
		return nil
	})
}

// normalise makes a matrix of entries in any order, unless they show that it is not symmetric positive definite.
func normalise(rows int, entries []entry) (matrix, error) {
	if len(entries) < rows { // which also keeps a false size from taking memory
		return matrix{}, fmt.Errorf("%w: %d entries cannot fill a diagonal of %d", errNotDefinite, len(entries), rows)
	}
	slices.SortFunc(entries, byPlace)
	diagonal := make([]float64, rows)
	for k, e := range entries {
		if k > 0 && byPlace(entries[k-1], e) == 0 {
			return matrix{}, fmt.Errorf("entry (%d, %d) is given twice, itself or by symmetry", e.row+1, e.column+1)
		}
		if e.row == e.column {
			diagonal[e.row] = e.value
		}
	}
	scale := func(e entry) float64 {
		return math.Sqrt(math.Abs(diagonal[e.row])) * math.Sqrt(math.Abs(diagonal[e.column]))
	}

	m := matrix{Rows: rows, entries: make([]entry, 0, len(entries))}
	for _, e := range entries {
		mirror := 0.0
		if k, found := slices.BinarySearchFunc(entries, entry{row: e.column, column: e.row}, byPlace); found {
			mirror = entries[k].value
		}
		// Assembly may round the two triangles differently. Both then get the same value.
		if math.Abs(e.value-mirror) > 1e-12*scale(e) {
			return matrix{}, fmt.Errorf("%w: entry (%d, %d) is %g, but (%[3]d, %[2]d) is %[5]g", errNotSymmetric, e.row+1, e.column+1, e.value, mirror)
		}
		if e.row != e.column && e.value != 0 && mirror != 0 {
			m.entries = append(m.entries, entry{e.row, e.column, min(e.value, mirror) / scale(e)})
		}
	}
	if i := slices.IndexFunc(diagonal, func(d float64) bool { return d <= 0 }); i >= 0 {
		return matrix{}, fmt.Errorf("%w: entry (%d, %[2]d) is %g", errNotDefinite, i+1, diagonal[i])
	}
	for _, e := range m.entries {
		if math.Abs(e.value) >= 1 {
			return matrix{}, fmt.Errorf("%w: entry (%d, %d) is too large for the diagonal in those two rows", errNotDefinite, e.row+1, e.column+1)
		}
	}
	return m, nil
}
