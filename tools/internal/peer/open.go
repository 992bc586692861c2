package peer

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"

	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/tools/internal/nic"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/verbs"
)

// fillEnds gives both ends the standard port, and this one the source of the route to the peer, unless they have others.
func fillEnds(local, peer *netip.AddrPort) (err error) {
	ip := local.Addr()
	if err := nic.CheckVersions(ip, peer.Addr()); err != nil {
		return err
	}
	if !ip.IsValid() {
		if ip, err = udp.Source(peer.Addr()); err != nil {
			return err
		}
	}
	*local = netip.AddrPortFrom(ip, cmp.Or(local.Port(), roce.Port))
	if peer.Addr().IsValid() {
		*peer = nic.Options{Port: peer.Port()}.At(peer.Addr())
	}
	return nil
}

// openDevice opens the device exactly where it was asked for: the peer has been told so by hand.
func (t *tester) openDevice() (err error) {
	if err := fillEnds(&t.Local, &t.Attr.Peer); err != nil {
		return err
	}
	onDrop := func(drop roce.Drop) { t.log.offer("dropped: " + drop.String()) }
	t.device, err = nic.Options{Port: t.Local.Port(), OnDrop: onDrop}.Open(t.Local.Addr())
	return err
}

// openQP makes the queue pair ready, with its memory and its receives. It calls fail if the queue pair fails later.
func (t *tester) openQP(fail func(error)) (err error) {
	onEvent := func(_ verbs.Engine, event verbs.Event) {
		t.log.offer(describeEvent(event))
		if event.Kind == verbs.Failed {
			fail(event.Err)
		}
	}
	config := verbs.QPConfig{Type: t.Type, Num: t.Num, MaxSend: t.Outstanding, MaxRecv: t.Receives, OnEvent: onEvent}
	if t.qp, err = nic.NewEndpoint(t.device, config); err != nil {
		return err
	}
	if err := t.qp.Advance(t.Attr, verbs.Init); err != nil {
		return err
	}
	if err := errors.Join(t.register(), t.postReceives()); err != nil {
		return err
	}
	// A long READ goes in pieces, which must not outnumber what the peer was set up for.
	t.Attr.InitiatorDepth = min(t.Outstanding, t.device.Limits().MaxReadDepth)
	if err := t.qp.Advance(t.Attr, verbs.RTR, verbs.RTS); err != nil {
		return err
	}
	if t.Group.IsValid() {
		return t.qp.AttachMulticast(nic.Options{Port: t.Local.Port()}.At(t.Group))
	}
	return nil
}

// register opens the region to the peer, and on RC a window on it too, for a SEND with invalidate to close.
func (t *tester) register() (err error) {
	if t.Type == verbs.UD {
		return nil
	}
	t.mr, err = t.qp.PD.RegisterMRAt(t.Region.Memory, verbs.RemoteAll|verbs.BindWindows, t.Region.Addr, t.Region.RKey)
	if err != nil {
		return fmt.Errorf("register the region: %w", err)
	}
	if t.Type == verbs.RC {
		t.window, err = t.mr.Bind(t.Region.Memory, verbs.RemoteAll, t.qp.QP)
	}
	return err
}

func (t *tester) postReceives() error {
	for id := range uint64(t.Receives) {
		t.inboxes = append(t.inboxes, make([]byte, t.qp.Header+t.ReceiveSize))
		if err := t.postReceive(id); err != nil {
			return err
		}
	}
	return nil
}

func (t *tester) postReceive(id uint64) error {
	return t.qp.PostRecv(verbs.RecvWR{ID: id, Buf: t.inboxes[id]})
}
