package mpi

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/verbena-mpi/verbena/internal/feed"
	"github.com/verbena-mpi/verbena/mpi/settings"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/capture"
	"github.com/verbena-mpi/verbena/udp/fault"
	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/udp/tcp"
)

// Instrument puts the rank's capture and faults, if it has any, around a link that the program has opened for a NIC of its
// own, on the rank's wire. It owns the link even if it fails. Close the result before the world.
func (c *Comm) Instrument(link udp.Link) (udp.Link, error) { return c.process.lab.wrap(link) }

// InstrumentTCP is [Comm.Instrument] for [IWARPTCP].
func (c *Comm) InstrumentTCP(link tcp.Link) tcp.Link { return c.process.lab.wrapTCP(link) }

// A lab is what a rank's options put between its wire and each of its links. Without a capture or faults, that is nothing.
type lab struct {
	settings settings.Settings
	site     fault.Site
	recorder *capture.Recorder
	plan     *fault.Plan
	launcher *feed.Writer // that sums up the plan's counts, or nil

	mu     sync.Mutex // guards faulty
	faulty []*fault.Link
}

func (c *config) openLab(job Job) (l *lab, err error) {
	l = &lab{settings: c.Settings, site: fault.Site{Rank: job.Rank, IWARP: c.Wire == IWARPUDP, Addrs: job.addresses}}
	_, realTime := job.Host.(host.System)
	if c.Faults != "" {
		if l.plan, err = fault.Parse(c.Faults); err == nil {
			err = l.plan.CheckRanks(job.Size)
		}
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
		}
		if l.plan.Delays() && !realTime {
			return nil, fmt.Errorf("%w: the faults delay and rate need real time; a simulated network has its own", ErrInvalid)
		}
		if c.job == nil {
			if l.launcher, err = feed.Open(l.plan.Feed()); err != nil {
				return nil, err
			}
		}
	}
	if c.Capture == "" {
		return l, nil
	}
	if c.job == nil && c.Capture == os.Getenv(settings.EnvCapture) {
		if l.recorder, err = capture.ToLauncher(); err != nil || l.recorder != nil {
			return l, err
		}
	}
	clock := time.Now
	if !realTime {
		clock = func() time.Time { return time.Unix(0, int64(job.Host.Now())) }
	}
	l.recorder, err = capture.Create(job.ownFile(c.Capture), job.Rank, clock)
	return l, err
}

// ownFile puts the rank before the extension of a path, unless it is alone.
func (j Job) ownFile(path string) string {
	if j.Size == 1 {
		return path
	}
	extension := filepath.Ext(path)
	return fmt.Sprint(strings.TrimSuffix(path, extension), ".", j.Rank, extension)
}

func (j Job) addresses(rank int) ([]netip.AddrPort, error) {
	switch {
	case j.ResolveRails != nil:
		return j.ResolveRails(rank)
	case j.Resolve == nil:
		return nil, nil
	}
	addr, err := j.Resolve(rank)
	if err != nil {
		return nil, err
	}
	return []netip.AddrPort{addr}, nil
}

func (l *lab) wrap(link udp.Link) (udp.Link, error) {
	if l.plan != nil {
		faulty, err := l.plan.Wrap(link, l.reportingSite())
		if err != nil {
			return nil, err
		}
		l.mu.Lock()
		l.faulty, link = append(l.faulty, faulty), faulty
		l.mu.Unlock()
	}
	switch {
	case l.recorder == nil:
		return link, nil
	case l.site.IWARP:
		return l.recorder.Wrap(link, capture.UDP), nil
	}
	return l.recorder.Wrap(link, capture.RoCE), nil
}

func (l *lab) wrapTCP(link tcp.Link) tcp.Link {
	if l.recorder == nil {
		return link
	}
	return l.recorder.WrapTCP(link)
}

// reportingSite tells the launcher of each change, so that it has the counts of a rank that crashes.
func (l *lab) reportingSite() fault.Site {
	site := l.site
	if l.launcher != nil {
		var record []byte
		link := rand.Uint64() // a script may run one program after another as the same rank
		site.Report = func(t fault.Tally) {
			record = t.AppendRecord(record[:0], link)
			l.launcher.Send(record)
		}
	}
	return site
}

// close follows that of the links. A rank that has not got as far as to open its lab has a nil one.
func (l *lab) close() error {
	if l == nil {
		return nil
	}
	var err error
	if l.plan != nil && l.launcher == nil {
		err = l.printFaults()
	}
	if l.recorder != nil {
		err = errors.Join(err, l.recorder.Close())
	}
	return err
}

// printFaults writes once, so that the lines of ranks do not mix.
func (l *lab) printFaults() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	total := l.plan.NewTally()
	for _, link := range l.faulty {
		total.Add(link.Tally())
	}
	_, err := fmt.Fprintf(os.Stderr, "rank %d: %s\n", l.site.Rank, strings.Join(l.plan.Describe(total), "\n"))
	return err
}
