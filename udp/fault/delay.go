package fault

import (
	"bytes"
	"slices"
	"sort"
	"time"

	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/udp/internal/bell"
)

// maxDelayed bounds the memory of a delay line, counted as the kernel would.
const maxDelayed = 64 << 20

// A delayLine holds datagrams until they are due, and rings a bell then, so that a sleeping receiver wakes.
type delayLine struct {
	waiting []delayed // the earliest first
	bytes   int
	bell    *bell.Timer
}

type delayed struct {
	udp.Run
	due time.Duration
}

func newDelayLine() (*delayLine, error) {
	b, err := bell.NewTimer(host.System{}.Now)
	if err != nil {
		return nil, err
	}
	return &delayLine{bell: b}, nil
}

func (d *delayLine) now() time.Duration { return host.System{}.Now() }
func (d *delayLine) fd() int            { return d.bell.FD() }
func (d *delayLine) full() bool         { return d.bytes >= maxDelayed }

// add takes a copy. A release must follow.
func (d *delayLine) add(datagram udp.Run, due time.Duration) {
	datagram.Data = bytes.Clone(datagram.Data)
	at := sort.Search(len(d.waiting), func(i int) bool { return d.waiting[i].due > due })
	d.waiting, d.bytes = slices.Insert(d.waiting, at, delayed{datagram, due}), d.bytes+udp.Footprint(len(datagram.Data))
}

// release passes on what is due, and sets the bell for the rest.
func (d *delayLine) release(pass func(udp.Run)) {
	if len(d.waiting) == 0 {
		return
	}
	next := host.Never
	for now := d.now(); len(d.waiting) > 0; d.waiting = d.waiting[1:] {
		first := &d.waiting[0]
		if first.due > now {
			next = first.due
			break
		}
		pass(first.Run)
		d.bytes, first.Data = d.bytes-udp.Footprint(len(first.Data)), nil
	}
	d.bell.Set(next)
}

func (d *delayLine) close() error {
	d.waiting = nil
	return d.bell.Close()
}
