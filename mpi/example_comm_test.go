package mpi_test

import (
	"errors"
	"fmt"
	"sync"

	"github.com/verbena-mpi/verbena/mpi"
)

func ExampleComm_Idup() {
	runRanks(3, func(c *mpi.Comm) error {
		other := mpi.Ibcast(c, []int{7}, 0)
		pending := c.Idup()
		err := mpi.WaitAll(pending.Request, other)
		check(err)
		dup, err := pending.Comm()
		check(err)
		report(dup, dup.Size())
		return dup.Close()
	})
	// Output: 3
}

func ExampleComm_DupWithPriority() {
	runRanks(2, func(world *mpi.Comm) error {
		urgent, err := world.DupWithPriority(mpi.High)
		check(err)
		background, err := world.DupWithPriority(mpi.Low)
		check(err)
		bulk := mpi.Ibcast(background, make([]byte, 1<<20), 0)
		check(urgent.Barrier()) // it need not wait behind the broadcast
		report(world, urgent.Priority() == mpi.High)
		return errors.Join(mpi.WaitAll(bulk), urgent.Close(), background.Close())
	})
	// Output: true
}

// The even ranks get the sum of the odd ones, and the odd ones that of the even.
func ExampleComm_CreateInter() {
	runRanks(4, func(world *mpi.Comm) error {
		theirs, ours := []int{0}, []int{world.Rank()}
		half, err := world.Split(world.Rank()%2, 0)
		check(err)
		inter, err := half.CreateInter(0, world, 1-world.Rank()%2, 0)
		check(err)
		err = mpi.Allreduce(inter, theirs, ours, mpi.Sum)
		report(world, theirs)
		return errors.Join(err, inter.Close(), half.Close())
	})
	// Output: [4]
}

// Two jobs of one rank connect.
func ExampleComm_Accept() {
	names := make(chan string)
	var jobs sync.WaitGroup
	jobs.Go(func() {
		runRanks(1, func(world *mpi.Comm) error {
			port, err := world.OpenPort()
			check(err)
			defer port.Close()
			names <- port.Name()
			clients, err := world.Accept(port, 0)
			check(err)
			defer clients.Close()
			return mpi.Ssend(clients, []byte("hello"), 0, 0)
		})
	})
	name := <-names
	runRanks(1, func(world *mpi.Comm) error {
		server, err := world.Connect(name, 0)
		check(err)
		defer server.Close()
		greeting := make([]byte, 5)
		_, err = mpi.Recv(server, greeting, 0, 0)
		fmt.Printf("%s\n", greeting)
		return err
	})
	jobs.Wait()
	// Output: hello
}

var private = mpi.Attribute[*mpi.Comm]{Release: (*mpi.Comm).Close}

func own(c *mpi.Comm) (*mpi.Comm, error) {
	if dup, ok := private.Get(c); ok {
		return dup, nil
	}
	dup, err := c.Dup()
	if err != nil {
		return nil, err
	}
	return dup, private.Set(c, dup)
}

// A library keeps a duplicate of each communicator that it is given.
func ExampleAttribute() {
	runRanks(2, func(world *mpi.Comm) error {
		first, err := own(world)
		check(err)
		second, err := own(world)
		report(world, first == second, first == world)
		return err
	})
	// Output: true false
}

// The ranks hear of SIGTERM at different times, so they agree on the step at which to save their state.
func ExampleComm_Context() {
	const steps = 3
	save := func(world *mpi.Comm, step int) error {
		report(world, "saved at step", step)
		return nil
	}
	runRanks(2, func(world *mpi.Comm) error {
		for step := range steps {
			stop := []bool{world.Context().Err() != nil}
			if err := mpi.Allreduce(world, stop, stop, mpi.LogicalOr); err != nil {
				return err
			}
			if stop[0] {
				return save(world, step)
			}
			compute()
		}
		report(world, "finished")
		return nil
	})
	// Output: finished
}
