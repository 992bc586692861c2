package mpi_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/mpitest"
	"github.com/verbena-mpi/verbena/udp/sim"
)

// runJobs runs separate jobs on loopback, each with a secret of its own. Rank 0 of the first has a port, whose name all get.
func runJobs(t *testing.T, wire mpi.Wire, sizes []int, f func(job int, world *mpi.Comm, port *mpi.Port, name string) error) {
	var name string
	opened := make(chan struct{})
	var jobs sync.WaitGroup
	for job, size := range sizes {
		jobs.Go(func() {
			assert.NoError(t, mpitest.Loopback(size, func(world *mpi.Comm) (err error) {
				var port *mpi.Port
				if job == 0 && world.Rank() == 0 {
					if port, err = world.OpenPort(); err == nil {
						name = port.Name()
					}
					close(opened)
				}
				if <-opened; err != nil {
					return err
				}
				return f(job, world, port, name)
			}, mpi.WithWire(wire)), "job %d", job)
		})
	}
	jobs.Wait()
}

func meetAtPort(serves bool, c *mpi.Comm, port *mpi.Port, name string) (*mpi.Comm, error) {
	if serves {
		return c.Accept(port, 0)
	}
	return c.Connect(name+"\r\n", c.Size()-1)
}

func sumOf(c *mpi.Comm, value int) int {
	sum := []int{0}
	if err := mpi.Allreduce(c, sum, []int{value}, mpi.Sum); err != nil {
		panic(err)
	}
	return sum[0]
}

func TestSeparateJobsConnect(t *testing.T) {
	eachWire(t, func(t *testing.T, wire mpi.Wire) {
		sizes := []int{3, 2}
		runJobs(t, wire, sizes, func(job int, world *mpi.Comm, port *mpi.Port, name string) error {
			inter, err := meetAtPort(job == 0, world, port, name)
			if err != nil {
				return err
			}
			assert.NoError(t, port.Close(), "the communicator does not need it")
			assert.Equal(t, sizes[1-job], inter.RemoteSize())
			assert.Equal(t, sizes[1-job]*(2-job), sumOf(inter, job+1))
			if world.Rank() == 1 {
				got := make([]byte, rendezvous)
				status, err := mpi.Sendrecv(inter, got, mpi.AnySource, 7, payload(job, rendezvous), 1, 7)
				assert.NoError(t, err)
				assert.Equal(t, 1, status.Source)
				assert.Equal(t, payload(1-job, rendezvous), got)
			}

			all, err := inter.Merge(job == 1)
			if err != nil {
				return err
			}
			assert.Equal(t, job*3+world.Rank(), all.Rank())
			half, err := all.Split(all.Rank()%2, 0)
			if err != nil {
				return err
			}
			assert.Equal(t, []int{0 + 2 + 4, 1 + 3}[all.Rank()%2], sumOf(half, all.Rank()))
			return all.Barrier()
		})
	})
}

// The two clients never deal with each other until a communicator has them both.
func TestJobsJoinOneAfterAnother(t *testing.T) {
	runJobs(t, mpi.RoCE, []int{2, 1, 2}, func(job int, all *mpi.Comm, port *mpi.Port, name string) error {
		for serves := job == 0; all.Size() < 5 || !serves; serves = true {
			inter, err := meetAtPort(serves, all, port, name)
			if err != nil {
				return err
			}
			if all, err = inter.Merge(!serves); err != nil {
				return err
			}
		}
		jobs, ours := make([]int, 5), []int{job, job, job, job, job}
		err := mpi.Alltoall(all, jobs, ours)
		assert.ElementsMatch(t, []int{0, 0, 1, 2, 2}, jobs)
		return errors.Join(err, all.Barrier())
	})
}

func TestHalvesOfOneJobConnect(t *testing.T) {
	runJobs(t, mpi.RoCE, []int{4}, func(_ int, world *mpi.Comm, port *mpi.Port, name string) error {
		half, err := world.Split(world.Rank()/2, 0)
		if err != nil {
			return err
		}
		inter, err := meetAtPort(world.Rank() < 2, half, port, name)
		if err == nil {
			assert.Equal(t, []int{2 + 3, 0 + 1}[world.Rank()/2], sumOf(inter, world.Rank()))
		}
		return err
	})
}

func TestConnectFailsAtEveryRankWithTheCause(t *testing.T) {
	tried := make(chan struct{})
	runJobs(t, mpi.RoCE, []int{1, 2}, func(job int, world *mpi.Comm, port *mpi.Port, name string) error {
		if job == 0 {
			<-tried
			// The caller that gave up is passed over.
			inter, err := world.Accept(port, 0)
			if err != nil {
				return err
			}
			return inter.Barrier()
		}
		for _, c := range []struct{ name, want string }{
			{"localhost:80", "not the name of a port"},
			{"iwarp-tcp" + name[len("roce"):], "the port's wire is iwarp-tcp"},
			{strings.Replace(name, "@", "+other@", 1), `+other", and this job's is "`},
			{name + "0", "different keys"},
		} {
			_, err := world.Connect(c.name, 0)
			require.ErrorContains(t, err, c.want)
			assert.NotContains(t, err.Error(), name[len(name)-32:])
		}
		if world.Rank() == 0 {
			self, err := world.Self()
			require.NoError(t, err)
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
			defer cancel()
			_, err = self.WithContext(ctx).Connect(name, 0)
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			close(tried)
		}
		inter, err := world.Connect(name, 0)
		if err != nil {
			return err
		}
		return inter.Barrier()
	})
}

func TestClosedPortBlamesNoRankOfTheWorld(t *testing.T) {
	require.NoError(t, mpitest.Simulate(sim.New(sim.Config{}), 4, func(world *mpi.Comm, h *sim.Host) error {
		port, err := world.OpenPort()
		require.NoError(t, err)
		name, err := mpi.BcastValue(world, port.Name(), 0)
		require.NoError(t, err)
		half := made(t)(world.Split(world.Rank()/2, 0))
		if world.Rank() < 2 {
			h.Sleep(time.Second)
			require.NoError(t, port.Close())
			requireError(t, refusal(half.Accept(port, 0)), mpi.ErrClosed, "accepting at the port")
		} else {
			err := refusal(half.Connect(name, 0))
			requireError(t, err, mpi.ErrLeft, "connecting at the port")
			require.NotErrorAs(t, err, new(*mpi.PeerError))
		}
		return world.Barrier()
	}))
}

func TestAcceptCanGiveUpAndBeCalledAgain(t *testing.T) {
	tried := make(chan struct{})
	runJobs(t, mpi.RoCE, []int{2, 1}, func(job int, world *mpi.Comm, port *mpi.Port, name string) error {
		if job == 0 {
			// First only the leader has a context, and then both.
			for _, limited := range []bool{port != nil, true} {
				ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
				_, err := either(limited, world, world.WithContext(ctx)).Accept(port, 0)
				// On a loaded machine the time may be up before the leader waits at the port.
				if cancel(); assert.Error(t, err) && strings.Contains(err.Error(), "at the port") {
					assert.ErrorIs(t, err, mpi.ErrCancelled)
					assert.ErrorIs(t, err, context.DeadlineExceeded)
				}
			}
		}
		if port != nil {
			close(tried)
		}
		<-tried
		inter, err := meetAtPort(job == 0, world, port, name)
		if err == nil {
			assert.Equal(t, 1+job, sumOf(inter, 1))
		}
		return err
	})
}
