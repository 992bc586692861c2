package mpidev

import "github.com/verbena-mpi/verbena/verbs"

// An inbox feeds the shared receive queue. A buffer is posted only when a message starts to arrive, and the last one
// freed goes first, so most traffic passes through one that stays in cache.
type inbox struct {
	srq     verbs.SRQ
	size    int // of a buffer
	buffers [][]byte
	free    []uint64
}

func (in *inbox) supply() (id uint64, buf []byte) {
	if len(in.free) == 0 {
		in.free = append(in.free, uint64(len(in.buffers)))
		in.buffers = append(in.buffers, make([]byte, in.size))
	}
	id = in.free[len(in.free)-1]
	in.free = in.free[:len(in.free)-1]
	return id, in.buffers[id]
}

func (in *inbox) recycle(id uint64) { in.free = append(in.free, id) }
