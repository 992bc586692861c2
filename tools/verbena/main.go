// Verbena starts MPI jobs. Run "verbena help" for its commands.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/verbena-mpi/verbena/tools/internal/launch"
)

func main() {
	root := &cobra.Command{
		Use:           "verbena",
		Short:         "Verbena is an RDMA network card in Go, with an MPI library on top",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(runCommand(), agentCommand())
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "verbena:", err)
		if failure, ok := errors.AsType[*launch.Failure](err); ok {
			os.Exit(failure.Status)
		}
		os.Exit(1)
	}
}
