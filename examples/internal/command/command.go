// Package command starts an example that takes flags.
package command

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/verbena-mpi/verbena/mpi"
)

// Run is [mpi.Run] with the flags parsed. Unlike [flag.Parse], it prints the usage once for the job, and refuses an argument
// that is no flag.
func Run(f func(world *mpi.Comm) error) {
	mpi.Run(func(world *mpi.Comm) error { return run(world, flag.CommandLine, os.Args[1:], os.Stdout, f) })
}

func run(world *mpi.Comm, flags *flag.FlagSet, args []string, out io.Writer, f func(*mpi.Comm) error) error {
	flags.Init(flags.Name(), flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		if world.Rank() == 0 {
			flags.SetOutput(out)
			flags.Usage()
		}
		return nil
	case err != nil:
		return fmt.Errorf("%w (-h lists the flags)", err)
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q (-h lists the flags)", flags.Arg(0))
	}
	return f(world)
}
