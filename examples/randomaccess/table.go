package main

import "math/bits"

const updatesPerWord = 4

// A table is one rank's block of the whole. Blocks differ by at most a word.
type table struct {
	log2, ranks int
	first       int // the index of words[0] in the whole
	words       []uint64
	applied     int
}

func newTable(log2, rank, ranks int) *table {
	t := &table{log2: log2, ranks: ranks}
	t.first = t.start(rank)
	t.words = make([]uint64, t.start(rank+1)-t.first)
	for i := range t.words {
		t.words[i] = uint64(t.first + i)
	}
	return t
}

// start is rank × size / ranks, rounded up, so that owner needs no division.
func (t *table) start(rank int) int {
	size := 1 << t.log2
	return rank*(size/t.ranks) + (rank*(size%t.ranks)+t.ranks-1)/t.ranks
}

// owner is index × ranks / size, rounded down.
func (t *table) owner(u update) int {
	rank, _ := bits.Mul64(uint64(u)<<uint(64-t.log2), uint64(t.ranks))
	return int(rank)
}

// updates is how many the rank generates.
func (t *table) updates() int { return updatesPerWord * len(t.words) }

// seed is the update before the rank's first.
func (t *table) seed() update { return nth(updatesPerWord * t.first) }

// apply is a loop of its own, in which the processor overlaps the misses of its cache.
func (t *table) apply(updates ...update) {
	words, first, mask := t.words, update(t.first), update(1)<<t.log2-1
	for _, u := range updates {
		words[u&mask-first] ^= uint64(u)
	}
	t.applied += len(updates)
}
