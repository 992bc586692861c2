package main

import (
	"context"
	"encoding/binary"
	"errors"
	"net/netip"
	"slices"

	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/cm"
)

// A receiver takes frame n in slot n%slots of its memory.
type receiver struct {
	control *cm.Conn
	qp      *cm.Conn
	memory  [slots * frameSize]byte
	region  verbs.MR

	windows [slots]verbs.RKey
	arrived [slots]*verbs.Record
}

// receive shows so many frames from a sender.
func receive(ctx context.Context, device verbs.Device, sender netip.AddrPort, frames int) (_ tally, err error) {
	r, s := new(receiver), new(screen)
	if r.control, err = cm.Dial(ctx, device, sender, service, cm.Config{}); err != nil {
		return tally{}, err
	}
	if r.qp, err = openUD(device, r.control.PD); err != nil {
		return tally{}, err
	}
	// The region has no key of its own: only windows open it.
	if r.region, err = r.control.PD.RegisterMR(r.memory[:], verbs.BindWindows); err != nil {
		return tally{}, err
	}
	for n, invited := 0, 0; n < frames; n++ {
		for ; invited < min(n+slots, frames); invited++ {
			if err := r.invite(invited); err != nil {
				return tally{}, err
			}
		}
		valid, err := r.collect(ctx, n)
		if err != nil {
			return tally{}, err
		}
		if err := s.show(n, r.slot(n), valid); err != nil {
			return tally{}, err
		}
	}
	return s.tally, nil
}

func (r *receiver) slot(n int) []byte { return r.memory[n%slots*frameSize:][:frameSize] }

// invite lends a slot to the sender, for frame n.
func (r *receiver) invite(n int) error {
	window, err := r.region.Bind(r.slot(n), verbs.RemoteWrite, nil)
	if err != nil {
		return err
	}
	r.windows[n%slots] = window
	message, err := binary.Append(nil, binary.BigEndian, invitation{uint64(n), r.qp.Num(), window})
	if err != nil {
		return err
	}
	return r.control.PostSend(verbs.SendWR{Buf: message, Flags: verbs.Unsignalled})
}

// collect takes frame n's slot back, and returns the ranges of it that are valid.
func (r *receiver) collect(ctx context.Context, n int) (valid []verbs.Range, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	// Records come in order, so that of a later frame means that this one will have none.
	for r.arrived == [slots]*verbs.Record{} {
		c, err := next(ctx, r.qp.RecvCQ)
		if errors.Is(err, context.DeadlineExceeded) {
			break
		} else if err != nil {
			return nil, err
		}
		if i := slices.Index(r.windows[:], c.Record.RKey); i >= 0 { // or else its frame was given up
			r.arrived[i] = c.Record
		}
	}
	i := n % slots
	if record := r.arrived[i]; record != nil {
		valid = record.Valid
	}
	// However late a packet comes, it cannot pass a closed window.
	err = r.control.PD.Invalidate(r.windows[i])
	r.windows[i], r.arrived[i] = 0, nil
	return valid, err
}
