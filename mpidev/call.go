package mpidev

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/verbena-mpi/verbena/verbs"
)

const (
	// MaxArgs bounds the bytes of an invocation's arguments, and those of its reply.
	MaxArgs = 16 << 20
	// maxCalls may be waiting for one peer.
	maxCalls = 256
)

// calling is what a peer has once it has made or served a call.
type calling struct {
	awaited map[uint64]replier
	bytes   int // in the arguments of those
	room    verbs.Cond

	served      map[uint64]*Invocation
	servedBytes int
	fragments   [][]byte
}

// withinLimits reports whether another call may join those under way. That bounds what a client can make a server hold.
// The size of the new call does not count, or small ones could keep a large one out for ever.
func withinLimits(calls, bytes int) bool { return calls < maxCalls && bytes <= MaxArgs }

// A replier takes the reply to a call, and must not keep the data.
type replier interface {
	replied(data []byte, err error)
}

func (p *peer) calls() *calling {
	if p.calling == nil {
		p.calling = &calling{awaited: map[uint64]replier{}, served: map[uint64]*Invocation{}}
	}
	return p.calling
}

func (p *peer) owesReply() bool { return p.calling != nil && len(p.calling.awaited) > 0 }

func checkArgs(n int) error {
	if n > MaxArgs {
		return fmt.Errorf("%d bytes are more than the %d that a handler can take or give", n, MaxArgs)
	}
	return nil
}

// reach returns a peer that the program has named, or why it cannot be used.
func (d *Device) reach(number int) (*peer, error) {
	if d.closing.begun {
		return nil, ErrClosed
	}
	if number < 0 {
		return nil, fmt.Errorf("%w: there is no peer %d", ErrInvalid, number)
	}
	p := d.peer(number)
	return p, p.refusal()
}

// expectReply returns the id of a new call.
func (p *peer) expectReply(r replier) uint64 {
	p.d.serial++
	p.calls().awaited[p.d.serial] = r
	return p.d.serial
}

// stream adds a record to the open bundle, after as many fragments as its data needs.
func (p *peer) stream(k kind, data []byte, w ...uint64) {
	for ; len(data) > maxPayload; data = data[maxPayload:] {
		copy(p.record(fragment, maxPayload), data)
	}
	copy(p.record(k, len(data), w...), data)
}

func (p *peer) onFragment(data []byte) bool {
	c := p.calls()
	if len(data) != maxPayload || len(c.fragments) >= MaxArgs/maxPayload {
		return false
	}
	c.fragments = append(c.fragments, append(p.d.buffers.get(len(data)), data...))
	return true
}

// assemble returns all of a record's data.
func (p *peer) assemble(last []byte) []byte {
	c := p.calls()
	if c.fragments != nil {
		last = bytes.Join(append(c.fragments, last), nil)
		p.dropFragments()
	}
	return last
}

func (p *peer) dropFragments() {
	for _, f := range p.calling.fragments {
		p.d.buffers.put(f)
	}
	p.calling.fragments = nil
}

func (p *peer) onReply(id, failure uint64, data []byte) bool {
	r := p.calling.awaited[id]
	if r == nil {
		return false
	}
	delete(p.calling.awaited, id)
	p.calling.room.Signal()
	if err := p.failureOf(failure, data); err != nil {
		r.replied(nil, err)
	} else {
		r.replied(data, nil)
	}
	return true
}

func (p *peer) failCalls() {
	c, err := p.calls(), p.err
	if p.d.closing.begun {
		err = ErrClosed
	}
	for _, id := range slices.Sorted(maps.Keys(c.awaited)) {
		r := c.awaited[id]
		delete(c.awaited, id)
		r.replied(nil, err)
	}
	for _, i := range c.served {
		i.cancel(p.err)
	}
	p.dropFragments()
	c.room.Signal()
}

// A caller is a goroutine in [Device.Call].
type caller struct {
	p             *peer
	cost          int
	reply         []byte
	err           error
	ended, gaveUp bool
	cond          verbs.Cond
}

// Call has a peer's service handle the arguments, and appends its reply to dst. If ctx ends first, so does the context of
// the handler, which may have run all the same.
func (d *Device) Call(ctx context.Context, peer int, service uint32, method uint64, args, dst []byte) ([]byte, error) {
	if err := checkArgs(len(args)); err != nil {
		return dst, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	defer d.enter().leave()
	p, err := d.admitCall(ctx, peer)
	if err != nil {
		return dst, err
	}
	k := d.callers.get()
	k.p, k.cost, k.reply, k.ended, k.gaveUp = p, len(args), dst, false, false
	id := p.expectReply(k)
	p.calling.bytes += k.cost
	p.stream(invoke, args, serviceID|uint64(service), method, id)
	if err := d.await(ctx, &k.cond, func() bool { return k.ended }); !k.ended {
		k.gaveUp, k.reply = true, nil
		p.control(withdraw, id)
		return dst, err
	}
	dst, err = k.reply, k.err
	k.free()
	return dst, err
}

func (d *Device) admitCall(ctx context.Context, peer int) (*peer, error) {
	p, err := d.reach(peer)
	if err != nil {
		return nil, err
	}
	c := p.calls()
	if hasRoom := func() bool { return p.err != nil || withinLimits(len(c.awaited), c.bytes) }; !hasRoom() {
		if err := d.await(ctx, &c.room, hasRoom); err != nil {
			return nil, err
		}
		if d.closing.begun {
			return nil, ErrClosed
		}
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return p, p.refusal()
}

func (k *caller) replied(data []byte, err error) {
	if k.p.calling.bytes -= k.cost; k.gaveUp {
		k.free()
		return
	}
	k.reply, k.err, k.ended = append(k.reply, data...), err, true
	k.cond.Signal()
}

func (k *caller) free() {
	d := k.p.d
	k.p, k.reply, k.err = nil, nil, nil
	d.callers.put(k)
}
