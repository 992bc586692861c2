package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/verbena-mpi/verbena/internal/pmi"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/settings"
	"github.com/verbena-mpi/verbena/tools/internal/bench"
	"github.com/verbena-mpi/verbena/verbs"
)

const benchHelp = `Bench measures verbs as perftest does, and MPI as the OSU benchmarks do. It starts
its own ranks as verbena run would, unless a launcher has started it as one.

Measurements that are named together take turns, and each is compared with the
first. They are:

  floor                       a ping-pong of bare UDP datagrams, up to 1440 bytes
  send-lat, send-bw           RC, RD, UC, and UD up to its longest message
  write-lat, write-bw         RC, RD and UC
  read-lat, read-bw           RC and RD
  fetch-add-lat, fetch-add-bw, compare-swap-lat, compare-swap-bw
                              RC and RD, always of 8 bytes
  record-bw                   Write-Record, always on UD; iwarp-udp only
  mpi-lat, mpi-bw, mpi-bibw   between two ranks
  mpi-rate                    over any number of pairs
  win-put-lat, win-get-lat, win-accumulate-lat, win-fetch-lat, win-lock-lat,
  win-invoke-lat, win-put-bw, win-get-bw, win-accumulate-bw
                              accesses to a window, between two ranks
  barrier, bcast, gather, scatter, allgather, alltoall,
  reduce, allreduce, reducescatterblock, scan, exscan
                              in multiples of 4 bytes
  ibarrier, ibcast, igather, iscatter, iallgather, ialltoall,
  ireduce, iallreduce, ireducescatterblock, iscan, iexscan
                              the same, with their overlap

Of the wires, roce has RC, UC and UD, iwarp-udp has RC, RD and UD, and iwarp-tcp
has RC.`

const benchExample = `  verbena bench floor write-lat read-lat --sizes 8
  verbena bench write-bw read-bw --host node1,node2
  verbena bench write-lat --host node1,node2 --link xdp
  verbena bench send-lat mpi-lat --wire iwarp-tcp
  verbena bench record-bw --wire iwarp-udp --sizes 64K --drop 0,1
  verbena bench -n 8 allreduce --algorithms allreduce=ring --json`

func benchCommand() *cobra.Command {
	var job runFlags
	var asJSON bool
	config := bench.Defaults()
	cmd := &cobra.Command{
		Use:               "bench [flags] MEASUREMENT...",
		Short:             "Measure latency, bandwidth and message rate, of verbs and of MPI",
		Long:              benchHelp,
		Example:           benchExample,
		ValidArgsFunction: oneOf(bench.Names()...),
		RunE: func(cmd *cobra.Command, args []string) error {
			config.Measurements = args
			if link := cmp.Or(cmd.Flag("link").Value.String(), os.Getenv(settings.EnvLink)); link != "" {
				if err := config.Link.Set(link); err != nil {
					return fmt.Errorf("%s: %w", settings.EnvLink, err)
				}
			}
			if pmi.IsRank() {
				// Each row names a wire, and must have measured that.
				return runRank(cmd, func(world *mpi.Comm) error { return benchRank(world, config, asJSON) },
					mpi.WithNetworkOnly(), mpi.WithLink(config.JobLink()))
			}
			if err := job.complete(cmd); err != nil {
				return err
			}
			if err := config.Check(job.ranks); err != nil {
				return fmt.Errorf("%w; see verbena bench --help", err)
			}
			return job.runSelf(os.Args[1:])
		},
	}
	job.addTo(cmd, 2)
	set := cmd.Flags()
	set.SortFlags = false
	set.BoolVar(&asJSON, "json", false, "print one JSON object for each row")
	set.VarP(&config.Sizes, "sizes", "s", "the message `SIZES`, such as 8,1000,4K:1M, where a range doubles (default 1:1M)")
	set.DurationVarP(&config.Time, "time", "t", config.Time, "run each measurement for `DURATION` at each size")
	set.IntVar(&config.Rounds, "rounds", config.Rounds, "divide that time into `N` turns")
	set.IntVar(&config.Iterations, "iterations", 0, "make each turn `N` iterations long, whatever the time")
	set.IntVar(&config.Depth, "depth", config.Depth, "keep `N` messages under way, for bandwidth")
	set.Var(chosen(&config.Transport, config.Transport, transports), "transport",
		"verbs: the `TYPE` of queue pair: rc (default), rd, uc or ud")
	set.IntVar(&config.Batch, "batch", config.Batch, "verbs: post up to `N` requests at once, for bandwidth")
	set.IntVar(&config.SignalEvery, "signal-every", config.SignalEvery, "verbs: signal one request in `N`, for bandwidth")
	set.IntVar(&config.Inline, "inline", 0, "verbs: post a SEND or WRITE of up to `BYTES` inline")
	set.BoolVar(&config.SleepingTarget, "sleeping-target", false, "keep the target of one-sided operations out of any call")
	set.IntSliceVar(&config.Idle, "idle-qps", config.Idle, "verbs: measure beside each of these `COUNTS` of idle queue pairs")
	set.Float64SliceVar(&config.Drop, "drop", config.Drop, "verbs: measure with each of these `PERCENTS` of the packets dropped")
	set.Lookup("drop").DefValue = "[0]" // not 0.000000
	return cmd
}

var transports = map[string]verbs.QPType{"rc": verbs.RC, "rd": verbs.RD, "uc": verbs.UC, "ud": verbs.UD}

func benchRank(world *mpi.Comm, config bench.Config, asJSON bool) (err error) {
	if config.Protocol, err = settings.FromEnv(); err != nil {
		return err
	}
	report := bench.Table(os.Stdout, config)
	if asJSON {
		report = bench.JSON(os.Stdout)
	}
	return bench.Run(world, config, report)
}
