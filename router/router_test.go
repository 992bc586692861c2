package router_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/mpitest"
	"github.com/verbena-mpi/verbena/router"
	"github.com/verbena-mpi/verbena/udp/sim"
)

func simulate(t *testing.T, ranks int, f func(*mpi.Comm) error) {
	mpitest.RunSimulated(t, sim.New(sim.Config{Seed: 1}), ranks, func(world *mpi.Comm, _ *sim.Host) error { return f(world) })
}

// plain routes each number to the rank of that number.
func plain() router.Config[int] {
	return router.Config[int]{
		Owner:  func(rank int) int { return rank },
		Handle: func(*router.Router[int], []int) error { return nil },
	}
}

func open[T any](t *testing.T, world *mpi.Comm, c router.Config[T]) *router.Router[T] {
	r, err := router.New(world, c)
	require.NoError(t, err)
	return r
}

// A parcel's handler sends it on to the next rank, so many more times.
type parcel struct{ phase, serial, to, onward int }

// Ranks send different amounts in pieces of any length, at different speeds: to anyone, all to one, or each to itself.
func TestEachItemReachesItsOwnerOnceAndBeforeFlushReturns(t *testing.T) {
	for seed := range testenv.Seeds(16, 400) {
		random := rand.New(rand.NewPCG(seed, 0))
		ranks, dimensions, limit := 1+int(seed*5%19), random.IntN(5), []int{1, 3, 16, 50}[seed%4]
		t.Run(fmt.Sprintf("%d ranks, %d dimensions, limit %d", ranks, dimensions, limit), func(t *testing.T) {
			network := sim.New(sim.Config{Seed: seed, Faults: sim.Faults{Loss: 0.01, Jitter: 20 * time.Microsecond}})
			underWay, serial := map[parcel]bool{}, 0
			mpitest.RunSimulated(t, network, ranks, func(world *mpi.Comm, h *sim.Host) error {
				phase := 0
				r := open(t, world, router.Config[parcel]{
					Limit: limit, Dimensions: dimensions,
					Owner: func(p parcel) int { return p.to },
					Handle: func(r *router.Router[parcel], parcels []parcel) (err error) {
						require.True(t, 1 <= len(parcels) && len(parcels) <= limit)
						for _, p := range parcels {
							require.True(t, underWay[p] && p.to == world.Rank() && p.phase == phase, "%+v", p)
							if delete(underWay, p); p.onward > 0 {
								p.to, p.onward = (p.to+1)%ranks, p.onward-1
								underWay[p], err = true, r.Send(p)
							}
						}
						return err
					},
				})
				for ; phase < 3; phase++ {
					for range random.IntN(4) {
						parcels := make([]parcel, random.IntN(2*limit+1))
						for i := range parcels {
							serial++
							parcels[i] = parcel{phase, serial, []int{random.IntN(ranks), ranks / 2, world.Rank()}[phase], random.IntN(5) / 2}
							underWay[parcels[i]] = true
						}
						require.NoError(t, r.Send(parcels...))
						require.Positive(t, r.Room())
						h.Sleep(time.Duration(random.IntN(100)) * time.Microsecond)
					}
					require.NoError(t, r.Flush())
					for p := range underWay {
						require.Greater(t, p.phase, phase)
					}
				}
				assert.LessOrEqual(t, r.Counters().PeakHeld, limit)
				return r.Close()
			})
		})
	}
}

// Such messages go by rendezvous, so a bucket is still being read after its send has started.
func TestLongMessagesThroughACrowdedRank(t *testing.T) {
	const ranks, limit = 4, 1 << 16
	var sum int
	simulate(t, ranks, func(world *mpi.Comm) error {
		r := open(t, world, router.Config[int]{
			Limit: limit, Dimensions: 2,
			Owner: func(int) int { return 0 },
			Handle: func(_ *router.Router[int], items []int) error {
				for _, item := range items {
					sum += item * item
				}
				return nil
			},
		})
		for i := range 2 * limit {
			if err := r.Send(i*ranks + world.Rank()); err != nil {
				return err
			}
		}
		return errors.Join(r.Flush(), r.Close())
	})
	const n = 2 * limit * ranks
	assert.Equal(t, (n-1)*n*(2*n-1)/6, sum)
}

func TestDimensionsSetTheNeighbours(t *testing.T) {
	for _, c := range []struct{ ranks, dimensions, most int }{
		{1, 0, 0}, {8, 0, 7}, {9, 0, 4}, {9, 1, 8}, {23, 0, 8}, {27, 3, 6}, {16, math.MaxInt, 4},
	} {
		simulate(t, c.ranks, func(world *mpi.Comm) error {
			config := plain()
			config.Dimensions = c.dimensions
			r := open(t, world, config)
			require.NoError(t, r.Flush())
			neighbours := len(r.Neighbours())
			assert.True(t, c.most-1 <= neighbours && neighbours <= c.most, "%d for %+v", neighbours, c)
			assert.Equal(t, router.Counters{Rounds: 1, Messages: uint64(neighbours)}, r.Counters())
			return r.Close()
		})
	}
}

func TestOwnItemsDoNotShortenMessages(t *testing.T) {
	const rounds = 20
	simulate(t, 2, func(world *mpi.Comm) error {
		r := open(t, world, plain())
		require.NoError(t, r.Send(slices.Repeat([]int{0, 1}, rounds*router.DefaultLimit*15/16)...))
		assert.EqualValues(t, rounds, r.Counters().Messages)
		return errors.Join(r.Flush(), r.Close())
	})
}

func TestABadConfigurationAtOneRankFailsAtAll(t *testing.T) {
	simulate(t, 3, func(world *mpi.Comm) error {
		for _, c := range []struct {
			spoil func(*router.Config[int])
			kind  error
			text  string
		}{
			{func(c *router.Config[int]) { c.Owner = nil }, mpi.ErrInvalid, "both Owner and Handle"},
			{func(c *router.Config[int]) { c.Limit = -1 }, mpi.ErrInvalid, "not -1"},
			{func(c *router.Config[int]) { c.Limit = router.MaxLimit + 1 }, mpi.ErrInvalid, "from 1 to 16777216"},
			{func(c *router.Config[int]) { c.Dimensions = -2 }, mpi.ErrInvalid, "-2 dimensions"},
			{func(c *router.Config[int]) { c.Limit = 5 }, mpi.ErrMismatch, "limits from 5 to 1024"},
			{func(c *router.Config[int]) { c.Dimensions = 2 }, mpi.ErrMismatch, "from 1 to 2 dimensions"},
		} {
			config := plain()
			if world.Rank() == 1 {
				c.spoil(&config)
			}
			_, err := router.New(world, config)
			assert.ErrorIs(t, err, c.kind)
			if world.Rank() == 1 {
				assert.ErrorContains(t, err, c.text)
			}
		}
		assert.ErrorIs(t, refusal[string](world), mpi.ErrInvalid)
		assert.ErrorIs(t, refusal[struct{}](world), mpi.ErrInvalid)
		assert.ErrorIs(t, refusal[int](nil), mpi.ErrInvalid)
		return nil
	})
}

func refusal[T any](comm *mpi.Comm) error {
	_, err := router.New(comm, router.Config[T]{
		Owner:  func(T) int { return 0 },
		Handle: func(*router.Router[T], []T) error { return nil },
	})
	return err
}

func TestAFailureAtOneRankEndsTheRouterAtAll(t *testing.T) {
	const ranks, culprit = 9, 4
	type handler = func(*router.Router[int], []int) error
	handle := func(h handler) func(*router.Config[int]) { return func(c *router.Config[int]) { c.Handle = h } }
	own := func(rank int) func(*router.Config[int]) {
		return func(c *router.Config[int]) { c.Owner = func(int) int { return rank } }
	}
	for text, spoil := range map[string]func(*router.Config[int]){
		"the disk is full":                 handle(func(*router.Router[int], []int) error { return errors.New("the disk is full") }),
		"a handler called Flush":           handle(func(r *router.Router[int], _ []int) error { return r.Flush() }),
		"closed before a Flush":            handle(func(r *router.Router[int], _ []int) error { return r.Close() }),
		"is -1, and there are 9 ranks":     own(-1),
		"is 9, and there are 9 ranks":      own(ranks),
		"but not at the rank that sent it": own(0),
	} {
		t.Run(text, func(t *testing.T) {
			simulate(t, ranks, func(world *mpi.Comm) error {
				config := plain()
				if world.Rank() == culprit {
					spoil(&config)
				}
				r := open(t, world, config)
				if world.Rank() != culprit {
					_ = r.Send(culprit) // Flush returns the error again
				}
				if err := r.Flush(); world.Rank() == culprit {
					assert.ErrorContains(t, err, text)
				} else {
					assert.ErrorIs(t, err, mpi.ErrRevoked)
				}
				return errors.Join(r.Close(), world.Barrier())
			})
		})
	}
}

func TestCloseLosesNoItemInSilence(t *testing.T) {
	simulate(t, 2, func(world *mpi.Comm) error {
		r := open(t, world, plain())
		if world.Rank() == 0 {
			require.NoError(t, r.Send(1))
			assert.ErrorContains(t, r.Close(), "closed before a Flush")
		} else {
			assert.ErrorIs(t, r.Flush(), mpi.ErrRevoked)
		}
		require.NoError(t, r.Close())

		r = open(t, world, plain())
		require.NoError(t, r.Close())
		assert.ErrorIs(t, r.Send(0), mpi.ErrClosed)
		assert.ErrorIs(t, r.Flush(), mpi.ErrClosed)
		return nil
	})
}
