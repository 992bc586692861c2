package mpi_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/udp/sim"
)

func TestN7IncastSlowsTheSenders(t *testing.T) {
	testenv.Heavy(t)
	t.Parallel()
	eachWire(t, func(t *testing.T, wire mpi.Wire) {
		if wire != mpi.RoCE {
			testenv.Slow(t)
		}
		const senders, n = 16, 16 * mib // the first windows overflow, which would be much of a shorter transfer
		// Linux grants twice rmem_max.
		network := newNetwork(wire, sim.Config{ReceiveBuffer: 2 * 208 * kib})
		simulateOn(t, network, senders+1, func(world *mpi.Comm, _ *sim.Host) {
			if world.Rank() < senders {
				require.NoError(t, mpi.Send(world, payload(world.Rank(), n), senders, 0))
				return
			}
			bufs, requests := make([][]byte, senders), make([]mpi.Request, senders)
			for rank := range senders {
				bufs[rank] = make([]byte, n)
				requests[rank] = mpi.Irecv(world, bufs[rank], rank, 0)
			}
			require.NoError(t, mpi.WaitAll(requests...))
			for rank, buf := range bufs {
				requireSame(t, payload(rank, n), buf)
			}
		})
		counters := network.Counters()
		require.LessOrEqual(t, counters.BufferDrops+counters.QueueDrops, counters.Sent/100)
	})
}

func TestM1SlowReceiverHoldsSendersBack(t *testing.T) {
	testenv.Heavy(t)
	flood(t, mpi.RoCE, 40_000)
}

func TestM1AtAMillionMessagesEach(t *testing.T) {
	testenv.Slow(t)
	eachWire(t, func(t *testing.T, wire mpi.Wire) { flood(t, wire, 1_000_000) })
}

// flood has seven ranks each send n messages to a slow one.
func flood(t *testing.T, wire mpi.Wire, n int) {
	const (
		senders = 7
		limit   = 16 << 10 // the default, for each of them
		window  = 2000     // of unfinished Isends
		maxHeap = 80 * mib
	)
	modes := map[string]func(world *mpi.Comm, ended *int){
		"Send": func(world *mpi.Comm, ended *int) {
			for buf := []int{0}; buf[0] < n; buf[0]++ {
				if err := mpi.Send(world, buf, senders, 0); err != nil {
					require.NoError(t, err)
				}
				*ended++
			}
		},
		"Isend": func(world *mpi.Comm, ended *int) {
			values, requests := make([]int, window), make([]mpi.Request, window)
			for ; *ended < n; *ended += window {
				for i := range values {
					values[i] = *ended + i
					requests[i] = mpi.Isend(world, values[i:i+1], senders, 0)
				}
				require.NoError(t, mpi.WaitAll(requests...))
			}
		},
	}
	for name, send := range modes {
		t.Run(name, func(t *testing.T) {
			var ended, received [senders]int
			before := liveHeap()
			simulateOn(t, newNetwork(wire, sim.Config{}), senders+1, func(world *mpi.Comm, h *sim.Host) {
				if world.Rank() < senders {
					send(world, &ended[world.Rank()])
					return
				}
				buf := []int{0}
				for i := range senders * n {
					if i%(senders*n/4) == 0 {
						h.Sleep(time.Second)
						for rank := range senders {
							require.LessOrEqual(t, ended[rank]-received[rank], limit)
						}
						require.Less(t, liveHeap()-before, maxHeap)
					}
					status, err := mpi.Recv(world, buf, mpi.AnySource, 0)
					if err != nil || buf[0] != received[status.Source] {
						require.FailNow(t, "a message is missing", "got %d in %+v: %v", buf[0], status, err)
					}
					received[status.Source]++
				}
			})
		})
	}
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestM2LastTagFirstPastTheBound(t *testing.T) {
	const messages, limit = 10_000, 100
	simulate(t, 2, byRank(func(world *mpi.Comm, _ *sim.Host) {
		requests := make([]mpi.Request, messages)
		for tag := range requests {
			requests[tag] = mpi.Isend(world, payload(tag, 8), 1, tag)
		}
		require.NoError(t, mpi.WaitAll(requests...))
	}, func(world *mpi.Comm, _ *sim.Host) {
		for tag := messages - 1; tag >= 0; tag-- {
			expect(t, world, payload(tag, 8), 0, tag)
		}
	}), mpi.WithUnexpectedLimit(limit, 0))
}

func TestBytesAreBoundedToo(t *testing.T) {
	const messages, fit = 20, 4
	sent := 0
	simulate(t, 2, byRank(func(world *mpi.Comm, _ *sim.Host) {
		for sent = range messages {
			require.NoError(t, mpi.Send(world, payload(sent, kib), 1, 0))
		}
	}, func(world *mpi.Comm, h *sim.Host) {
		h.Sleep(time.Second)
		require.Equal(t, fit, sent)
		for i := range messages {
			expect(t, world, payload(i, kib), 0, 0)
		}
	}), mpi.WithUnexpectedLimit(0, fit*kib))
}

func TestCollectivesPassHeldMessages(t *testing.T) {
	simulate(t, 2, func(world *mpi.Comm, _ *sim.Host) {
		other, sends := 1-world.Rank(), make([]mpi.Request, 5)
		for i := range sends {
			sends[i] = mpi.Isend(world, payload(i, eager), other, 0)
		}
		require.NoError(t, world.Barrier())
		for i := range sends {
			expect(t, world, payload(i, eager), other, 0)
		}
		require.NoError(t, mpi.WaitAll(sends...))
	}, mpi.WithUnexpectedLimit(1, 0))
}

func TestBcastRootCannotRunAheadWithoutBound(t *testing.T) {
	for n, rounds := range map[int]int{0: 10_000, 8: 10_000, 32 * kib: 100} {
		done := 0
		simulate(t, 3, func(world *mpi.Comm, h *sim.Host) {
			if world.Rank() != 0 {
				h.Sleep(time.Second)
				require.Less(t, done, rounds/2, "%d bytes", n)
			}
			buf := make([]byte, n)
			for round := range rounds {
				if world.Rank() == 0 {
					buf, done = payload(round, n), round
				}
				require.NoError(t, mpi.Bcast(world, buf, 0))
				requireSame(t, payload(round, n), buf)
			}
		})
	}
}
