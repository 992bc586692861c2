// Rank is the MPI program of the soak test. It plays rounds until its input ends, and prints a [usage.Sample] after each.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/test/soak/internal/usage"
)

var cores = flag.Float64("cores", 1, "the processors that the whole job may keep busy, on average")

func main() {
	flag.Parse()
	debug.SetGCPercent(10)
	mpi.Run(run)
}

func run(world *mpi.Comm) error {
	var ended atomic.Bool
	if world.Rank() == 0 {
		go func() {
			_, _ = os.Stdin.Read(make([]byte, 1))
			ended.Store(true)
			select {} // to end would hide a goroutine that has leaked
		}()
	}
	p, err := newPlayer(world)
	if err != nil {
		return err
	}
	start := time.Now()
	for stop := []bool{false}; !stop[0]; {
		if err := p.play(); err != nil {
			return fmt.Errorf("round %d: %w", p.round, err)
		}
		if err := rest(world, start); err != nil {
			return err
		}
		sample := usage.Sample{Rank: world.Rank(), Checked: p.checked}
		if err := sample.Measure(); err != nil {
			return err
		}
		if err := json.NewEncoder(os.Stdout).Encode(sample); err != nil {
			return err
		}
		stop[0] = ended.Load()
		if err := mpi.Bcast(world, stop, 0); err != nil {
			return err
		}
	}
	return p.tickets.Free()
}

// rest sleeps until the job has used no more than its share of the time since start.
func rest(world *mpi.Comm, start time.Time) error {
	var used syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &used); err != nil {
		return err
	}
	busy := []int64{used.Utime.Nano() + used.Stime.Nano()}
	if err := mpi.Allreduce(world, busy, busy, mpi.Sum); err != nil {
		return err
	}
	time.Sleep(time.Duration(float64(busy[0]) / *cores) - time.Since(start))
	return nil
}
