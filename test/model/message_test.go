package model

import (
	"errors"
	"slices"

	"github.com/verbena-mpi/verbena/mpi"
)

// An address is a message's envelope or a receive's pattern.
type address struct{ source, tag int }

// meets reports whether one message could fit both.
func (a address) meets(b address) bool {
	return (a.source == b.source || a.source == mpi.AnySource || b.source == mpi.AnySource) &&
		(a.tag == b.tag || a.tag == mpi.AnyTag || b.tag == mpi.AnyTag)
}

// A letter is a message that is planned.
type letter struct {
	address
	dest int
	data []byte
	call string
	// round is how many letters before it block their senders. A receiver can count only on those of the earliest round.
	round int
}

var (
	blockingSends = []string{"Send", "Send", "Ssend", "View.Send"}
	otherSends    = []string{"Isend", "Isend", "Isend", "Issend", "Bsend", "SendInit", "View.Isend", "Free", "cancelled send"}
	startedRecvs  = []string{"Irecv", "Irecv", "Irecv", "RecvInit", "View.Irecv", "cancelled receive"}
	blockingRecvs = []string{"Recv", "View.Recv", "Probe", "Iprobe", "Mprobe", "Improbe"}
)

// drawMessages has each rank send its letters in order, while it receives in any order.
func (r *run) drawMessages(size int) scene {
	letters := make([]letter, 1+r.IntN(pick(r.dice, 6, 20, 60)))
	tags, blocking, busy := pick(r.dice, 1, 3, 12), pick(r.dice, 1, 8, 1000), pick(r.dice, min(size, 2), size)
	round := 0
	for i := range letters {
		l := letter{address{r.IntN(size), r.IntN(tags)}, r.IntN(busy), sample[byte](r.dice, r.length()), pick(r.dice, otherSends...), round}
		if r.oneIn(2) {
			l.source = busy - 1 // so that even a large job has a pair with a queue between them
		}
		if r.oneIn(blocking) {
			l.call, round = pick(r.dice, blockingSends...), round+1
		}
		letters[i] = l
	}
	// A receive from any source rightly goes on waiting for a rank that has left.
	anySource := !r.deserted && !r.oneIn(4)
	return func(s *seat) bool {
		in := &inbox{seat: s, anySource: anySource}
		in.due = slices.DeleteFunc(slices.Clone(letters), func(l letter) bool { return l.dest != s.c.Rank() })
		return s.together(func() bool { return s.sendAll(letters) }, in.receiveAll)
	}
}

// A parcel is the memory of a message, which is a slice or every other run of one.
type parcel struct {
	buf  []byte
	view mpi.View[byte]
	run  int // the bytes in one, or zero for a slice
}

func (s *seat) newParcel(n int, strided bool) parcel {
	if !strided {
		return parcel{buf: blank[byte](s.memory, n)}
	}
	p := parcel{buf: blank[byte](s.memory, 2*n), run: 1}
	for _, run := range []int{2, 3, 8, 50, 1000} {
		if n%run == 0 {
			p.run = run
		}
	}
	if p.run < 8 && n > 4*kib {
		p.run = n
	}
	p.view = mpi.Strided(p.buf, n/p.run, p.run, 2*p.run)
	return p
}

// pieces yields the parts of the parcel that hold data, each with its part of that.
func (p parcel) pieces(data []byte, yield func(piece, part []byte)) {
	if p.run == 0 {
		yield(p.buf[:len(data)], data)
		return
	}
	for i := 0; i < len(data); i += p.run {
		part := data[i:min(i+p.run, len(data))]
		yield(p.buf[2*i:][:len(part)], part)
	}
}

func (s *seat) sendAll(letters []letter) bool {
	var ends []func() bool
	ok := true
	for _, l := range letters {
		if l.source != s.c.Rank() || !ok {
			continue
		}
		s.dawdle()
		p := s.newParcel(len(l.data), l.call == "View.Send" || l.call == "View.Isend")
		p.pieces(l.data, func(piece, part []byte) { copy(piece, part) })
		request, err := s.send(l, p)
		end := func() bool {
			if request != (mpi.Request{}) {
				err = s.waitErr(request)
			}
			reclaim(p.buf)
			return s.okOrRevoke(l.call, err)
		}
		if _, done, _ := request.Peek(); done {
			ok = end()
		} else {
			ends = append(ends, end)
		}
	}
	for _, end := range ends {
		ok = end() && ok
	}
	return ok
}

// send returns the zero request if the buffer is free again.
func (s *seat) send(l letter, p parcel) (request mpi.Request, err error) {
	switch l.call {
	case "Send":
		err = mpi.Send(s.c, p.buf, l.dest, l.tag)
	case "Ssend":
		err = mpi.Ssend(s.c, p.buf, l.dest, l.tag)
	case "Bsend":
		err = mpi.Bsend(s.c, p.buf, l.dest, l.tag)
	case "View.Send":
		err = p.view.Send(s.c, l.dest, l.tag)
	case "View.Isend":
		request = p.view.Isend(s.c, l.dest, l.tag)
	case "Isend":
		request = mpi.Isend(s.c, p.buf, l.dest, l.tag)
	case "Issend":
		request = mpi.Issend(s.c, p.buf, l.dest, l.tag)
	case "Free":
		err = mpi.Isend(s.c, l.data, l.dest, l.tag).Free()
	case "SendInit":
		var m *mpi.PersistentMessage
		if m, err = mpi.SendInit(s.c, p.buf, l.dest, l.tag); err == nil {
			request = m.Start()
		}
	default:
		// One that is taken back goes again, so it must arrive exactly once either way.
		attempt := pick(s.dice, mpi.Isend[byte], mpi.Issend[byte])(s.c, p.buf, l.dest, l.tag)
		s.cancel(attempt)
		if err = s.waitErr(attempt); errors.Is(err, mpi.ErrCancelled) {
			s.seen["ErrCancelled send"]++
			return mpi.Isend(s.c, p.buf, l.dest, l.tag), nil
		}
	}
	return request, err
}

func (s *seat) cancel(r mpi.Request) {
	s.dawdle()
	err := r.Cancel()
	s.must(err == nil, "Cancel: %v", err)
}

// An inbox is the letters that a rank has yet to receive, in the order of their sending.
type inbox struct {
	*seat
	due       []letter
	anySource bool
}

type receive struct {
	pattern address
	call    string
	room    int
	parcel
	request mpi.Request
	probed  *mpi.Envelope
	status  mpi.Status
	err     error
}

func (in *inbox) receiveAll() bool {
	for ok := true; len(in.due) > 0; {
		batch := in.choose()
		for _, r := range batch {
			in.dawdle()
			in.start(r)
		}
		for _, r := range batch {
			if r.call == "cancelled receive" {
				in.cancel(r.request)
			}
		}
		if last := batch[len(batch)-1]; last.request == (mpi.Request{}) && isFailure(last.err) {
			in.okOrRevoke(last.call, last.err)
		}
		// Once a receive has failed, the model cannot tell which letter it took.
		for _, r := range batch {
			if r.request != (mpi.Request{}) {
				r.status, r.err = in.wait(r.request)
			}
			ok = in.judge(r, ok)
		}
		if !ok {
			return false
		}
	}
	v, found, err := in.c.Iprobe(mpi.AnySource, mpi.AnyTag)
	in.must(!found || in.wary && len(in.rifts) > 0, "a message is left over: %+v", v)
	return in.okOrRevoke("last Iprobe", err)
}

func isFailure(err error) bool {
	return err != nil && !errors.Is(err, mpi.ErrTruncate) && !errors.Is(err, mpi.ErrCancelled)
}

// choose returns receives that will all be satisfied, whichever letters the earlier ones take. Only the last may block.
func (in *inbox) choose() (batch []*receive) {
	sure := in.due
	if i := slices.IndexFunc(sure, func(l letter) bool { return l.round > sure[0].round }); i >= 0 {
		sure = sure[:i]
	}
	for range pick(in.dice, 1, 4, 24) {
		r := &receive{pattern: pick(in.dice, sure...).address, call: pick(in.dice, startedRecvs...)}
		if in.anySource && in.oneIn(4) {
			r.pattern.source = mpi.AnySource
		}
		if in.oneIn(4) {
			r.pattern.tag = mpi.AnyTag
		}
		spare := 0
		for i, l := range in.due {
			if r.pattern.meets(l.address) {
				if r.room = max(r.room, len(l.data)); i < len(sure) {
					spare++
				}
			}
		}
		for _, rival := range batch {
			if r.pattern.meets(rival.pattern) {
				spare--
			}
		}
		if r.room += pick(in.dice, 0, 0, 0, 0, 0, 1, 100, -r.room/2); spare > 0 {
			batch = append(batch, r)
		}
	}
	if in.oneIn(2) {
		batch[len(batch)-1].call = pick(in.dice, blockingRecvs...)
	}
	return batch
}

func (in *inbox) start(r *receive) {
	c, source, tag := in.c, r.pattern.source, r.pattern.tag
	r.parcel = in.newParcel(r.room, r.call == "View.Recv" || r.call == "View.Irecv")
	switch r.call {
	case "Recv":
		r.status, r.err = mpi.Recv(c, r.buf, source, tag)
	case "View.Recv":
		r.status, r.err = r.view.Recv(c, source, tag)
	case "View.Irecv":
		r.request = r.view.Irecv(c, source, tag)
	case "RecvInit":
		var m *mpi.PersistentMessage
		if m, r.err = mpi.RecvInit(c, r.buf, source, tag); r.err == nil {
			r.request = m.Start()
		}
	case "Probe", "Iprobe":
		var v mpi.Envelope
		if r.call == "Probe" {
			v, r.err = c.Probe(source, tag)
		} else {
			in.poll(func() (found bool) {
				v, found, r.err = c.Iprobe(source, tag)
				return found || r.err != nil
			})
		}
		if r.probed = &v; r.err == nil {
			r.status, r.err = mpi.Recv(c, r.buf, v.Source, v.Tag)
		}
	case "Mprobe", "Improbe":
		var m *mpi.Message
		if r.call == "Mprobe" {
			m, r.err = c.Mprobe(source, tag)
		} else {
			in.poll(func() bool {
				m, r.err = c.Improbe(source, tag)
				return m != nil || r.err != nil
			})
		}
		if in.dawdle(); r.err == nil {
			r.probed = &m.Envelope
			r.status, r.err = mpi.Mrecv(m, r.buf)
		}
	default:
		r.request = mpi.Irecv(c, r.buf, source, tag)
	}
}

// judge is MPI's rule of order: in the order of posting, each receive gets its source's oldest message that matches.
func (in *inbox) judge(r *receive, inStep bool) bool {
	if r.call == "cancelled receive" && errors.Is(r.err, mpi.ErrCancelled) {
		in.seen["ErrCancelled receive"]++
		return inStep
	}
	truncated := errors.Is(r.err, mpi.ErrTruncate)
	if truncated {
		in.seen["ErrTruncate"]++
	} else if !in.okOrRevoke(r.call, r.err) {
		reclaim(r.buf)
		return false
	}
	got := address{r.status.Source, r.status.Tag}
	fits := func(l letter) bool {
		data := l.data[:min(len(l.data), r.room)]
		equal := l.address == got && r.status.Count == len(data) && truncated == (len(l.data) > r.room) &&
			(r.probed == nil || r.probed.Bytes == len(l.data) && got == address{r.probed.Source, r.probed.Tag})
		r.pieces(data, func(piece, part []byte) { equal = equal && same(piece, part) })
		return equal
	}
	// A revocation drops messages, while others that were on their way still arrive.
	strict := inStep && !in.team.revoked
	i := slices.IndexFunc(in.due, func(l letter) bool {
		return l.source == got.source && r.pattern.meets(l.address) && (strict || fits(l))
	})
	in.must(i >= 0, "%s of %+v got %+v, which is not due", r.call, r.pattern, r.status)
	l := in.due[i]
	in.must(fits(l), "%s of %+v with room for %d got %+v (%v), and not the %d bytes of %s %+v",
		r.call, r.pattern, r.room, r.status, r.err, len(l.data), l.call, l.address)
	r.pieces(l.data[:r.status.Count], func(piece, _ []byte) { reclaim(piece) })
	in.due = slices.Delete(in.due, i, i+1)
	in.seen.note("AnySource", r.pattern.source == mpi.AnySource)
	in.seen.note("AnyTag", r.pattern.tag == mpi.AnyTag)
	in.seen.note("empty message", len(l.data) == 0)
	in.seen.note("rendezvous", len(l.data) > 256*kib)
	in.seen.note("several chunks", len(l.data) > mib)
	return inStep
}
