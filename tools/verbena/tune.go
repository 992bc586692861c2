package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/internal/pmi"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/settings"
	"github.com/verbena-mpi/verbena/tools/internal/tune"
)

const tuneHelp = `Tune measures the algorithms of the collectives on your hosts, and writes a table
for verbena run --tuning. It starts its own ranks as verbena run would, unless a
launcher has started it as one.

Give it the ranks, hosts and flags that your jobs will have: a row holds only for
as many ranks, placed alike. The table has rows only where an algorithm beat the
default one beyond doubt.

Without arguments it tunes all of these:

  barrier, bcast, gather, scatter, allgather, alltoall,
  reduce, allreduce, reducescatterblock, scan, exscan`

const tuneExample = `  verbena tune -n 16 --host node1,node2 -o cluster.tuning
  verbena run -n 16 --host node1,node2 --tuning cluster.tuning ./solver`

type tuneFlags struct {
	tune.Config
	output   string
	progress bool
}

func tuneCommand() *cobra.Command {
	var job runFlags
	flags := tuneFlags{Config: tune.Defaults()}
	cmd := &cobra.Command{
		Use:               "tune [flags] [COLLECTIVE...]",
		Short:             "Find the quickest algorithms for a cluster, and write a tuning table",
		Long:              tuneHelp,
		Example:           tuneExample,
		ValidArgsFunction: oneOf(flags.Kinds...),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := errors.Join(flags.setKinds(args), startFromDefaultRule(cmd)); err != nil {
				return err
			}
			if pmi.IsRank() {
				return runRank(cmd, flags.tuneRank)
			}
			if err := job.complete(cmd); err != nil {
				return err
			}
			if err := errors.Join(flags.Check(job.ranks), tune.CheckOutput(flags.output)); err != nil {
				return err
			}
			// A rank's own stderr is never the terminal.
			return job.runSelf(append([]string{fmt.Sprint("--progress=", flags.progress)}, os.Args[1:]...))
		},
	}
	set := cmd.Flags()
	set.SortFlags = false
	job.addTo(cmd, 2)
	set.StringVarP(&flags.output, "output", "o", "", "replace `FILE` with the table, once that is complete (default the standard output)")
	set.DurationVarP(&flags.Time, "time", "t", flags.Time, "take at most `DURATION` in all")
	set.VarP(&flags.Sizes, "sizes", "s", "measure at these `SIZES`, such as 8,1000,4K:1M (default 16 to 4M, in steps of four times)")
	set.IntSliceVar(&flags.Groups, "groups", nil, "tune also for communicators of these `NUMBERS` of ranks")
	set.BoolVar(&flags.progress, "progress", false, "print each finding as it is made (default on a terminal)")
	flags.progress = isTerminal(os.Stderr)
	for _, name := range ruleFlags {
		set.Lookup(name).Hidden = true
	}
	return cmd
}

// ruleFlags would change the rule that candidates are measured against.
var ruleFlags = [...]string{"algorithms", "tuning"}

func startFromDefaultRule(cmd *cobra.Command) error {
	for _, name := range ruleFlags {
		if cmd.Flags().Changed(name) {
			return fmt.Errorf("tune measures against the default rule, and takes no --%s; name the table to write with -o", name)
		}
	}
	return errors.Join(os.Setenv(settings.EnvAlgorithms, ""), os.Setenv(settings.EnvTuning, ""))
}

func (f *tuneFlags) setKinds(names []string) (err error) {
	if len(names) > 0 {
		f.Kinds = make([]coll.Kind, len(names))
	}
	for i := 0; i < len(names) && err == nil; i++ {
		f.Kinds[i], err = coll.ParseKind(names[i])
	}
	return err
}

func (f *tuneFlags) tuneRank(world *mpi.Comm) error {
	progress := io.Discard
	if f.progress {
		progress = os.Stderr
	}
	if world.Rank() == 0 {
		if err := tune.CheckOutput(f.output); err != nil {
			return err
		}
	}
	report, err := tune.Run(world, f.Config, progress)
	if err != nil || world.Rank() != 0 {
		return err
	}
	if len(report.Findings) == 0 {
		return fmt.Errorf("%v was too short to measure anything: give a longer --time", f.Time)
	}
	if missed := report.Cases - len(report.Findings); missed > 0 {
		fmt.Fprintf(os.Stderr, "verbena: %d of %d cases keep the default, as the time ran out; give a longer --time\n", missed, report.Cases)
	}
	return tune.Write(f.output, os.Stdout, world.Wire(), report)
}
