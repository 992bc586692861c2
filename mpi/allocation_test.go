//go:build linux && !verbena_portable

package mpi_test

import (
	"errors"
	"math"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpi"
)

// unexpected receives a message only after one that was sent later.
func unexpected(n int) workload {
	return func(world *mpi.Comm) func() error {
		buf, other := make([]byte, n), 1-world.Rank()
		return func() error {
			early := mpi.Isend(world, payload(0, n), other, 0)
			return errors.Join(mpi.Send(world, buf[:0], other, 1), recv(world, buf, other, 1), recv(world, buf, other, 0), wait(early))
		}
	}
}

func inPlace(n int) workload {
	return func(world *mpi.Comm) func() error {
		buf, other := make([]byte, n), 1-world.Rank()
		return func() error { return errOf(mpi.Sendrecv(world, buf, other, 0, buf, other, 0)) }
	}
}

func persistentPair(world *mpi.Comm) func() error {
	other := 1 - world.Rank()
	out, in := orNil(mpi.SsendInit(world, []int{1}, other, 0)), orNil(mpi.RecvInit(world, []int{0}, other, 0))
	return func() error {
		requests := []mpi.Request{in.Start(), out.Start()}
		_, _, first := mpi.WaitAny(requests)
		_, _, second := mpi.WaitAny(requests)
		return errors.Join(first, second)
	}
}

func partitionedPair(world *mpi.Comm) func() error {
	other := 1 - world.Rank()
	out, in := orNil(mpi.PsendInit(world, make([]int, 8), 4, other, 0)), orNil(mpi.PrecvInit(world, make([]int, 8), 2, other, 0))
	return func() error {
		received, sent := in.Start(), out.Start()
		return errors.Join(out.ReadyRange(0, 4), mpi.WaitAll(received, sent))
	}
}

func everyCollective(world *mpi.Comm) func() error {
	type pair struct {
		id int32
		x  float64
	}
	dst, src, pairs := make([]int, 2), make([]int, 2), []pair{{1, 2}}
	return func() error {
		return errors.Join(
			world.Barrier(), mpi.Bcast(world, pairs, 0), mpi.Reduce(world, dst, src, mpi.Max, 1),
			mpi.Allgather(world, dst, src[:1]), mpi.Alltoall(world, dst, dst), wait(mpi.Iallreduce(world, dst, src, mpi.Sum)))
	}
}

// eachCollective repeats every kind in each form, and with a key.
func eachCollective(count int) workload {
	return func(world *mpi.Comm) func() error {
		var rounds []func() error
		for i, kind := range kinds {
			p := step{kind: kind, count: count, root: i % 2, op: operators[i%len(operators)], salt: i}.part(world, aliasing(i%2))
			persistent, err := p.persist(world)
			rounds = append(rounds, func() error { return errors.Join(err, inEachForm(world, p, persistent)) })
		}
		next := 0
		return func() error {
			next++
			return rounds[next%len(rounds)]()
		}
	}
}

// inEachForm is no closure, as the compiler would not inline Keyed into a copy of that.
//
//go:noinline
func inEachForm(c *mpi.Comm, p *part, persistent *mpi.Persistent) error {
	return errors.Join(p.run(c), wait(p.start(c)), p.run(c.Keyed(int(p.step.kind))), wait(persistent.Start()))
}

func columns(rows int) workload {
	return func(world *mpi.Comm) func() error { return viewExchange(world, make([]float64, rows*gridWidth), rows) }
}

const steadyRounds = 400

func TestSteadyTrafficAllocatesNothing(t *testing.T) {
	eachWire(t, func(t *testing.T, wire mpi.Wire) {
		for name, w := range map[string]workload{
			"eager":                  pingPong(eager, false),
			"wildcard":               pingPong(eager, true),
			"unexpected":             unexpected(eager),
			"short column":           columns(16),
			"exchange in place":      inPlace(eager),
			"persistent and WaitAny": persistentPair,
			"partitioned":            partitionedPair,
			"burst":                  stream(64),
			"small collectives":      everyCollective,
			"each small collective":  eachCollective(3),
		} {
			t.Run(name, func(t *testing.T) {
				if wire != mpi.RoCE {
					testenv.Heavy(t)
				}
				requireNoAllocationPerRound(t, wire, w, steadyRounds)
			})
		}
	})
}

// The ordinary suite tries each workload on one wire.
func TestSteadyBulkTrafficAllocatesNothing(t *testing.T) {
	testenv.Heavy(t)
	for _, c := range []struct {
		name  string
		usual mpi.Wire
		workload
	}{
		{"rendezvous", mpi.RoCE, pingPong(rendezvous, false)},
		{"more than a socket holds", mpi.IWARPTCP, pingPong(mib, false)},
		{"unexpected rendezvous", mpi.IWARPUDP, unexpected(rendezvous)},
		{"long column", mpi.RoCE, columns(20_000)},
		{"exchange in place", mpi.IWARPTCP, inPlace(rendezvous)},
		{"Allreduce", mpi.IWARPUDP, allreduce(256 * kib)},
		{"each collective", mpi.RoCE, eachCollective(eagerCount + 1)},
	} {
		for _, wire := range testenv.Scale([]mpi.Wire{c.usual}, mpi.Wires()) {
			t.Run(c.name+"/"+wire.String(), func(t *testing.T) { requireNoAllocationPerRound(t, wire, c.workload, steadyRounds) })
		}
	}
}

func TestSteadyAccessesAllocateNothing(t *testing.T) {
	testenv.Heavy(t)
	loopback(t, 2, func(world *mpi.Comm) error {
		buf := make([]byte, rendezvous)
		created, errCreated := mpi.CreateWin(world, make([]byte, len(buf)))
		mapped, errMapped := mpi.AllocateSharedWin[byte](world, len(buf))
		err := errors.Join(errCreated, errMapped)
		if err != nil {
			return err
		}
		for _, w := range []*mpi.Win[byte]{created, mapped} {
			if world.Rank() == 0 {
				err = errors.Join(err, w.LockAll())
				for _, n := range []int{8, 16 * kib, rendezvous} {
					part, column := buf[:n], mpi.Strided(buf, n/2, 1, 2)
					round := func() {
						err = errors.Join(err, w.Put(part, 1, 0), w.Flush(1), w.Get(part, 1, 0), w.Flush(1), wait(w.Rget(part, 1, 0)),
							w.Accumulate(part, 1, 0, mpi.Sum), w.FlushAll(), w.At(1, 0).Shaped(column).Put(column), w.Flush(1))
					}
					assert.Zero(t, allocationsPerRound(round, 0), "%v, %d bytes, on %v", w.Flavor(), n, world.Wire())
				}
				err = errors.Join(err, w.UnlockAll())
			}
			err = errors.Join(err, w.Free())
		}
		return err
	})
}

// allocationsPerRound rounds down, and tries again if there are more than expected, since pools take a while to fill.
func allocationsPerRound(round func(), expected int) int {
	const rounds = 20
	least := math.MaxInt
	for attempt := 0; attempt < 10 && least > expected; attempt++ {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for range rounds {
			round()
		}
		runtime.ReadMemStats(&after)
		least = min(least, int(after.Mallocs-before.Mallocs)/rounds)
	}
	return least
}
