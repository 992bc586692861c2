// Package grid arranges the ranks of an example in rows and columns.
package grid

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/verbena-mpi/verbena/mpi"
)

// A Shape has P rows and Q columns. A zero stands for whatever fits the ranks best. It is a [flag.Value].
type Shape struct{ P, Q int }

func (s Shape) String() string { return fmt.Sprintf("%dx%d", s.P, s.Q) }

// Set reads a shape such as 2x3.
func (s *Shape) Set(text string) error {
	sides, err := ParseSides(text)
	if err != nil || len(sides) != 2 {
		return errors.New("want rows and columns, as in 2x3")
	}
	s.P, s.Q = sides[0], sides[1]
	return nil
}

// ParseSides reads numbers that are joined by x.
func ParseSides(text string) (sides []int, err error) {
	for side := range strings.SplitSeq(strings.ToLower(text), "x") {
		n, err := strconv.Atoi(side)
		if err != nil {
			return nil, err
		}
		sides = append(sides, n)
	}
	return sides, nil
}

// A Grid is one rank's view of the arrangement. Its rank in Row is its column, and its rank in Column is its row.
type Grid struct {
	Shape
	Row, Column *mpi.Comm
}

// New is collective. A shape that is left open comes out near to square, and no taller than wide.
func New(world *mpi.Comm, s Shape) (Grid, error) {
	dims, err := mpi.DimsCreate(world.Size(), s.Q, s.P)
	if err != nil {
		return Grid{}, fmt.Errorf("%d ranks cannot form a grid of %v", world.Size(), s)
	}
	g := Grid{Shape: Shape{P: dims[1], Q: dims[0]}}
	row, column := world.Rank()/g.Q, world.Rank()%g.Q
	if g.Row, err = world.Split(row, column); err != nil {
		return Grid{}, err
	}
	g.Column, err = world.Split(column, row)
	return g, err
}

// Close closes the two communicators.
func (g Grid) Close() error { return errors.Join(g.Row.Close(), g.Column.Close()) }
