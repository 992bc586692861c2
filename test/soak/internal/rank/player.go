package main

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/verbena-mpi/verbena/mpi"
)

// A payload has up to 2^maxLog2 words, which is well into the sizes of a striped rendezvous.
const maxLog2 = 17

// A player is one rank's part in the rounds. Its buffers are always new, so that their addresses keep changing hands.
type player struct {
	world *mpi.Comm
	// plan gives every rank the same numbers, so each must draw from it alike.
	plan *rand.Rand
	// tickets is a window that lasts as long as the job.
	tickets        *mpi.Win[int]
	round, checked int
}

func newPlayer(world *mpi.Comm) (*player, error) {
	tickets, err := mpi.AllocateWin[int](world, world.Size())
	return &player{world: world, plan: rand.New(rand.NewPCG(1, 1)), tickets: tickets}, err
}

// play does one round, on a communicator of its own. Faults come early in a round, so each step gets turns at being first.
func (p *player) play() error {
	c, err := p.derive()
	if err != nil {
		return err
	}
	steps := []func(*mpi.Comm) error{p.messages, p.collectives, p.window, p.ticket}
	for _, i := range p.plan.Perm(len(steps)) {
		if err := steps[i](c); err != nil {
			return err
		}
	}
	p.round++
	return c.Close()
}

// derive returns the world, its ranks in another order, or a part of them.
func (p *player) derive() (*mpi.Comm, error) {
	order := p.plan.Perm(p.world.Size())
	switch place := order[p.world.Rank()]; p.round % 3 {
	case 0:
		return p.world.Dup()
	case 1:
		return p.world.Split(0, place)
	default:
		return p.world.Split(place%2, place)
	}
}

// A payload is a length and a seed, from which any rank can tell what any other sends.
type payload struct {
	words int
	seed  uint64
}

// draw returns a payload whose length is as likely to be of one power of two as of any other, up to 2^log2. In the first
// round all are the longest, so that the connections and buffers that a rank makes on demand exist from then on.
func (p *player) draw(log2 int) payload {
	if p.round == 0 {
		return payload{1 << log2, p.plan.Uint64()}
	}
	return payload{p.plan.IntN(1<<p.plan.IntN(log2+1) + 1), p.plan.Uint64()}
}

// between returns the words that one rank has for another.
func (l payload) between(from, to int) []uint64 {
	words, source := make([]uint64, l.words), rand.NewPCG(l.seed, uint64(from)<<32|uint64(to))
	for i := range words {
		words[i] = source.Uint64()
	}
	return words
}

// joined returns what each of the ranks has for one, end to end.
func (l payload) joined(ranks, to int) (words []uint64) {
	for from := range ranks {
		words = append(words, l.between(from, to)...)
	}
	return words
}

// sum adds up what each of the ranks has for one.
func (l payload) sum(ranks, to int) []uint64 {
	sum := make([]uint64, l.words)
	for i, word := range l.joined(ranks, to) {
		sum[i%l.words] += word
	}
	return sum
}

func (p *player) check(what string, got, want []uint64) error {
	p.checked += 8 * len(want)
	if !slices.Equal(got, want) {
		return fmt.Errorf("%s of %d words is wrong", what, len(want))
	}
	return nil
}
