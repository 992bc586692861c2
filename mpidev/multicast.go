package mpidev

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"time"

	"github.com/verbena-mpi/verbena/internal/fifo"
	"github.com/verbena-mpi/verbena/offload"
	"github.com/verbena-mpi/verbena/verbs"
)

// Multicast is only a head start. A MULTICAST task sends its data to the job's group in fragments, which fill whichever
// receive is posted for them. The ordinary send to that receive follows in any case, and moves only what is missing.

const (
	// A fragment begins with a label, which is a hash of its call and tag, and with its offset.
	fragmentHeader = 8 + 8
	maxFragment    = 16 << 10
	// maxEagerCopy is the most that a shared send carries before it knows whether that is needed.
	maxEagerCopy = 8 << 10
	// A send's announcement may overtake the last fragments. It is answered when its call has got none for this long.
	fragmentGrace = 150 * time.Microsecond
)

// A group is the device's end of a multicast group. Its zero value is in none.
type group struct {
	d       *Device
	qp      verbs.QP
	to      verbs.AH
	payload int // of a fragment
	skip    int // the bytes that the NIC puts before one
	inbox   inbox
	casts   fifo.Queue[cast]
	headers freeList[[]byte]
	data    [1][]byte // the gather list being posted

	expected  map[uint64]*op // by label
	last      *op            // that got a fragment, if it is still expected
	announced []*op          // whose senders are waiting to hear what is missing
	spare     freeList[filling]
	timer     verbs.Timer
	fragments uint64 // that have arrived
}

// A cast is a MULTICAST task whose fragments have not all left.
type cast struct {
	transfer *offload.Transfer
	headers  *[]byte
}

// A filling is what multicast has brought a receive: all before head, and the latest run of fragments after a gap.
type filling struct {
	label          uint64
	head, from, to int
	sendID         uint64 // of the announcement, if that has come
	quietAt        uint32 // the call's count of fragments when the timer was set
}

// JoinGroup lets collectives use a multicast group. All peers must give the same one, and a key that others cannot guess.
func (d *Device) JoinGroup(address netip.AddrPort, key verbs.QKey) (err error) {
	limits := d.nic.Limits()
	if !limits.Features.Has(verbs.HasUD | verbs.HasMulticast) {
		return errors.New("mpi: the wire has no multicast")
	}
	g, room := &d.group, int(min(limits.MaxDatagram, maxFragment))
	config := verbs.QPConfig{Type: verbs.UD, MaxSend: math.MaxInt32}
	if config.SendCQ, err = d.nic.CreateCQ(verbs.CQConfig{Handler: g.onCompletion}); err != nil {
		return err
	}
	config.RecvCQ = config.SendCQ
	d.freeLater(config.SendCQ)
	if config.SRQ, err = d.pd.CreateSRQ(verbs.SRQConfig{Supply: g.inbox.supply}); err != nil {
		return err
	}
	d.freeLater(config.SRQ)
	qp, err := d.pd.CreateQP(config)
	if err != nil {
		return err
	}
	d.enter()
	g.leave()
	*g = group{d: d, qp: qp, to: verbs.AH{Addr: address, QKey: key}, payload: room - fragmentHeader, skip: limits.DatagramHeader}
	g.inbox.size, g.expected, g.timer = g.skip+room, map[uint64]*op{}, d.e.NewTimer(verbs.JobFunc(g.repairIfQuiet))
	d.leave()
	for _, state := range [...]verbs.State{verbs.Init, verbs.RTR, verbs.RTS} {
		err = errors.Join(err, qp.Modify(verbs.QPAttr{State: state, QKey: key}))
	}
	if err = errors.Join(err, qp.AttachMulticast(address)); err != nil {
		d.LeaveGroup()
		return fmt.Errorf("mpi: cannot join the multicast group %v: %w", address, err)
	}
	return nil
}

// LeaveGroup undoes JoinGroup, if that was done.
func (d *Device) LeaveGroup() {
	defer d.enter().leave()
	d.group.leave()
}

// Fragments is how many have arrived by multicast, the device's own included.
func (d *Device) Fragments() uint64 {
	defer d.enter().leave()
	return d.group.fragments
}

// label also hashes the stamp and the length, so that ranks which disagree take nothing from each other.
func (k *collective) label(t *offload.Transfer) (h uint64) {
	s := &k.stamp
	for _, word := range [...]uint64{
		k.Key.Context, k.Key.Lane, uint64(k.Key.Tag)<<32 | uint64(t.Tag), uint64(len(t.Buf)), uint64(s.Bytes),
		uint64(s.Kind)<<32 | uint64(s.Root), uint64(s.Algorithm)<<32 | uint64(s.Digest), uint64(s.Signature),
	} {
		h = (h ^ word + 1) * 0x9e3779b97f4a7c15
		h ^= h >> 32
	}
	return h
}

func (k *collective) multicast(t *offload.Transfer) {
	d, g := k.d, &k.d.group
	if g.qp == nil {
		t.Done(nil)
		return
	}
	n, label := max((len(t.Buf)+g.payload-1)/g.payload, 1), k.label(t)
	c := g.casts.Add()
	c.transfer, c.headers = t, g.headers.get()
	*c.headers = slices.Grow((*c.headers)[:0], n*fragmentHeader)
	headers := *c.headers
	for i := range n {
		offset := i * g.payload
		headers = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(headers, label), uint64(offset))
		g.data[0] = t.Buf[offset:min(offset+g.payload, len(t.Buf))]
		d.wr = verbs.SendWR{Buf: headers[i*fragmentHeader:], SGL: g.data[:], To: &g.to, Flags: verbs.Unsignalled}
		if i == n-1 {
			d.wr.Flags = 0
		}
		if err := d.e.PostSend(g.qp, &d.wr); err != nil {
			g.leave()
			break
		}
	}
	d.wr, g.data[0] = verbs.SendWR{}, nil
}

// leave ends the casts too, as the NIC has let go of their memory.
func (g *group) leave() {
	if g.qp != nil {
		g.d.e.DestroyQP(g.qp)
		g.qp = nil
	}
	for g.casts.Len() > 0 {
		g.endCast()
	}
}

func (g *group) endCast() {
	c := g.casts.Pop()
	g.headers.put(c.headers)
	c.transfer.Done(nil)
}

func (g *group) onCompletion(_ verbs.Engine, c *verbs.Completion) {
	switch {
	case c.Opcode == verbs.Recv:
		if c.Status == verbs.Success && c.Len >= g.skip+fragmentHeader {
			g.onFragment(g.inbox.buffers[c.ID][g.skip:c.Len])
		}
		g.inbox.recycle(c.ID)
	case c.Status != verbs.Success:
		g.leave()
	case g.casts.Len() > 0:
		g.endCast()
	}
}

// expect lets fragments fill a receive that is posted.
func (g *group) expect(o *op) {
	if g.qp != nil {
		o.filling = g.spare.get()
		*o.filling = filling{label: o.collective.label(o.transfer)}
		g.expected[o.filling.label] = o
	}
}

// forget keeps fragments from a receive's buffer.
func (g *group) forget(o *op) {
	if o.filling == nil {
		return
	}
	if delete(g.expected, o.filling.label); g.last == o {
		g.last = nil
	}
	if o.filling.sendID != 0 {
		g.announced = slices.DeleteFunc(g.announced, func(other *op) bool { return other == o })
	}
	g.spare.put(o.filling)
	o.filling = nil
}

func (g *group) onFragment(fragment []byte) {
	g.fragments++
	label, offset, data := binary.BigEndian.Uint64(fragment), binary.BigEndian.Uint64(fragment[8:]), fragment[fragmentHeader:]
	o := g.last
	if o == nil || o.filling.label != label {
		o = g.expected[label]
	}
	if o == nil || len(data) > len(o.buf) || offset > uint64(len(o.buf)-len(data)) {
		return
	}
	g.last = o
	o.collective.filled++
	copy(o.buf[offset:], data)
	if o.filling.add(int(offset), len(data)); o.filling.head < len(o.buf) {
		return
	}
	if id := o.filling.sendID; id != 0 {
		o.peer.decline(id)
	} else {
		g.d.collectives.posted.Remove(&o.Entry)
		o.collective.served = append(o.collective.served, o.Key.Step)
	}
	o.finish(nil)
}

func (f *filling) add(offset, n int) {
	switch {
	case offset <= f.head:
		f.head = max(f.head, offset+n)
	case offset == f.to:
		f.to += n
	case offset > f.to:
		f.from, f.to = offset, offset+n
	}
	if f.from <= f.head {
		f.head = max(f.head, f.to)
	}
}

// postpone holds back the answer to an announcement, while fragments may still be on their way.
func (g *group) postpone(o *op, sendID uint64) {
	o.state, o.filling.sendID = filled, sendID
	o.filling.quietAt = o.collective.filled - 1 // a timer that is running has not watched it
	if g.announced = append(g.announced, o); len(g.announced) == 1 {
		g.watch()
	}
}

func (g *group) watch() {
	for _, o := range g.announced {
		o.filling.quietAt = o.collective.filled
	}
	g.timer.Reset(fragmentGrace)
}

// repairIfQuiet asks each sender for the part that has the gaps.
func (g *group) repairIfQuiet() {
	isQuiet := func(o *op) bool { return o.filling.quietAt == o.collective.filled }
	// A repair that fails ends other receives, so each search starts afresh.
	for i := slices.IndexFunc(g.announced, isQuiet); i >= 0; i = slices.IndexFunc(g.announced, isQuiet) {
		o := g.announced[i]
		f := *o.filling
		if g.forget(o); f.to == len(o.buf) {
			o.buf = o.buf[:f.from]
		}
		o.buf = o.buf[f.head:]
		o.peer.clearToSend(o, f.sendID, f.head)
	}
	if len(g.announced) > 0 {
		g.watch()
	}
}

// hasServed reports whether multicast has made a message needless.
func (k *collective) hasServed(v *envelope) bool {
	return v.key.Step&offload.Shared != 0 && slices.Contains(k.served, v.key.Step)
}

// unlessServed forgives a shared send whose receiver has left: multicast may have given it all that it needed.
func unlessServed(t *offload.Transfer, err error) error {
	if t.Op == offload.Send && t.Tag&offload.Shared != 0 && errors.Is(err, ErrLeft) {
		return nil
	}
	return err
}
