package main

import (
	"bytes"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/mpitest"
	"github.com/verbena-mpi/verbena/udp/sim"
)

var algorithms = map[string]algorithm{"routed": routed(0), "hypercube": routed(4), "hpcc": direct}

func simulate(t *testing.T, ranks int, f func(*mpi.Comm) error) {
	mpitest.RunSimulated(t, sim.New(sim.Config{Seed: 1}), ranks, func(world *mpi.Comm, _ *sim.Host) error { return f(world) })
}

func TestTheStreamIsThatOfTheRules(t *testing.T) {
	const period = 1317624576693539401
	assert.EqualValues(t, 7, nth(64))
	assert.EqualValues(t, 0x100010111, nth(1<<20))
	assert.EqualValues(t, 1, nth(period))
}

func TestAnyRanksMakeTheSerialTableWithinTheLimit(t *testing.T) {
	for _, c := range []struct{ ranks, log2 int }{{1, 0}, {1, 10}, {2, 12}, {3, 11}, {7, 3}, {11, 13}} {
		serial := make([]uint64, 1<<c.log2)
		for i := range serial {
			serial[i] = uint64(i)
		}
		for i, a := 0, uint64(1); i < 4*len(serial); i++ {
			a = a<<1 ^ a>>63*7
			serial[a%uint64(len(serial))] ^= a
		}
		for name, update := range algorithms {
			t.Run(fmt.Sprintf("%s %+v", name, c), func(t *testing.T) {
				whole := make([]uint64, len(serial))
				simulate(t, c.ranks, func(world *mpi.Comm) error {
					block := newTable(c.log2, world.Rank(), c.ranks)
					held, err := update(world, block, func(int) {})
					require.NoError(t, err)
					assert.LessOrEqual(t, held, 1024)
					copy(whole[block.first:], block.words)
					return verify(world, block, func(int) {})
				})
				assert.Equal(t, serial, whole)
			})
		}
	}
}

func TestVerificationFindsFaults(t *testing.T) {
	for text, spoil := range map[string]func(*table){
		"1 of 256 words are wrong":                   func(t *table) { t.apply(update(t.first + 1)) },
		"1026 updates were applied in place of 1024": func(t *table) { t.apply(update(t.first), update(t.first)) },
		"do not join": func(t *table) { t.first++ },
	} {
		simulate(t, 3, func(world *mpi.Comm) error {
			block := newTable(8, world.Rank(), world.Size())
			_, err := routed(0)(world, block, func(int) {})
			if world.Rank() == 1 {
				spoil(block)
			}
			assert.ErrorContains(t, verify(world, block, func(int) {}), text)
			return err
		})
	}
}

func TestOutputOnSockets(t *testing.T) {
	var out bytes.Buffer
	mpitest.Run(t, 2, func(world *mpi.Comm) error { return run(world, config{log2: 16, algorithm: "routed"}, &out) })
	assert.Regexp(t, `^words: 65536\nupdates: 262144\nmost held: 1024\nwrong words: 0\nseconds: .*\nMPIRandomAccess_GUPs=[-.e0-9]+\n$`, out.String())
}

func TestArgumentsThatDoNotFitAreRefused(t *testing.T) {
	simulate(t, 5, func(world *mpi.Comm) error {
		for c, text := range map[config]string{
			{log2: -1, algorithm: "routed"}:                "-log2 -1 is not from 0 to 60",
			{log2: 4194304, algorithm: "routed"}:           "it is the logarithm",
			{log2: 2, algorithm: "routed"}:                 "each of the 5 ranks needs a word",
			{log2: 8, algorithm: "routed", dimensions: -1}: "must not be negative",
			{log2: 8, algorithm: "hpcc", dimensions: 2}:    "only for -algorithm routed",
			{log2: 8, algorithm: "fast"}:                   "neither routed nor hpcc",
		} {
			assert.ErrorContains(t, run(world, c, io.Discard), text)
		}
		assert.ErrorContains(t, run(world, config{log2: maxLog2, algorithm: "routed"}, io.Discard), "too large")
		return nil
	})
}
