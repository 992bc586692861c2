// Randomaccess is the RandomAccess benchmark of the HPC Challenge: ranks update random words of a table that they share out.
// The rules let a rank look ahead by only 1,024 updates, and hold as many, so the art is to fill packets all the same.
//
//	verbena run -n 4 ./examples/randomaccess -log2 22
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/verbena-mpi/verbena/examples/internal/command"
	"github.com/verbena-mpi/verbena/examples/internal/meter"
	"github.com/verbena-mpi/verbena/mpi"
)

const (
	// limit is how many updates the rules let a rank generate ahead, and how many it may keep in buckets.
	limit = 1024
	// maxLog2 keeps the number of updates within an int.
	maxLog2 = 60
)

type config struct {
	log2, dimensions int
	algorithm        string
}

// An algorithm makes a rank's updates, and returns when its table has had those of all ranks. It calls progress with the number
// that it has generated, at least once for each limit of them. It returns the most that it held.
type algorithm func(world *mpi.Comm, t *table, progress func(generated int)) (held int, err error)

func main() {
	var c config
	flag.IntVar(&c.log2, "log2", 20, "the whole table has 2^`n` words of 8 bytes")
	flag.StringVar(&c.algorithm, "algorithm", "routed", "routed, or hpcc for that of the reference code")
	flag.IntVar(&c.dimensions, "dimensions", 0, "the most `hops` of a routed update (default: by the number of ranks)")
	command.Run(func(world *mpi.Comm) error { return run(world, c, os.Stdout) })
}

// choose returns the algorithm, if the arguments fit.
func (c config) choose(ranks int) (algorithm, error) {
	switch {
	case c.log2 < 0 || c.log2 > maxLog2:
		return nil, fmt.Errorf("-log2 %d is not from 0 to %d: it is the logarithm of the table's size", c.log2, maxLog2)
	case 1<<c.log2 < ranks:
		return nil, fmt.Errorf("-log2 %d is too small: each of the %d ranks needs a word", c.log2, ranks)
	case c.dimensions < 0:
		return nil, errors.New("-dimensions must not be negative")
	case c.algorithm == "routed":
		return routed(c.dimensions), nil
	case c.algorithm != "hpcc":
		return nil, fmt.Errorf("-algorithm %q is neither routed nor hpcc", c.algorithm)
	case c.dimensions != 0:
		return nil, errors.New("-dimensions is only for -algorithm routed")
	}
	return direct, nil
}

func run(world *mpi.Comm, c config, out io.Writer) error {
	update, err := c.choose(world.Size())
	if err != nil {
		return err
	}
	if err := meter.Fits(world, 2*math.Ldexp(8, c.log2)/float64(world.Size())); err != nil {
		return fmt.Errorf("-log2 %d, with a table in half of the memory as the rules demand: %w", c.log2, err)
	}
	t := newTable(c.log2, world.Rank(), world.Size())

	m, err := meter.Start(world, false)
	if err != nil {
		return err
	}
	progress := func(phase string) func(int) {
		return func(generated int) { m.Progress("%s: %d%%", phase, 100*generated/t.updates()) }
	}
	held, err := update(world, t, progress("updating"))
	if err != nil {
		return err
	}
	elapsed, err := m.Stop()
	if err != nil {
		return err
	}

	most := []int{held}
	if err := mpi.Allreduce(world, most, most, mpi.Max); err != nil {
		return err
	}
	if err := verify(world, t, progress("verifying")); err != nil {
		return err
	}
	if world.Rank() == 0 {
		words := 1 << c.log2
		fmt.Fprintf(out, "words: %d\nupdates: %d\nmost held: %d\nwrong words: 0\n", words, updatesPerWord*words, most[0])
		fmt.Fprintf(out, "seconds: %.4f\n", elapsed.Seconds())
		fmt.Fprintf(out, "MPIRandomAccess_GUPs=%.6g\n", float64(updatesPerWord*words)/elapsed.Seconds()/1e9)
	}
	return nil
}
