package main

import (
	"context"
	"encoding/binary"

	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/cm"
)

// send accepts one receiver, and answers each of its invitations with a frame until ctx ends.
func send(ctx context.Context, device verbs.Device, listener *cm.Listener) error {
	control, err := listener.Accept(ctx, cm.Config{})
	if err != nil {
		return err
	}
	qp, err := openUD(device, control.PD)
	if err != nil {
		return err
	}
	frame := make([]byte, frameSize)
	for {
		in, err := readInvitation(ctx, control)
		if err != nil {
			return err
		}
		render(frame, in.Frame)
		to := verbs.AH{Addr: control.Peer.Addr, QP: in.QP, QKey: cm.QKey}
		if err := qp.PostSend(verbs.SendWR{Opcode: verbs.WriteRecord, Buf: frame, To: &to, RKey: in.Window}); err != nil {
			return err
		}
		// The completion gives the buffer back. It says that the frame has left, not that it arrived.
		if _, err := next(ctx, qp.SendCQ); err != nil {
			return err
		}
	}
}

// readInvitation posts its receive only now. On this wire, a message that comes sooner is tried again.
func readInvitation(ctx context.Context, control *cm.Conn) (in invitation, err error) {
	message := make([]byte, binary.Size(in))
	if err := control.PostRecv(verbs.RecvWR{Buf: message}); err != nil {
		return in, err
	}
	c, err := next(ctx, control.RecvCQ)
	if err == nil {
		_, err = binary.Decode(message[:c.Len], binary.BigEndian, &in)
	}
	return in, err
}
