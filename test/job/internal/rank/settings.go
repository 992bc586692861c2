package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/internal/pmi"
	"github.com/verbena-mpi/verbena/mpi"
)

// options has what the flags ask for.
var options []mpi.Option

var refused = flag.Bool("refused", false, "expect Init to fail, and linger until it has at every rank")

func init() {
	flag.Func("algorithms", "the `list` for WithAlgorithms", func(list string) error {
		var forced coll.Forced
		err := forced.Set(list)
		options = append(options, mpi.WithAlgorithms(forced))
		return err
	})
	flag.Func("tuning", "the `text` for WithTuning", func(text string) error {
		table, err := coll.ParseTable("flag", []byte(text))
		options = append(options, mpi.WithTuning(table))
		return err
	})
	flag.BoolFunc("nowhere", "give WithTopology the zero value", func(string) error {
		options = append(options, mpi.WithTopology(coll.Topology{}))
		return nil
	})
}

// printRefusal hangs unless Init fails at all ranks by itself, with no help from the launcher's ending the job.
func printRefusal() error {
	rank, _ := strconv.Atoi(os.Getenv(pmi.EnvRank))
	size, _ := strconv.Atoi(os.Getenv(pmi.EnvSize))
	_, err := mpi.Init(context.Background(), options...)
	fmt.Println(errors.Is(err, mpi.ErrMismatch), err)
	if err := leaveNote(rank, "refused"); err != nil {
		return err
	}
	for other := range size {
		awaitNote(other)
	}
	return nil
}

func printPlaces(world *mpi.Comm) error {
	t := world.CollGroup().Setting().Topology
	_, err := fmt.Println("hosts", t.Hosts, "switches", t.Switches)
	return err
}

func printCrowded(world *mpi.Comm) error {
	_, err := fmt.Println(world.CollGroup().Setting().Crowded)
	return err
}

// printChoices names the algorithms of a broadcast and of an allreduce, and says whether reductions are reproducible.
func printChoices(world *mpi.Comm) error {
	v := term(world)
	err := mpi.Bcast(world, v, 0)
	bcast := world.Algorithm()
	err = errors.Join(err, mpi.Allreduce(world, v, v, mpi.Sum))
	fmt.Println(bcast, world.Algorithm(), world.CollGroup().Setting().Reproducible)
	return err
}

// broadcast checks the data, and says whether it went by multicast.
func broadcast(world *mpi.Comm) error {
	v := term(world)
	if err := mpi.Bcast(world, v, 0); err != nil {
		return err
	}
	_, err := fmt.Println("correct:", slices.Equal(v, ramp(1)), "multicast:", world.Algorithm().Algorithm == coll.Multicast)
	return err
}

func printLink(world *mpi.Comm) error {
	_, err := fmt.Println(world.Link())
	return err
}
