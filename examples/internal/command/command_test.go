package command

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/mpitest"
	"github.com/verbena-mpi/verbena/udp/sim"
)

func TestOnlyGoodArgumentsReachTheProgram(t *testing.T) {
	for args, want := range map[string]struct{ output, failure string }{
		"-n 7":   {output: "777"},
		"-h":     {output: "Usage of example:\n  -n int\n    \tthe size\n"},
		"-n x":   {failure: `invalid value "x" for flag -n`},
		"-m":     {failure: "not defined: -m"},
		"-n 7 8": {failure: `unexpected argument "8"`},
	} {
		var out strings.Builder
		mpitest.RunSimulated(t, sim.New(sim.Config{Seed: 1}), 3, func(world *mpi.Comm, _ *sim.Host) error {
			flags := flag.NewFlagSet("example", flag.ExitOnError)
			n := flags.Int("n", 0, "the size")
			err := run(world, flags, strings.Fields(args), &out, func(*mpi.Comm) error {
				fmt.Fprint(&out, *n)
				return nil
			})
			if want.failure == "" {
				return err
			}
			assert.ErrorContains(t, err, want.failure)
			return nil
		})
		assert.Equal(t, want.output, out.String(), args)
	}
}
