package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/verbena-mpi/verbena/tools/internal/agent"
)

const agentName = "agent"

func agentCommand() *cobra.Command {
	return &cobra.Command{
		Use:    agentName,
		Short:  "Run one host's ranks for verbena run, which starts this by itself",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(*cobra.Command, []string) error { return agent.Serve(os.Stdin, os.Stdout) },
	}
}
