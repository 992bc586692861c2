// Fft3d computes three-dimensional Fourier transforms on a grid of ranks. Each rank transforms whole lines along one axis,
// and an alltoall then turns its pencil of lines to the next. The data goes in slabs, so that some travel while others are
// transformed.
//
//	verbena run -n 4 ./examples/fft3d -size 96x128x100 -fields 2
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"github.com/verbena-mpi/verbena/examples/internal/command"
	"github.com/verbena-mpi/verbena/examples/internal/grid"
	"github.com/verbena-mpi/verbena/examples/internal/meter"
	"github.com/verbena-mpi/verbena/mpi"
)

const (
	// maxEdge is a round number below the first length that gonum cannot transform, as it has over 13 factors.
	maxEdge = 1 << 20
	// maxFactor bounds an edge's prime factors. gonum's time for a point grows with them, to half an hour for one line.
	maxFactor = 1 << 12
)

// A size is the number of points along each axis.
type size struct{ x, y, z int }

func (s size) points() int    { return s.x * s.y * s.z }
func (s size) String() string { return fmt.Sprintf("%dx%dx%d", s.x, s.y, s.z) }

func (s *size) Set(text string) error {
	edges, err := grid.ParseSides(text)
	if len(edges) == 1 {
		edges = slices.Repeat(edges, 3)
	}
	if err != nil || len(edges) != 3 {
		return errors.New("want one edge or three, as in 128 or 96x128x100")
	}
	*s = size{edges[0], edges[1], edges[2]}
	return nil
}

type config struct {
	size         size
	grid         grid.Shape
	fields, slab int
	blocking     bool
}

func main() {
	c := config{size: size{128, 128, 128}}
	flag.Var(&c.size, "size", "`points` along each edge, or XxYxZ")
	flag.Var(&c.grid, "grid", "the ranks' rows and columns, as `PxQ` (default near to square)")
	flag.IntVar(&c.fields, "fields", 3, "how many arrays to transform")
	flag.IntVar(&c.slab, "slab", 1<<17, "about how many `points` a rank gives to one alltoall")
	flag.BoolVar(&c.blocking, "blocking", false, "wait for each alltoall at once")
	command.Run(func(world *mpi.Comm) error { return run(world, c, os.Stdout) })
}

func (c config) validate() error {
	switch s := c.size; {
	case min(s.x, s.y, s.z) < 1 || max(s.x, s.y, s.z) > maxEdge:
		return fmt.Errorf("-size %v: each edge must be from 1 to %d", s, maxEdge)
	case !smooth(s.x) || !smooth(s.y) || !smooth(s.z):
		return fmt.Errorf("-size %v: an edge with a prime factor above %d would take too long", s, maxFactor)
	case min(c.fields, c.slab) < 1:
		return errors.New("-fields and -slab must be positive")
	}
	return nil
}

func smooth(edge int) bool {
	for factor := 2; factor <= maxFactor; factor++ {
		for edge%factor == 0 {
			edge /= factor
		}
	}
	return edge == 1
}

func run(world *mpi.Comm, c config, out io.Writer) error {
	if err := c.validate(); err != nil {
		return err
	}
	g, err := grid.New(world, c.grid)
	if err != nil {
		return err
	}
	defer g.Close()
	p := newPlan(g, c.size, c.slab)
	if err := meter.Fits(world, p.bytes(c.fields)); err != nil {
		return fmt.Errorf("%d fields of %v: %w", c.fields, c.size, err)
	}
	p.allocate()
	fields := make([]field, c.fields)
	for i := range fields {
		fields[i] = p.newField(i)
	}

	m, err := meter.Start(world, c.blocking)
	if err != nil {
		return err
	}
	if err := p.transform(fields, m); err != nil {
		return err
	}
	elapsed, err := m.Stop()
	if err != nil {
		return err
	}

	deviation, err := p.check(world, fields, m)
	if err == nil && world.Rank() == 0 {
		points := float64(c.size.points())
		fmt.Fprintf(out, "size: %v\nfields: %d\ngrid: %v\n", c.size, c.fields, g.Shape)
		m.Report(out)
		fmt.Fprintf(out, "gflops: %.3f\nerror: %.2g\n", 5*points*math.Log2(points)*float64(c.fields)/float64(elapsed), deviation)
	}
	return err
}
