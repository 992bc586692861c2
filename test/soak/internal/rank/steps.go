package main

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/verbena-mpi/verbena/mpi"
)

// messages sends every rank a burst under one tag, so that they must arrive in order. In every other round they arrive
// before their receives.
func (p *player) messages(c *mpi.Comm) error {
	burst := []payload{p.draw(maxLog2), p.draw(maxLog2 - 2)}
	for range 30 {
		burst = append(burst, p.draw(8))
	}
	p.plan.Shuffle(len(burst), func(i, j int) { burst[i], burst[j] = burst[j], burst[i] })

	var requests []mpi.Request
	var got [][]uint64
	send := func() {
		for to := range c.Size() {
			for _, l := range burst {
				requests = append(requests, mpi.Isend(c, l.between(c.Rank(), to), to, 0))
			}
		}
	}
	receive := func() {
		for from := range c.Size() {
			for _, l := range burst {
				got = append(got, make([]uint64, l.words))
				requests = append(requests, mpi.Irecv(c, got[len(got)-1], from, 0))
			}
		}
	}
	first, second := send, receive
	if p.round%2 == 1 {
		first, second = receive, send
	}
	first()
	err := c.Barrier()
	second()
	runtime.GC() // while only the library holds what is being sent
	if err := errors.Join(err, mpi.WaitAll(requests...)); err != nil {
		return err
	}
	for i, words := range got {
		if err := p.check("a message", words, burst[i%len(burst)].between(i/len(burst), c.Rank())); err != nil {
			return err
		}
	}
	return nil
}

// collectives runs four at once.
func (p *player) collectives(c *mpi.Comm) error {
	me, ranks, root := c.Rank(), c.Size(), p.round%c.Size()
	spread, reduced, gathered, dealt := p.draw(maxLog2), p.draw(maxLog2-1), p.draw(maxLog2-3), p.draw(maxLog2-3)
	bcast, allreduce := spread.between(me, 0), reduced.between(me, 0)
	allgather, alltoall := make([]uint64, ranks*gathered.words), make([]uint64, ranks*dealt.words)
	var blocks []uint64
	for to := range ranks {
		blocks = append(blocks, dealt.between(me, to)...)
	}
	if err := mpi.WaitAll(
		mpi.Ibcast(c, bcast, root),
		mpi.Iallreduce(c, allreduce, allreduce, mpi.Sum),
		mpi.Iallgather(c, allgather, gathered.between(me, 0)),
		mpi.Ialltoall(c, alltoall, blocks),
	); err != nil {
		return err
	}
	return errors.Join(
		p.check("a broadcast", bcast, spread.between(root, 0)),
		p.check("an allreduce", allreduce, reduced.sum(ranks, 0)),
		p.check("an allgather", allgather, gathered.joined(ranks, 0)),
		p.check("an alltoall", alltoall, dealt.joined(ranks, me)),
	)
}

// window makes one. Each rank puts to the next and adds to all between fences, and then reads its put back under a lock.
func (p *player) window(c *mpi.Comm) error {
	me, ranks := c.Rank(), c.Size()
	next, previous := (me+1)%ranks, (me+ranks-1)%ranks
	put, added := p.draw(maxLog2-1), p.draw(maxLog2-4)
	open := mpi.AllocateWin[uint64]
	if p.round%2 == 1 {
		open = func(c *mpi.Comm, n int) (*mpi.Win[uint64], error) { return mpi.CreateWin(c, make([]uint64, n)) }
	}
	w, err := open(c, put.words+added.words)
	if err != nil {
		return err
	}
	err = errors.Join(w.Fence(), w.Put(put.between(me, next), next, 0))
	for to := range ranks {
		err = errors.Join(err, w.Accumulate(added.between(me, to), to, put.words, mpi.Sum))
	}
	got := make([]uint64, put.words)
	if err := errors.Join(err, w.Fence(), w.Lock(next, mpi.Shared), w.Get(got, next, 0), w.Unlock(next)); err != nil {
		return err
	}
	err = errors.Join(
		p.check("a put", w.Local()[:put.words], put.between(previous, me)),
		p.check("an accumulate", w.Local()[put.words:], added.sum(ranks, me)),
		p.check("a get", got, put.between(me, next)),
	)
	if p.round%4 < 2 {
		return errors.Join(err, w.Free())
	}
	return errors.Join(err, w.Close())
}

// ticket counts the rounds at every rank, which shows an atomic access that was lost or done twice.
func (p *player) ticket(*mpi.Comm) error {
	for at := range p.world.Size() {
		w, before := p.tickets, 0
		if err := errors.Join(w.Lock(at, mpi.Exclusive), w.FetchAndOp(&before, 1, at, p.world.Rank(), mpi.Sum), w.Unlock(at)); err != nil {
			return err
		}
		if before != p.round {
			return fmt.Errorf("rank %d has counted %d rounds", at, before)
		}
	}
	return nil
}
