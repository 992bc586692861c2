package main

import (
	"github.com/verbena-mpi/verbena/mpi"
)

const (
	tagUpdates = iota
	tagFinished
)

// direct is the algorithm of hpcc, the reference code. A rank applies its own updates at once, and puts each other one into a
// bucket for its owner. When the buckets hold the limit, the fullest is sent, as soon as the send before it has ended. The rank
// looks for messages before every step, and at the end tells every other that it has finished.
func direct(world *mpi.Comm, t *table, progress func(int)) (held int, err error) {
	in := receiver{world: world, table: t, buffer: make([]update, limit), senders: world.Size() - 1}
	out := sender{world: world, buckets: make([][]update, world.Size())}
	in.post()

	for u, generated := t.seed(), 0; generated < t.updates() || out.pending > 0; {
		if err := in.poll(); err != nil {
			return 0, err
		}
		if out.pending == limit || generated == t.updates() {
			if err := out.sendFullest(); err != nil {
				return 0, err
			}
			continue
		}
		u = u.next()
		if owner := t.owner(u); owner == world.Rank() {
			t.apply(u)
		} else {
			out.buckets[owner] = append(out.buckets[owner], u)
			out.pending++
			held = max(held, out.pending)
		}
		if generated++; generated%limit == 0 {
			progress(generated)
		}
	}

	sends := []mpi.Request{out.request}
	for rank := range world.Size() {
		if rank != world.Rank() {
			sends = append(sends, mpi.Isend(world, []update(nil), rank, tagFinished))
		}
	}
	if err := in.finish(); err != nil {
		return 0, err
	}
	return held, mpi.WaitAll(sends...)
}

type sender struct {
	world   *mpi.Comm
	buckets [][]update // by owner
	pending int        // in all of them
	buffer  []update   // of the request
	request mpi.Request
}

// sendFullest does nothing while the last send is unfinished.
func (s *sender) sendFullest() error {
	if _, done, err := s.request.Test(); !done || err != nil {
		return err
	}
	fullest := 0
	for rank, bucket := range s.buckets {
		if len(bucket) > len(s.buckets[fullest]) {
			fullest = rank
		}
	}
	s.buffer, s.buckets[fullest] = s.buckets[fullest], s.buffer[:0]
	s.pending -= len(s.buffer)
	s.request = mpi.Isend(s.world, s.buffer, fullest, tagUpdates)
	return nil
}

// A receiver keeps a receive posted until all senders have finished.
type receiver struct {
	world   *mpi.Comm
	table   *table
	senders int
	buffer  []update
	request mpi.Request
}

func (r *receiver) post() {
	if r.senders > 0 {
		r.request = mpi.Irecv(r.world, r.buffer, mpi.AnySource, mpi.AnyTag)
	}
}

func (r *receiver) take(status mpi.Status) {
	r.table.apply(r.buffer[:status.Count]...)
	if status.Tag == tagFinished {
		r.senders--
	}
	r.post()
}

// poll takes the messages that have come.
func (r *receiver) poll() error {
	for r.senders > 0 {
		status, done, err := r.request.Test()
		if !done || err != nil {
			return err
		}
		r.take(status)
	}
	return nil
}

// finish waits for the rest.
func (r *receiver) finish() error {
	for r.senders > 0 {
		status, err := r.request.Wait()
		if err != nil {
			return err
		}
		r.take(status)
	}
	return nil
}
