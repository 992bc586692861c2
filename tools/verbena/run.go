package main

import (
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/verbena-mpi/verbena/tools/internal/launch"
)

const runHelp = `Run starts N copies of PROGRAM as the ranks of one job.

PROGRAM is any program, or a Go package, directory or file, which is built for
each host. PACKAGE@VERSION is fetched, as by go run. What follows PROGRAM is
passed to it unchanged, up to a ":", which starts another program of the same
job. With -- before PROGRAM, ":" is passed too.

A host needs only sshd and a shell: verbena and the program are copied to those
that lack them. Variables whose names start with VERBENA_ are passed to all.

Output is passed on by whole lines, and rank 0 gets the standard input. The
first rank to fail ends the others, and its exit status becomes the job's.

These spellings of mpiexec work too: -np, -f, -machinefile, -hosts, -H, -ppn, -N,
-genv, -env, -wdir, -l, -bind-to, -map-by and -timeout.`

const runExample = `  verbena run -n 4 ./examples/cg
  verbena run -n 4 github.com/verbena-mpi/verbena/examples/cg@latest
  verbena run --host node1:4,node2:4 ./solver --steps 100
  verbena run -f hosts -np 1 ./manager : -np 15 ./worker`

func runCommand() *cobra.Command {
	var (
		flags     runFlags
		first     section
		tag       bool
		outputDir string
		watch     monitorFlags
	)
	cmd := &cobra.Command{
		Use:                "run [flags] PROGRAM [ARG...] [: [flags] PROGRAM [ARG...]]...",
		Short:              "Run a program as an MPI job",
		Long:               runHelp,
		Example:            runExample,
		DisableFlagParsing: true, // they are respelt first
		ValidArgsFunction:  completeRun,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cmd.Flags().Parse(respell(cmd.Flags(), args)); err != nil {
				return cmd.FlagErrorFunc()(cmd, err)
			}
			if cmd.Flags().Changed("help") {
				return cmd.Help()
			}
			sections, err := flags.sections(cmd, first)
			if err != nil {
				return err
			}
			job, err := flags.job()
			if err != nil {
				return err
			}
			if job.Apps, err = flags.apps(sections); err != nil {
				return err
			}
			job.Tag, job.OutputDir = tag, outputDir
			if err := watch.addFeeds(&job, strings.Join(cmd.Flags().Args(), " ")); err != nil {
				return err
			}
			return run(job)
		},
	}
	set := cmd.Flags()
	set.SetInterspersed(false)
	set.SortFlags = false
	set.BoolVar(&tag, "tag-output", false, "start each line of output with its rank")
	set.StringVar(&outputDir, "output-dir", "", "write each rank's output to RANK.out and RANK.err in `DIRECTORY`")
	first.addEnvFlag(set)
	flags.addTo(cmd, 1)
	watch.addTo(set)
	return cmd
}

// sections returns the programs of a command line whose first flags are parsed.
func (f *runFlags) sections(cmd *cobra.Command, first section) ([]section, error) {
	later, err := first.takeProgram(cmd.Flags())
	if err != nil {
		return nil, err
	}
	if err := f.complete(cmd); err != nil {
		return nil, err
	}
	sections := []section{first}
	for later != nil {
		var next section
		if next, later, err = f.parseSection(later); err != nil {
			return nil, err
		}
		sections = append(sections, next)
	}
	// The first program takes every slot only if no other needs one.
	sections[0].ranks = f.ranks
	if !cmd.Flags().Changed("ranks") && slices.ContainsFunc(sections[1:], func(s section) bool { return s.hosts == nil }) {
		sections[0].ranks = 1
	}
	return sections, nil
}

// run gives a job this process's streams and signals.
func run(job launch.Job) error {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, launch.Signals()...)
	defer signal.Stop(signals)
	// A closed output then fails the write, and the job is ended in good order.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	job.Stdin, job.Stdout, job.Stderr, job.Signals = backgroundSafeStdin{}, os.Stdout, os.Stderr, signals
	return job.Run()
}

// backgroundSafeStdin is the standard input, except that reading the terminal from the background fails. It would
// otherwise suspend the launcher, whether or not rank 0 wants any input.
type backgroundSafeStdin struct{}

func (backgroundSafeStdin) Read(p []byte) (int, error) {
	signal.Ignore(syscall.SIGTTIN) // no sooner, or the agents would inherit it
	return os.Stdin.Read(p)
}
