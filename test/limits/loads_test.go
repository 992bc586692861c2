package limits

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/verbena-mpi/verbena/coll/slurm"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/mpitest"
	"github.com/verbena-mpi/verbena/udp/sim"
)

// A load has n of something at once. Its usual n is already that of a demanding program.
type load struct {
	name  string
	usual int
	run   func(n int) error
}

var loads = []load{
	{"kilobytes-of-a-message", 10_000, onPair(long)},
	{"receives", 10_000, onPair(receives(1, waitAll))},
	{"receives-until-a-context-ends", 10_000, onPair(receives(1, waitAllContext))},
	{"large-receives", 500, onPair(receives(65<<10, waitAll))},
	{"unexpected-messages", 1_500, onPair(unexpected)},
	{"held-messages", 20_000, onPair(unexpected)},
	{"synchronous-sends", 10_000, onPair(synchronous)},
	{"cancelled-sends", 2_000, onPair(cancelled)},
	{"partitions", 10_000, onPair(partitions)},
	{"partitioned-messages", 3_000, onPair(partitioned)},
	{"collectives", 5_000, onPair(collectives(func(c *mpi.Comm, _ int) *mpi.Comm { return c }))},
	{"keys", 5_000, onPair(collectives((*mpi.Comm).Keyed))},
	{"persistent-collectives", 2_000, onPair(persistent)},
	{"communicators", 2_000, onPair(communicators)},
	{"windows", 2_000, onPair(windows)},
	{"regions", 5_000, onPair(regions)},
	{"accesses", 10_000, onPair(accesses)},
	{"epochs", 3_000, onPair(epochs(0))},
	{"reordered-epochs", 1_000, onPair(epochs(mpi.AccessAfterAccess))},
	{"peers", 100, peers},
	{"ranks-of-an-allreduce", 64, allreduce},
	{"queue-pairs", 500, queuePairs},
	{"memory-keys", 10_000, memoryKeys},
	{"switches", 1_000, switches},
}

type program func(world *mpi.Comm, h *sim.Host, n int) error

func simulate(ranks, n int, p program) error {
	return mpitest.Simulate(sim.New(sim.Config{Seed: 1}), ranks, func(world *mpi.Comm, h *sim.Host) error { return p(world, h, n) })
}

func onPair(p program) func(int) error { return func(n int) error { return simulate(2, n, p) } }

func other(c *mpi.Comm) int { return 1 - c.Rank() }

// each returns what f makes of the numbers below n.
func each[T any](n int, f func(i int) T) []T {
	all := make([]T, n)
	for i := range all {
		all[i] = f(i)
	}
	return all
}

// forEach stops at the first error.
func forEach(n int, f func(i int) error) (err error) {
	for i := 0; i < n && err == nil; i++ {
		err = f(i)
	}
	return err
}

func waitAll(requests []mpi.Request) error { return mpi.WaitAll(requests...) }

func waitAllContext(requests []mpi.Request) error {
	_, err := mpi.WaitAllContext(context.Background(), requests)
	return err
}

func long(world *mpi.Comm, _ *sim.Host, kilobytes int) error {
	buf := make([]byte, kilobytes<<10)
	if world.Rank() == 0 {
		return mpi.Send(world, buf, 1, 0)
	}
	return errorOf(mpi.Recv(world, buf, 0, 0))
}

// receives are matched one at a time, the newest first.
func receives(size int, wait func([]mpi.Request) error) program {
	return func(world *mpi.Comm, h *sim.Host, n int) error {
		buf := make([]byte, size)
		if world.Rank() == 0 {
			return wait(each(n, func(tag int) mpi.Request { return mpi.Irecv(world, buf, 1, tag) }))
		}
		return forEach(n, func(i int) error {
			if i%10 == 0 {
				h.Sleep(200 * time.Microsecond)
			}
			return mpi.Send(world, buf, 0, n-1-i)
		})
	}
}

// unexpected messages are asked for the newest first, so most have to be fetched from their sender.
func unexpected(world *mpi.Comm, h *sim.Host, n int) error {
	if world.Rank() == 0 {
		return waitAll(each(n, func(tag int) mpi.Request { return mpi.Isend(world, []int{tag}, 1, tag) }))
	}
	h.Sleep(time.Second)
	return forEach(n, func(i int) error {
		_, err := mpi.Recv(world, []int{0}, 0, n-1-i)
		return err
	})
}

// synchronous sends are left for the closing of the world to deliver.
func synchronous(world *mpi.Comm, _ *sim.Host, n int) error {
	return forEach(n, func(int) (err error) {
		if world.Rank() == 0 {
			return mpi.Issend(world, []int{0}, 1, 0).Free()
		}
		_, err = mpi.Recv(world, []int{0}, 0, 0)
		return err
	})
}

// cancelled sends have one tag, and are taken back the newest first, which is the worst order.
func cancelled(world *mpi.Comm, h *sim.Host, n int) error {
	requests := each(n, func(int) mpi.Request { return mpi.Issend(world, []int{0}, other(world), 0) })
	h.Sleep(time.Second)
	slices.Reverse(requests)
	if err := forEach(n, func(i int) error { return requests[i].Cancel() }); err != nil {
		return err
	}
	if err := waitAll(requests); !errors.Is(err, mpi.ErrCancelled) {
		return fmt.Errorf("the sends were not cancelled: %w", err)
	}
	return world.Barrier()
}

func partitions(world *mpi.Comm, _ *sim.Host, n int) error { return inPartitions(world, 1, n) }

func partitioned(world *mpi.Comm, _ *sim.Host, n int) error { return inPartitions(world, n, 1) }

func inPartitions(world *mpi.Comm, messages, parts int) error {
	init := mpi.PrecvInit[int]
	if world.Rank() == 0 {
		init = mpi.PsendInit[int]
	}
	ends := make([]*mpi.Partitioned, messages)
	err := forEach(messages, func(i int) (err error) {
		ends[i], err = init(world, make([]int, parts), parts, other(world), i)
		return err
	})
	if err != nil {
		return err
	}
	requests := each(messages, func(i int) mpi.Request { return ends[i].Start() })
	if world.Rank() == 0 {
		err = forEach(messages, func(i int) error { return ends[i].ReadyRange(0, parts) })
	}
	return errors.Join(err, waitAll(requests))
}

// collectives are all under way at one rank before the other starts any.
func collectives(view func(*mpi.Comm, int) *mpi.Comm) program {
	return func(world *mpi.Comm, h *sim.Host, n int) error {
		h.Sleep(time.Duration(world.Rank()) * time.Second)
		return waitAll(each(n, func(i int) mpi.Request { return mpi.Iallreduce(view(world, i), []int{0}, []int{i}, mpi.Sum) }))
	}
}

func persistent(world *mpi.Comm, h *sim.Host, n int) error {
	all := make([]*mpi.Persistent, n)
	err := forEach(n, func(i int) (err error) {
		all[i], err = mpi.AllreduceInit(world, []int{0}, []int{i}, mpi.Sum)
		return err
	})
	if err != nil {
		return err
	}
	if world.Rank() == 0 {
		err = waitAll(each(n, func(i int) mpi.Request { return all[i].Start() }))
	} else {
		h.Sleep(time.Second)
	}
	return errors.Join(err, forEach(n, func(i int) (err error) {
		if world.Rank() == 1 {
			_, err = all[i].Start().Wait()
		}
		all[i].Close()
		return err
	}))
}

// communicators each have a receive posted and a message waiting, while others are made and closed.
func communicators(world *mpi.Comm, _ *sim.Host, n int) error {
	all, requests := make([]*mpi.Comm, n), make([]mpi.Request, n)
	err := forEach(n, func(i int) (err error) {
		if all[i], err = world.Dup(); err != nil {
			return err
		}
		requests[i] = mpi.Irecv(all[i], []int{0}, other(world), 1)
		return mpi.Bsend(all[i], []int{0}, other(world), 0)
	})
	return errors.Join(err, forEach(n, func(i int) error {
		return errors.Join(mpi.Send(all[i], []int{0}, other(world), 1), mpi.WaitAll(requests[i]), all[i].Close())
	}))
}

func windows(world *mpi.Comm, _ *sim.Host, n int) error {
	all := make([]*mpi.Win[int], n)
	err := forEach(n, func(i int) (err error) {
		if all[i], err = mpi.AllocateWin[int](world, 1); err != nil {
			return err
		}
		return errors.Join(all[i].LockAll(), all[i].Put([]int{i}, other(world), 0), all[i].UnlockAll())
	})
	return errors.Join(err, forEach(n, func(i int) error { return all[i].Free() }))
}

func regions(world *mpi.Comm, _ *sim.Host, n int) error {
	win, err := mpi.CreateDynamicWin[int](world)
	if err != nil {
		return err
	}
	offsets := make([]int, n)
	err = forEach(n, func(i int) (err error) {
		offsets[i], err = win.Attach([]int{i})
		return err
	})
	return errors.Join(err, forEach(n, func(i int) error { return win.Detach(offsets[i]) }), win.Free())
}

// whileLocked runs f at rank 0 while rank 1 holds its own lock for a time.
func whileLocked(world *mpi.Comm, h *sim.Host, hold time.Duration, f func(*mpi.Win[int]) error) error {
	win, err := mpi.AllocateWin[int](world, 1)
	if err != nil {
		return err
	}
	if world.Rank() == 0 {
		return errors.Join(world.Barrier(), f(win), win.Free())
	}
	err = errors.Join(win.Lock(1, mpi.Exclusive), world.Barrier())
	h.Sleep(hold)
	return errors.Join(err, win.Unlock(1), win.Free())
}

func accesses(world *mpi.Comm, h *sim.Host, n int) error {
	return whileLocked(world, h, time.Second, func(win *mpi.Win[int]) error {
		one := []int{1}
		return errors.Join(win.LockAll(), forEach(n, func(int) error { return win.Accumulate(one, 1, 0, mpi.Sum) }), win.UnlockAll())
	})
}

func epochs(reorder mpi.Reorder) program {
	return func(world *mpi.Comm, h *sim.Host, n int) error {
		return whileLocked(world, h, time.Second, func(win *mpi.Win[int]) error {
			win.SetReorder(reorder)
			return forEach(n, func(i int) error {
				return errors.Join(win.Ilock(1, mpi.Exclusive).Free(), win.Put([]int{i}, 1, 0), win.Iunlock(1).Free())
			})
		})
	}
}

// peers all talk to rank 0.
func peers(n int) error {
	return simulate(n, n, func(world *mpi.Comm, _ *sim.Host, n int) error {
		if world.Rank() > 0 {
			_, err := mpi.Sendrecv(world, []int{0}, 0, 0, []int{0}, 0, 0)
			return err
		}
		return forEach(n-1, func(int) error {
			status, err := mpi.Recv(world, []int{0}, mpi.AnySource, 0)
			return errors.Join(err, mpi.Send(world, []int{0}, status.Source, 0))
		})
	})
}

func allreduce(ranks int) error {
	return simulate(ranks, 0, func(world *mpi.Comm, _ *sim.Host, _ int) error {
		return mpi.Allreduce(world, []int{0}, []int{1}, mpi.Sum)
	})
}

// switches form a chain, which is the deepest that a file can make them.
func switches(n int) error {
	lines := each(n, func(i int) string {
		return fmt.Sprintf("SwitchName=s%d Switches=s%d,leaf%[1]d\nSwitchName=leaf%[1]d Nodes=n%[1]d-[1-8]\n", i, i+1)
	})
	_, err := slurm.Parse("topology.conf", fmt.Appendf(nil, "%sSwitchName=s%d Nodes=last", strings.Join(lines, ""), n))
	return err
}
