package mpi_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/udp/sim"
)

func TestM3FirstIsendArrivesWithoutAnotherCall(t *testing.T) {
	const absence = 2 * time.Second
	for _, n := range []int{0, 1, maxEager, maxEager + 1, maxLoneEager, maxLoneEager + 1, mib} {
		simulate(t, 2, byRank(func(world *mpi.Comm, h *sim.Host) {
			sent := mpi.Isend(world, payload(0, n), 1, 0)
			h.Sleep(absence)
			require.NoError(t, wait(sent))
		}, func(world *mpi.Comm, h *sim.Host) {
			expect(t, world, payload(0, n), 0, 0)
			require.Less(t, h.Now(), absence/100, "%d bytes", n)
		}))
	}
}

func TestM4TruncationOverrunsNothing(t *testing.T) {
	bothProtocols(t, func(t *testing.T, n int) {
		for _, room := range []int{0, 1, n - 1} {
			for _, late := range []time.Duration{0, time.Millisecond} {
				simulate(t, 2, byRank(func(world *mpi.Comm, _ *sim.Host) {
					require.NoError(t, mpi.Send(world, payload(0, n), 1, 7))
					require.NoError(t, mpi.Send(world, payload(1, n), 1, 7))
				}, func(world *mpi.Comm, h *sim.Host) {
					h.Sleep(late)
					buf := make([]byte, n)
					status, err := mpi.Recv(world, buf[:room], 0, 7)
					requireError(t, err, mpi.ErrTruncate, fmt.Sprintf("sent %d bytes", n), fmt.Sprintf("holds %d", room))
					require.Equal(t, mpi.Status{Source: 0, Tag: 7, Count: room}, status)
					expect(t, world, payload(1, n), 0, 7)
					requireSame(t, payload(0, room), buf[:room])
					requireSame(t, make([]byte, n-room), buf[room:])
				}))
			}
		}
	})
}

func TestM5FourGiBArriveWhole(t *testing.T) {
	testenv.Slow(t)
	// Marks that are a prime apart fall all over the packets and chunks, and leave most of the sender's pages untouched.
	const n, stride = min(4<<30, math.MaxInt), 65521
	mark := func(i int) byte { return noise[i/stride] | 1 }
	bufs := [][]byte{make([]byte, n), make([]byte, n)} // for all wires: the check leaves the receiver's blank again
	loopback(t, 2, func(world *mpi.Comm) error {
		buf := bufs[world.Rank()]
		if world.Rank() == 0 {
			for i := n - 1; i >= 0; i -= stride {
				buf[i] = mark(i)
			}
			return mpi.Send(world, buf, 1, 0)
		}
		status, err := mpi.Recv(world, buf, 0, 0)
		assert.Equal(t, n, status.Count)
		for i := n - 1; i >= 0; i -= stride {
			buf[i] ^= mark(i)
		}
		for i, b := range buf {
			if b != 0 {
				return fmt.Errorf("byte %d is wrong", i)
			}
		}
		return err
	})
}

func TestM6GoroutinesShareACommunicator(t *testing.T) {
	const goroutines, rounds = 32, 40
	converse := func(world *mpi.Comm, tag int) error {
		buf := make([]byte, rendezvous)
		for round := range rounds {
			want := payload(tag*rounds+round, eager)
			if (round+tag)%10 == 0 {
				want = want[:rendezvous]
			}
			sent := mpi.Isend(world, want, 1-world.Rank(), tag)
			status, err := mpi.Recv(world, buf, mpi.AnySource, tag)
			if err = errors.Join(err, wait(sent)); err != nil {
				return err
			}
			if string(want) != string(buf[:status.Count]) {
				return fmt.Errorf("tag %d got another message in round %d", tag, round)
			}
		}
		return nil
	}
	loopback(t, 2, func(world *mpi.Comm) error {
		errs := make([]error, goroutines)
		var all sync.WaitGroup
		for tag := range errs {
			all.Go(func() { errs[tag] = converse(world, tag) })
		}
		all.Wait()
		return errors.Join(errs...)
	})
}

func TestM9ElementTypesMustAgree(t *testing.T) {
	bothProtocols(t, func(t *testing.T, n int) {
		simulate(t, 2, byRank(func(world *mpi.Comm, _ *sim.Host) {
			require.NoError(t, mpi.Send(world, filled[float32](n/4, 1), 1, 0))
			require.NoError(t, mpi.Send(world, filled[float32](n/4, 1), 1, 0))
			require.NoError(t, mpi.Send(world, make([]byte, n), 1, 0))
			require.NoError(t, mpi.Send(world, make([]byte, n-1), 1, 0))
		}, func(world *mpi.Comm, _ *sim.Host) {
			doubles := filled(n/8, 2.0)
			requireError(t, recv(world, doubles, 0, 0), mpi.ErrMismatch, "float32", "float64")
			require.Equal(t, filled(n/8, 2.0), doubles)

			status, err := mpi.Recv(world, make([]byte, n), 0, 0)
			require.NoError(t, err)
			require.Equal(t, n, status.Count)

			status, err = mpi.Recv(world, doubles, 0, 0)
			require.NoError(t, err)
			require.Equal(t, make([]float64, n/8), doubles[:status.Count])

			requireError(t, recv(world, doubles, 0, 0), mpi.ErrMismatch, "no whole number of 8-byte elements")
		}))
	})
}

func TestStructsAndArraysAreElements(t *testing.T) {
	type particle struct {
		alive bool
		at    [3]float64
		id    int16
	}
	type other struct {
		id    int16
		at    [3]float64
		alive bool
	}
	particles := []particle{{true, [3]float64{1, 2, 3}, -4}, {id: 5}}
	simulate(t, 1, func(world *mpi.Comm, _ *sim.Host) {
		require.NoError(t, mpi.Send(world, particles, 0, 0))
		got := make([]particle, 3)
		status, err := mpi.Recv(world, got, 0, 0)
		require.NoError(t, err)
		require.Equal(t, particles, got[:status.Count])

		require.NoError(t, mpi.Send(world, particles, 0, 0))
		requireError(t, recv(world, filled(2, other{1, [3]float64{}, true}), 0, 0), mpi.ErrMismatch, "struct")

		require.NoError(t, mpi.Send(world, [][2]float64{{1, 2}, {3, 4}}, 0, 0))
		flat := make([]float64, 4)
		require.NoError(t, recv(world, flat, 0, 0))
		require.Equal(t, []float64{1, 2, 3, 4}, flat)
	})
}

func TestProcNullMovesNothing(t *testing.T) {
	eachWire(t, func(t *testing.T, wire mpi.Wire) {
		network := newNetwork(wire, sim.Config{})
		simulateOn(t, network, 2, func(world *mpi.Comm, _ *sim.Host) {
			buf := []int{7}
			require.NoError(t, mpi.Send(world, payload(0, rendezvous), mpi.ProcNull, 0))
			status, done, err := mpi.Irecv(world, buf, mpi.ProcNull, 3).Test()
			require.NoError(t, err)
			require.True(t, done)
			require.Equal(t, mpi.Status{Source: mpi.ProcNull, Tag: mpi.AnyTag}, status)
			require.Equal(t, []int{7}, buf)
		})
		require.Zero(t, network.Counters())
	})
}

func TestCollectivesAndWildcardsDoNotMeet(t *testing.T) {
	simulate(t, 3, func(world *mpi.Comm, _ *sim.Host) {
		got := []int{0}
		wild := mpi.Irecv(world, got, mpi.AnySource, mpi.AnyTag)
		require.NoError(t, mpi.Bcast(world, []int{1}, 0))
		require.NoError(t, mpi.Send(world, []int{2}, world.Rank(), mpi.MaxTag))
		status, err := wild.Wait()
		require.NoError(t, err)
		require.Equal(t, mpi.Status{Source: world.Rank(), Tag: mpi.MaxTag, Count: 1}, status)
		require.Equal(t, []int{2}, got)
	})
}

func TestLongSendNeedsNoReceiveAndLeavesItsBufferFree(t *testing.T) {
	sweep(t, 12, func(t *testing.T, tr trial) {
		lengths := []int{6 * kib, 6*kib + tr.IntN(maxEager), maxEager + 1 + tr.IntN(maxEager), maxLoneEager}
		simulateOn(t, tr.network, 2, func(world *mpi.Comm, _ *sim.Host) {
			connectAll(t, world)
			for i, n := range lengths {
				if world.Rank() == 0 {
					buf := slices.Clone(payload(i, n))
					require.NoError(t, mpi.Send(world, buf, 1, 0))
					clear(buf) // what is lost or still unsent must come from a copy
				}
				if require.NoError(t, world.Barrier()); world.Rank() == 1 {
					expect(t, world, payload(i, n), 0, 0)
				}
			}
		})
	})
}
