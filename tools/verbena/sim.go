package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/internal/sysmem"
	"github.com/verbena-mpi/verbena/internal/units"
	"github.com/verbena-mpi/verbena/mpi/settings"
	"github.com/verbena-mpi/verbena/mpi/workload"
	"github.com/verbena-mpi/verbena/tools/internal/simulate"
)

const simHelp = `Sim runs the real NIC on a simulated network, with a host for each rank. All that
it reports is simulated, and the same flags and seed give the same results.

WORK is a pattern of flows:

  incast, outcast, ring, permutation, all-to-all, random

or a collective:

  barrier, bcast, gather, scatter, allgather, alltoall,
  reduce, allreduce, reducescatterblock, scan, exscan

In its place, --flows reads rows of src, dst, bytes and start, in CSV or with
spaces. K, M and G are powers of 1,024 in sizes, and of 1,000 in rates.`

const simExample = `  verbena sim allreduce -n 1024 --size 64K --network leaf-spine:32:8
  verbena sim incast -n 33 --size 1M --ecn 5K:200K:0.01 --pfc 100K --controller dcqcn
  verbena sim --flows flows.csv --network fat-tree:8 --rate 25G --csv times.csv
  verbena sim ring -n 2 --loss 0.01 --recovery go-back-n --capture ring.pcapng`

// simSettings are the options of a rank that a simulation heeds.
var simSettings = []string{"wire", "recovery", "tail-probe", "controller", "without-extensions", "algorithms"}

const (
	defaultSimRanks = 16
	mostSimRanks    = 1 << 16
	defaultSimSize  = 64 << 10
)

type simFlags struct {
	simulate.Config
	network                        networkFlags
	load                           float64
	flowFile, csvFile, captureFile string
	progress                       bool
}

func simCommand() *cobra.Command {
	var f simFlags
	cmd := &cobra.Command{
		Use:               "sim [flags] WORK",
		Short:             "Run a collective or a traffic pattern on a simulated network",
		Long:              simHelp,
		Example:           simExample,
		ValidArgsFunction: onlyFirst(oneOf(append(lowerCase(workload.Patterns()), lowerCase(workload.Collectives())...)...)),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.complete(cmd, args); err != nil {
				return err
			}
			return f.run(cmd)
		},
	}
	set := cmd.Flags()
	set.SortFlags = false
	set.VarP(inRange(&f.Ranks, 0, 2, mostSimRanks), "ranks", "n", "simulate `N` ranks (default those of the flows or the fat tree, or 16)")
	set.FuncP("size", "s", "the `BYTES` of a flow, vector or block; flows draw theirs from a list (default 64K)", eachItem(f.addSize))
	set.StringVar(&f.flowFile, "flows", "", "run the flows in `FILE`; - is the standard input")
	set.Var(inRange(&f.Traffic.Count, 0, 1, math.MaxInt32), "count", "give random `N` flows (default 10 a rank)")
	set.Var(parsed(&f.load, 0.5, parseFraction), "load", "let random offer this `FRACTION` of each host's rate")
	set.Uint64Var(&f.network.Seed, "seed", 0, "draw all that is random from `N`")
	f.network.addTo(set)
	for _, o := range settings.Options() {
		if slices.Contains(simSettings, o.Name) {
			set.Var(o.In(&f.Settings), o.Name, o.Usage)
		}
	}
	set.StringVar(&f.csvFile, "csv", "", "write each flow's or rank's time to `FILE`; - is the standard output")
	set.StringVar(&f.captureFile, "capture", "", "write every packet to the pcapng `FILE`")
	set.Var(parsed(&f.Memory, 0, units.ParseSize), "memory", "take at most `BYTES` of memory (default three quarters of what is free)")
	set.BoolVar(&f.progress, "progress", false, "show how far a long run is (default on a terminal)")
	f.progress = isTerminal(os.Stderr)
	return cmd
}

// thousandsGroup matches what follows the comma in 64,000.
var thousandsGroup = regexp.MustCompile(`^0\d\d`)

func (f *simFlags) addSize(text string) error {
	if thousandsGroup.MatchString(text) {
		return errors.New("commas part a list of sizes: write each without them")
	}
	size, err := units.ParseSize(text)
	if f.Traffic.Sizes = append(f.Traffic.Sizes, size); size > workload.MaxFlowBytes {
		return errors.New("it must be at most 1T")
	}
	return err
}

// complete turns the flags and the argument into the configuration.
func (f *simFlags) complete(cmd *cobra.Command, args []string) (err error) {
	switch {
	case f.flowFile != "" && len(args) == 0:
		err = f.readFlows(cmd.InOrStdin())
	case f.flowFile == "" && len(args) == 1:
		err = f.setWork(args[0])
	default:
		err = fmt.Errorf("give one pattern or collective, or else --flows; see %s --help", cmd.CommandPath())
	}
	if err != nil {
		return err
	}
	if err := f.refuseIdleFlags(cmd); err != nil {
		return err
	}
	f.Ranks = cmp.Or(f.Ranks, f.network.shape.room, defaultSimRanks)
	if f.Network, err = f.network.config(f.Ranks); err != nil {
		return err
	}
	t := &f.Traffic
	t.Ranks, t.Seed, t.Count, t.Offered = f.Ranks, f.Network.Seed, cmp.Or(t.Count, 10*f.Ranks), f.load*float64(f.Network.Rate)
	f.Memory = cmp.Or(f.Memory, sysmem.Available().Resident/4*3)
	return nil
}

func (f *simFlags) setWork(name string) error {
	if len(f.Traffic.Sizes) == 0 {
		f.Traffic.Sizes = []int64{defaultSimSize}
	}
	if pattern := workload.Pattern(strings.ToLower(name)); slices.Contains(workload.Patterns(), pattern) {
		f.Traffic.Pattern = pattern
		return nil
	}
	kind, err := coll.ParseKind(name)
	if err != nil {
		return fmt.Errorf("%q is neither one of the patterns %v nor one of the collectives %s", name, workload.Patterns(),
			strings.ToLower(fmt.Sprintf("%v", workload.Collectives())))
	}
	if len(f.Traffic.Sizes) > 1 {
		return errors.New("a collective takes one --size")
	}
	if f.Collective.Kind = kind; kind != coll.Barrier {
		f.Collective.Bytes = int(f.Traffic.Sizes[0])
	}
	return nil
}

func (f *simFlags) readFlows(in io.Reader) (err error) {
	name := "the standard input"
	if f.flowFile != "-" {
		file, err := os.Open(f.flowFile)
		if err != nil {
			return err
		}
		defer file.Close()
		name, in = f.flowFile, file
	}
	if f.Flows, err = workload.ReadFlows(in); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	highest := 0
	for _, flow := range f.Flows {
		highest = max(highest, flow.Src, flow.Dst)
	}
	if highest >= mostSimRanks {
		return fmt.Errorf("%s names rank %d, and there can be at most %d ranks", name, highest, mostSimRanks)
	}
	f.Ranks = cmp.Or(f.Ranks, highest+1)
	return nil
}

// refuseIdleFlags keeps a result from passing for that of a flag which had no effect.
func (f *simFlags) refuseIdleFlags(cmd *cobra.Command) error {
	random, switches := f.Traffic.Pattern == workload.Random, f.network.shape.Hosts > 0
	datagrams := f.Settings.Wire != settings.IWARPTCP
	for _, rule := range []struct {
		flag    string
		applies bool
		to      string
	}{
		{"size", f.flowFile == "" && f.Collective.Kind != coll.Barrier, "a pattern, or a collective with data"},
		{"count", random, "the pattern random"},
		{"load", random, "the pattern random"},
		{"algorithms", f.Collective.Kind != 0, "a collective"},
		{"uplink-rate", switches, "a --network of several switches"},
		{"uplink-delay", switches, "a --network of several switches"},
		{"spray", switches && datagrams, "datagrams on a --network of several switches"},
		{"buffer", f.network.PauseAbove == 0 && datagrams, "datagrams without --pfc, as nothing else is dropped"},
		{"capture", datagrams, "datagrams, as the simulator's TCP has no packets"},
	} {
		if cmd.Flags().Changed(rule.flag) && !rule.applies {
			return fmt.Errorf("--%s applies only to %s", rule.flag, rule.to)
		}
	}
	return nil
}
