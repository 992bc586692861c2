// Rank is the MPI program of the network tests. Every two ranks exchange 1 MiB, and each prints where it listens.
package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/verbena-mpi/verbena/internal/pmi"
	"github.com/verbena-mpi/verbena/mpi"
)

var (
	refused = flag.String("refused", "", "print the error of Init, and wait until all ranks have left a note in this `directory`")
	hold    = flag.Bool("hold", false, "print \"held\" when all are connected, and wait for the end of the input")
	meet    = flag.Bool("meet", false, "first connect the two halves of the world through a port")
	classes = flag.Bool("classes", false, "let every two ranks talk in the other priorities too")
)

func main() {
	flag.Parse()
	if *refused == "" {
		mpi.Run(run)
	} else if err := printRefusal(); err != nil {
		log.Fatal(err)
	}
}

// printRefusal hangs unless Init fails at all ranks by itself, with no help from the launcher's ending the job.
func printRefusal() error {
	_, err := mpi.Init(context.Background())
	fmt.Println(err)
	if err := os.WriteFile(filepath.Join(*refused, os.Getenv(pmi.EnvRank)), nil, 0o600); err != nil {
		return err
	}
	for ; ; time.Sleep(time.Millisecond) {
		if notes, err := os.ReadDir(*refused); err != nil || strconv.Itoa(len(notes)) == os.Getenv(pmi.EnvSize) {
			return err
		}
	}
}

func run(world *mpi.Comm) error {
	if err := exchange(world); err != nil {
		return err
	}
	if *classes {
		if err := talkInClasses(world); err != nil {
			return err
		}
	}
	if *meet {
		if err := meetHalves(world); err != nil {
			return err
		}
	}
	if *hold {
		if err := world.Barrier(); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println("held")
			_, _ = os.Stdin.Read(make([]byte, 1))
		}
		if err := exchange(world); err != nil {
			return err
		}
	}
	setting := world.CollGroup().Setting()
	fmt.Println("rank", world.Rank(), world.Addr(), setting.Hosts[world.Rank()], setting.MulticastWindow > 0)
	return nil
}

// exchange takes the pairs in turn, with the lower rank first, so that only one side dials.
func exchange(world *mpi.Comm) error {
	self := world.Rank()
	letter := func(from, to int) []byte { return bytes.Repeat([]byte{byte(from), byte(to), 1, 2}, 1<<18) }
	for peer := range world.Size() {
		got := make([]byte, 1<<20)
		send := func() error { return mpi.Send(world, letter(self, peer), peer, 0) }
		receive := func() error {
			if _, err := mpi.Recv(world, got, peer, 0); err != nil || bytes.Equal(got, letter(peer, self)) {
				return err
			}
			return fmt.Errorf("wrong data from rank %d", peer)
		}
		var steps []func() error
		if self < peer {
			steps = append(steps, send, receive)
		} else if self > peer {
			steps = append(steps, receive, send)
		}
		for _, step := range steps {
			if err := step(); err != nil {
				return err
			}
		}
	}
	return nil
}

// talkInClasses has each rank send to the higher ones. They name no source, which would let them dial it.
func talkInClasses(world *mpi.Comm) error {
	for _, priority := range []mpi.Priority{mpi.Low, mpi.High} {
		c, err := world.DupWithPriority(priority)
		if err != nil {
			return err
		}
		for peer := 0; peer < c.Size() && err == nil; peer++ {
			if peer < c.Rank() {
				_, err = mpi.Recv[byte](c, nil, mpi.AnySource, 0)
			} else if peer > c.Rank() {
				err = mpi.Send[byte](c, nil, peer, 0)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// meetHalves leaves the port open.
func meetHalves(world *mpi.Comm) error {
	upper := 2 * world.Rank() / world.Size()
	half, err := world.Split(upper, 0)
	if err != nil {
		return err
	}
	var port *mpi.Port
	name := make([]byte, 256)
	if world.Rank() == 0 {
		if port, err = world.OpenPort(); err != nil {
			return err
		}
		copy(name, port.Name())
	}
	if err := mpi.Bcast(world, name, 0); err != nil {
		return err
	}
	if upper == 0 {
		_, err = half.Accept(port, 0)
	} else {
		_, err = half.Connect(string(bytes.TrimRight(name, "\x00")), 0)
	}
	return err
}
