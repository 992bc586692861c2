package mpitest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/internal/report"
	"github.com/verbena-mpi/verbena/udp/host"
)

const (
	tick = 250 * time.Millisecond
	// stillness is how long ranks must all wait, with nothing happening, to count as deadlocked. It allows for packets on a
	// loaded machine. It is longStillness with a goroutine on a channel, which may be waiting for a timer, or with another job.
	stillness     = time.Second
	longStillness = 30 * time.Second
	// farewell is how long the ranks of a failed job are awaited once none is working or closing its world.
	farewell = 2 * time.Second
)

func (j *job) overLoopback(f func(*mpi.Comm) error) error {
	base := mpi.Job{Key: []byte(rand.Text()), Host: host.System{Crowded: len(j.ranks) > runtime.GOMAXPROCS(0)}}
	base = base.OnSockets(netip.MustParseAddr("127.0.0.1"))
	var ranks sync.WaitGroup
	for self := range j.ranks {
		ranks.Go(func() { j.runOverLoopback(j.place(self, base, time.Sleep), f) })
	}
	done := make(chan struct{})
	go func() {
		ranks.Wait()
		close(done)
	}()
	if j.watch(done); !j.isEnding() {
		return j.outcome()
	}
	// All close at once, as one may have a message that it can give up only when its receiver closes too.
	var closers sync.WaitGroup
	for self := range j.ranks {
		closers.Go(j.ranks[self].close)
	}
	err := j.awaitEnd(done)
	closers.Wait()
	return errors.Join(j.outcome(), err)
}

func (j *job) runOverLoopback(place mpi.Job, f func(*mpi.Comm) error) {
	self, exited := place.Rank, true
	j.enlist(self)
	place.Abort = func(code int) {
		j.end(abortError(self, code))
		runtime.Goexit()
	}
	defer func() {
		if value := recover(); value != nil {
			j.end(panicError(self, value))
		} else if exited {
			j.end(fmt.Errorf("rank %d: %w", self, errGoexit))
		}
		j.ranks[self].close() // it may have joined too late to be closed with the others
	}()
	j.run(place, f)
	exited = false
}

// close fails every call of a rank whose job is ending, which has a better error already.
func (r *rank) close() { _ = r.world.Load().Close() }

// watch returns when the ranks are done or must be ended, as they must if they deadlock.
func (j *job) watch(done <-chan struct{}) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	var last uint64
	// One census proves nothing: a timer may have fired since the survey, and its goroutine be gone. So waiting must last too.
	for still, waiting := time.Duration(0), time.Duration(0); ; {
		select {
		case <-done:
			return
		case <-j.ending:
			return
		case <-ticker.C:
		}
		progress, moving, blocked := sum(j.survey(0))
		if still += tick; moving || progress != last {
			still, waiting, last = 0, 0, progress
			continue
		}
		most, sites := j.census()
		if waiting += tick; most != report.Waiting || !blocked {
			waiting = 0
		}
		switch {
		case most == report.Working:
			still = 0
		case waiting >= stillness && !j.dealsWithOthers(), still >= longStillness:
			j.end(&deadlock{report: describe(j.survey(report.MaxListed), sites)})
		}
	}
}

func (j *job) dealsWithOthers() bool {
	for i := range j.ranks {
		if j.ranks[i].world.Load().DealsWithOtherJobs() {
			return true
		}
	}
	return false
}

func sum(states []report.State) (progress uint64, moving, blocked bool) {
	for _, s := range states {
		progress += s.Progress
		moving = moving || s.Moving || !s.Joined && !s.Gone
		blocked = blocked || s.Blocked > 0
	}
	return progress, moving, blocked
}

// awaitEnd gives up on ranks that wait for something other than the library, since nothing can end a goroutine.
func (j *job) awaitEnd(done <-chan struct{}) error {
	for still := time.Duration(0); still < farewell; still += tick {
		select {
		case <-done:
			return nil
		case <-time.After(tick):
		}
		if most, _ := j.census(); most == report.Working || slices.ContainsFunc(j.survey(0), stillLeaving) {
			still = 0
		}
	}
	return errors.New("mpitest: a rank is still waiting, though its world is closed")
}

func stillLeaving(s report.State) bool { return s.Joined && !s.Gone }
