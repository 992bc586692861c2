package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/verbena-mpi/verbena/mpi/settings"
	"github.com/verbena-mpi/verbena/tools/internal/control"
	"github.com/verbena-mpi/verbena/tools/internal/hostfile"
	"github.com/verbena-mpi/verbena/tools/internal/launch"
	"github.com/verbena-mpi/verbena/tools/internal/program"
)

// envCache stands for the flag --cache.
const envCache = "VERBENA_CACHE"

// runFlags say where and how a job runs, for every command that starts one.
type runFlags struct {
	ranks     int
	hosts     []hostfile.Host
	hostfile  string
	slots     int
	mapping   launch.Mapping
	bind      control.Binding
	shell     launch.Shell
	cache     string
	env       []string
	dir       string
	timeLimit time.Duration

	fewestRanks int // that the default may be
}

func (f *runFlags) addTo(cmd *cobra.Command, fewestRanks int) {
	f.fewestRanks = fewestRanks
	set := cmd.Flags()
	set.IntVarP(&f.ranks, "ranks", "n", 0, fmt.Sprintf("start `N` ranks (default one for each slot, and at least %d)", fewestRanks))
	set.Func("host", "run on the hosts `A,B:SLOTS` (default those of a Slurm allocation or an MPIJob, or localhost)", addHosts(&f.hosts))
	set.StringVar(&f.hostfile, "hostfile", "", "run on the hosts in `FILE`, in the syntax of Hydra or Open MPI")
	set.Var(inRange(&f.slots, 0, 1, 1<<20), "slots", "give every host `N` slots")
	set.Var(chosen(&f.mapping, launch.BySlot, mappings), "map-by", "fill each host in turn (slot, the default), or deal ranks round robin (node): `ORDER`")
	set.Var(chosen(&f.bind, control.Unbound, bindings), "bind-to", "confine each rank to a `UNIT`: none (default), core, socket, or its share of the cores")
	set.Func("rsh", "reach a host by running `COMMAND` HOST SHELL-COMMAND (default ssh, or srun under Slurm)", func(text string) (err error) {
		f.shell.Words, err = launch.ParseShell(text)
		return err
	})
	set.StringVar(&f.cache, "cache", "", "keep copies of programs under each host's `DIRECTORY` (default $"+envCache+", or ~/.cache)")
	set.FuncP("export", "x", "pass the variable `NAME`, or NAME=VALUE, to every rank", addVariable(&f.env))
	set.StringVar(&f.dir, "wdir", "", "start the ranks in `DIRECTORY` (default this one, or the home directory of a host that lacks it)")
	set.Var(parsed(&f.timeLimit, 0, parseTimeLimit), "time-limit", "end the job after `TIME`, such as 90s or 2h, and show what each rank waits for")
	addSettingFlags(cmd)
}

// complete fills in the defaults, once the command line is parsed.
func (f *runFlags) complete(cmd *cobra.Command) error {
	if err := f.findHosts(); err != nil {
		return err
	}
	if !cmd.Flags().Changed("ranks") {
		f.ranks = max(launch.Slots(f.hosts), f.fewestRanks)
	}
	if err := exportSettingFlags(cmd); err != nil {
		return err
	}
	return checkSettings()
}

// findHosts asks for the scheduler even if the user names hosts, as it decides how to reach them.
func (f *runFlags) findHosts() error {
	allocation, err := hostfile.Discover()
	f.shell.Scheduler = allocation.Scheduler
	switch {
	case f.hostfile != "" && f.hosts != nil:
		return errors.New("give either --host or --hostfile, not both")
	case f.hostfile != "":
		f.hosts, err = hostfile.Read(f.hostfile)
	case f.hosts != nil:
		err = nil
	case allocation.Hosts != nil:
		f.hosts = allocation.Hosts
	default:
		f.hosts = []hostfile.Host{{Name: launch.Localhost, Slots: 1}}
	}
	f.setSlots(f.hosts)
	return err
}

func (f *runFlags) setSlots(hosts []hostfile.Host) {
	for i := range hosts {
		hosts[i].Slots = cmp.Or(f.slots, hosts[i].Slots)
	}
}

// job returns all of a job but its apps.
func (f *runFlags) job() (launch.Job, error) {
	s, err := settings.FromEnv()
	if err != nil {
		return launch.Job{}, err
	}
	job := launch.Job{
		Inputs:    map[string]*program.Program{},
		Bind:      f.bind,
		Shell:     f.shell,
		Cache:     cmp.Or(f.cache, os.Getenv(envCache)),
		Grace:     s.Grace,
		Patience:  s.Patience,
		TimeLimit: f.timeLimit,
	}
	for _, o := range settings.Options() {
		if path := o.In(&s).String(); path != "" && (o.Name == "tuning" || o.Name == "topology") {
			job.Inputs[o.Variable()] = program.File(path)
		}
	}
	if job.Feeds, err = labFeeds(s); err != nil {
		return launch.Job{}, err
	}
	job.Agent, err = program.Self()
	return job, err
}

func addHosts(hosts *[]hostfile.Host) func(string) error {
	return func(text string) error {
		if text == "" {
			return errors.New("--host names no host")
		}
		more, err := hostfile.ParseList(text)
		*hosts = append(*hosts, more...)
		return err
	}
}

var (
	mappings = map[string]launch.Mapping{"slot": launch.BySlot, "node": launch.ByHost}
	bindings = map[string]control.Binding{"none": control.Unbound, "core": control.ToCore, "share": control.ToShare, "socket": control.ToSocket}
)

// parseTimeLimit takes a bare number for seconds, as mpiexec does.
func parseTimeLimit(text string) (time.Duration, error) {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	limit, err := time.ParseDuration(text)
	if err != nil || limit < 0 {
		return 0, errors.New("it must be a time such as 90s, 15m or 2h, or 0 for none")
	}
	return limit, nil
}
