package mpi

import (
	"os"
	"slices"

	"github.com/verbena-mpi/verbena/mpi/internal/segment"
)

// hostMemory is the memory that a window's ranks on one host have together. The first of them allocates it.
type hostMemory struct {
	memory []byte
	parts  map[int][]byte // by rank; nil if the rank has to allocate its own
}

// open is collective. Only a shared window needs it to succeed, and only then do the ranks learn of each other's failures.
func (m *hostMemory) open(c *Comm, w *window, offers []windowOffer) error {
	if c.Size() == 1 && w.flavor == AllocatedWin || !slices.ContainsFunc(offers, func(o windowOffer) bool { return o.Sharing }) {
		return nil
	}
	fellows := w.fellows(offers)
	starts, total := w.arrange(fellows)
	var name segment.Name
	var failure error
	if len(fellows) > 0 && fellows[0] == c.Rank() {
		var hide func()
		if m.memory, name, hide, failure = segment.Create(total); failure == nil {
			defer hide()
		}
	}
	names, failed := make([]segment.Name, c.Size()), make([]bool, c.Size())
	err := Allgather(c, names, []segment.Name{name})
	// Without a name the first has failed, and an error in opening would hide why.
	if err == nil && len(fellows) > 0 && fellows[0] != c.Rank() && names[fellows[0]] != (segment.Name{}) {
		m.memory, failure = segment.Open(names[fellows[0]], total)
	}
	if err == nil {
		err = Allgather(c, failed, []bool{failure != nil})
	}
	culprit := slices.IndexFunc(fellows, func(rank int) bool { return failed[rank] })
	if err == nil && culprit >= 0 && w.flavor == SharedWin {
		err = c.spread(failure, culprit)
	}
	if err != nil || culprit >= 0 || len(fellows) == 0 {
		segment.Unmap(m.memory)
		m.memory = nil
		return err
	}
	m.parts = map[int][]byte{}
	for i, rank := range fellows {
		m.parts[rank] = m.memory[starts[i] : starts[i]+w.sizes[rank] : starts[len(fellows)]]
	}
	return nil
}

// firstFailure is collective, and returns the failure of the lowest rank that has one.
func firstFailure(c *Comm, failure error) error {
	culprit := []int{c.Size()}
	if failure != nil {
		culprit[0] = c.Rank()
	}
	if err := Allreduce(c, culprit, culprit, Min); err != nil || culprit[0] == c.Size() {
		return err
	}
	return c.spread(failure, culprit[0])
}

// fellows lists the ranks that are to share memory with this one, itself included, or none.
func (w *window) fellows(offers []windowOffer) (ranks []int) {
	self, hosts := w.comm.Rank(), w.comm.group.Setting().Hosts
	for rank, o := range offers {
		if w.flavor == SharedWin || o.Sharing && offers[self].Sharing && hosts != nil && hosts[rank] == hosts[self] {
			ranks = append(ranks, rank)
		}
	}
	if len(ranks) == 1 && w.flavor != SharedWin {
		return nil
	}
	return ranks
}

// arrange returns where each fellow's part starts, and then where the last ends; and the length to allocate. Unless the parts
// must lie end to end, each has pages of its own.
func (w *window) arrange(fellows []int) (starts []int, total int) {
	unit := os.Getpagesize()
	if w.flavor == SharedWin {
		unit = 1
	}
	for _, rank := range fellows {
		starts, total = append(starts, total), total+(w.sizes[rank]+unit-1)/unit*unit
	}
	return append(starts, total), max(total, 1)
}
