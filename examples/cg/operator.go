package main

import (
	"math/rand/v2"
	"slices"

	"github.com/verbena-mpi/verbena/mpi"
)

// A csr holds compressed sparse rows: row i is from starts[i] to starts[i+1].
type csr struct {
	starts  []int
	columns []int32
	values  []float64
}

func newCSR(rows, entries int) csr {
	return csr{make([]int, 1, rows+1), make([]int32, 0, entries), make([]float64, 0, entries)}
}

func (m *csr) add(column int32, value float64) {
	m.columns, m.values = append(m.columns, column), append(m.values, value)
}

func (m *csr) endRow() { m.starts = append(m.starts, len(m.columns)) }

func (m *csr) row(i int) ([]int32, []float64) {
	from, to := m.starts[i], m.starts[i+1]
	return m.columns[from:to], m.values[from:to]
}

// dot returns the product of row i and v.
func (m *csr) dot(i int, v []float64) (sum float64) {
	columns, values := m.row(i)
	for k, j := range columns {
		sum += values[k] * v[j]
	}
	return sum
}

// An operator multiplies vectors by one rank's block of a matrix.
//
// It numbers the rank's unknowns anew: first the interior, whose rows need nothing from other ranks, then the border. After
// them, in a vector's spare capacity, comes its halo: copies of the other ranks' unknowns that the border needs.
type operator struct {
	csr                            // off the diagonal
	comm                 *mpi.Comm // whose neighbours are the ranks with which this one shares unknowns
	interior, rows, halo int
	global               []int32 // each row's number in the whole matrix
	shared               []int32 // the unknowns to send, for one neighbour after another
	packed               []float64
	sends, receives      mpi.Blocks
}

func newOperator(world *mpi.Comm, m matrix) (a *operator, err error) {
	starts := make([]int32, world.Size()+1)
	for rank := range starts {
		starts[rank] = blockStart(m.Rows, rank, world.Size())
	}
	first, end := starts[world.Rank()], starts[world.Rank()+1]
	a = &operator{rows: int(end - first)}

	// The matrix is symmetric, so a rank needs row i of this one's exactly if that row has a column of the rank's.
	// Both list such unknowns in rising order, and neither need ask.
	sends, receives := make([][]int32, world.Size()), make([][]int32, world.Size())
	var border []int32
	offsets := make([]int, a.rows+1) // of the rows, among the entries
	for _, e := range m.entries {
		offsets[e.row-first+1]++
		if e.column < first || e.column >= end {
			after, _ := slices.BinarySearch(starts, e.column+1)
			sends[after-1], receives[after-1] = append(sends[after-1], e.row), append(receives[after-1], e.column)
			border = append(border, e.row)
		}
	}
	border = slices.Compact(border)
	for i := first; i < end; i++ {
		offsets[i-first+1] += offsets[i-first]
		if _, found := slices.BinarySearch(border, i); !found {
			a.global = append(a.global, i)
		}
	}
	a.interior, a.global = len(a.global), append(a.global, border...)
	local := make([]int32, a.rows)
	for i, row := range a.global {
		local[row-first] = int32(i)
	}

	var neighbours []mpi.Neighbour
	var halo []int32
	for rank, rows := range sends {
		if len(rows) == 0 {
			continue
		}
		rows, columns := slices.Compact(rows), slices.Compact(slices.Sorted(slices.Values(receives[rank])))
		for _, row := range rows {
			a.shared = append(a.shared, local[row-first])
		}
		halo, neighbours = append(halo, columns...), append(neighbours, mpi.Neighbour{Rank: rank})
		a.sends.Counts, a.receives.Counts = append(a.sends.Counts, len(rows)), append(a.receives.Counts, len(columns))
	}
	a.halo, a.packed = len(halo), make([]float64, len(a.shared))

	a.csr = newCSR(a.rows, len(m.entries))
	for _, row := range a.global {
		entries := m.entries[offsets[row-first]:offsets[row-first+1]]
		for k, e := range entries {
			if first <= e.column && e.column < end {
				entries[k].column = local[e.column-first]
			} else {
				place, _ := slices.BinarySearch(halo, e.column)
				entries[k].column = int32(a.rows + place)
			}
		}
		slices.SortFunc(entries, byPlace)
		for _, e := range entries {
			a.add(e.column, e.value)
		}
		a.endRow()
	}
	a.comm, err = world.DistGraphCreateAdjacent(neighbours, neighbours, false)
	return a, err
}

func (a *operator) vector() []float64 { return make([]float64, a.rows, a.rows+a.halo) }

func haloOf(v []float64) []float64 { return v[len(v):cap(v)] }

// rightHandSide returns the same noise on any number of ranks. Noise has a part along every eigenvector, and conjugate
// gradients cannot shrink a part whose eigenvalue is not positive without noticing. So it also tests the matrix.
func (a *operator) rightHandSide() []float64 {
	b := a.vector()
	var source rand.PCG
	random := rand.New(&source)
	for i, row := range a.global {
		source.Seed(uint64(row), 1)
		b[i] = 2*random.Float64() - 1
	}
	return b
}

// exchange starts to fill v's halo. It reads only the border of v, and only now.
func (a *operator) exchange(v []float64) mpi.Request {
	for k, i := range a.shared {
		a.packed[k] = v[i]
	}
	return mpi.IneighbourAlltoallv(a.comm, haloOf(v), a.receives, a.packed, a.sends)
}

// multiplyInterior and multiplyBorder each set their part of dst to Av. Only the latter needs v's halo.
func (a *operator) multiplyInterior(dst, v []float64) { a.multiply(dst, v, 0, a.interior) }
func (a *operator) multiplyBorder(dst, v []float64)   { a.multiply(dst, v[:cap(v)], a.interior, a.rows) }

func (a *operator) multiply(dst, v []float64, from, to int) {
	for i := from; i < to; i++ {
		dst[i] = v[i] + a.dot(i, v)
	}
}
