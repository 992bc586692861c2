// Verbena starts MPI jobs, and talks to other RDMA stacks. Run "verbena help" for its commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/verbena-mpi/verbena/tools/internal/launch"
	"github.com/verbena-mpi/verbena/tools/internal/peer"
)

const rootExample = `  verbena run -n 4 ./examples/cg
  verbena doctor --host node1,node2
  verbena bench floor mpi-lat --sizes 8
  verbena dump job.pcapng`

func main() {
	if err := rootCommand().Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "verbena:", err)
		os.Exit(exitStatus(err))
	}
}

func rootCommand() *cobra.Command {
	info, _ := debug.ReadBuildInfo() // a module's programs all have it
	root := &cobra.Command{
		Use:           "verbena",
		Short:         "Verbena is an RDMA network card in Go, with an MPI library on top",
		Example:       rootExample,
		Version:       version(info),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(runCommand(), agentCommand(), benchCommand(), tuneCommand(), doctorCommand(), rpingCommand(), pingpongCommand(), peerCommand(), dumpCommand(), simCommand())
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	completeFlags(root)
	refuseUnknownTopics(root)
	return root
}

// refuseUnknownTopics is for the two commands that cobra adds. It would answer a wrong word with help and success, and a shell
// would then source that as its completion.
func refuseUnknownTopics(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Example = "  verbena help run"
			cmd.Args = func(_ *cobra.Command, topic []string) error {
				_, _, err := root.Find(topic)
				return err
			}
		case "completion":
			cmd.Example = "  verbena completion bash >~/.local/share/bash-completion/completions/verbena"
			cmd.RunE = func(*cobra.Command, []string) error {
				return errors.New("name a shell: bash, fish, powershell or zsh")
			}
			cmd.Args = cobra.ArbitraryArgs
		}
	}
}

func exitStatus(err error) int {
	switch failure, ofJob := errors.AsType[*launch.Failure](err); {
	case ofJob:
		return failure.Status
	case errors.Is(err, peer.ErrFailed):
		return 2
	case errors.Is(err, peer.ErrDropped):
		return 3
	}
	return 1
}

// untilStopped returns a context that the first signal ends. The second ends the process.
func untilStopped(cmd *cobra.Command) context.Context {
	ctx, stop := signal.NotifyContext(cmd.Context(), launch.StopSignals()...)
	context.AfterFunc(ctx, stop)
	return ctx
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }
