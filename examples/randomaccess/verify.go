package main

import (
	"fmt"
	"slices"
	"sort"

	"github.com/verbena-mpi/verbena/mpi"
)

// chunk is how many updates a rank replays at a time. The limit is not for the check.
const chunk = 64 * limit

// verify applies every update again, which must undo it. The rules allow 1% of the words to be wrong, and this allows none.
//
// A fault that happened twice would cancel itself, so the replay has only the stream's step in common with the algorithms. It
// finds owners by searching the blocks' real lengths, moves updates by Alltoallv, and proves each rank's jump into the stream
// by arriving there from the rank before.
func verify(world *mpi.Comm, t *table, progress func(int)) error {
	lengths, seeds := make([]int, world.Size()), make([]update, world.Size())
	if err := mpi.Allgather(world, lengths, []int{len(t.words)}); err != nil {
		return err
	}
	if err := mpi.Allgather(world, seeds, []update{t.seed()}); err != nil {
		return err
	}
	starts := []int{0}
	for rank, length := range lengths {
		starts = append(starts, starts[rank]+length)
	}
	rank, size := world.Rank(), starts[world.Size()]

	u, outgoing := seeds[rank], make([][]update, world.Size())
	for done := 0; done < updatesPerWord*slices.Max(lengths); done += chunk {
		progress(done)
		for range min(chunk, updatesPerWord*len(t.words)-done) {
			u = u.next()
			owner := sort.SearchInts(starts, int(u%update(size))+1) - 1
			outgoing[owner] = append(outgoing[owner], u)
		}
		incoming, err := exchange(world, outgoing)
		if err != nil {
			return err
		}
		for _, v := range incoming {
			t.words[int(v%update(size))-starts[rank]] ^= uint64(v)
		}
	}

	var wrong, gaps int
	for i, word := range t.words {
		if word != uint64(starts[rank]+i) {
			wrong++
		}
	}
	if seeds[0] != 1 || rank+1 < len(seeds) && u != seeds[rank+1] {
		gaps++
	}
	sums := []int{wrong, gaps, t.applied}
	switch err := mpi.Allreduce(world, sums, sums, mpi.Sum); {
	case err != nil:
		return err
	case sums[1] > 0 || size != 1<<t.log2:
		return fmt.Errorf("the ranks' blocks and updates do not join into one table of 2^%d words and one stream", t.log2)
	case sums[0] > 0:
		return fmt.Errorf("%d of %d words are wrong", sums[0], size)
	case sums[2] != updatesPerWord*size:
		return fmt.Errorf("%d updates were applied in place of %d", sums[2], updatesPerWord*size)
	}
	return nil
}

// exchange sends each rank its updates, empties the lists, and returns what the ranks have sent.
func exchange(world *mpi.Comm, outgoing [][]update) ([]update, error) {
	src, sent, received := slices.Concat(outgoing...), make([]int, len(outgoing)), make([]int, len(outgoing))
	for rank, updates := range outgoing {
		sent[rank], outgoing[rank] = len(updates), updates[:0]
	}
	if err := mpi.Alltoall(world, received, sent); err != nil {
		return nil, err
	}
	total := 0
	for _, count := range received {
		total += count
	}
	dst := make([]update, total)
	return dst, mpi.Alltoallv(world, dst, mpi.Blocks{Counts: received}, src, mpi.Blocks{Counts: sent})
}
