package main

import (
	"context"
	"time"

	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/cm"
)

const (
	service = 1

	width, height = 320, 180
	frameSize     = width * height // a byte for each pixel

	// slots is how many frames are under way. UD has no flow control, so together they must fit the receiver's socket.
	slots = 2
	// patience is the silence after which a frame counts as lost. Usually the next frame's record tells sooner.
	patience = time.Second
)

// An invitation asks for a frame, and says where to write it.
type invitation struct {
	Frame  uint64
	QP     verbs.QPN
	Window verbs.RKey
}

// render draws frame n of a pattern that drifts.
func render(frame []byte, n uint64) {
	for i := range frame {
		frame[i] = byte((i%width)^(i/width)) + byte(n)
	}
}

// openUD returns the queue pair that carries pixels.
func openUD(device verbs.Device, pd verbs.PD) (*cm.Conn, error) {
	return cm.Open(device, cm.Config{PD: pd, QP: verbs.QPConfig{Type: verbs.UD, MessageTimeout: patience / 2}})
}

// next waits for a completion, which must be a success.
func next(ctx context.Context, cq verbs.CQ) (verbs.Completion, error) {
	var c [1]verbs.Completion
	_, err := cq.Wait(ctx, c[:])
	if err == nil && c[0].Status != verbs.Success {
		err = c[0].Status
	}
	return c[0], err
}
