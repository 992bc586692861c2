package mpi

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/verbena-mpi/verbena/internal/pmi"
)

// A launcher sees a rank die at once, and its peers perhaps only when their patience runs out. So in a job that goes on,
// the ranks read its list of the dead.
const deadInterval = 500 * time.Millisecond

var errReportedDead = errors.New("it has died, or its host has")

func (p *process) survive() {
	if p.device.Survive(); p.launcher == nil {
		return
	}
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for ticks := time.Tick(deadInterval); ; {
			select {
			case <-stopping:
				return
			case <-ticks:
			}
			for rank := range p.reportedDead() {
				p.device.Condemn(rank, errReportedDead)
			}
		}
	}()
	p.stopFollowing = func() {
		close(stopping)
		<-stopped
	}
}

func (p *process) reportedDead() map[int]bool {
	dead := map[int]bool{}
	list, _ := p.launcher.Get(pmi.DeadKey) // there is none until a rank has died
	for text := range strings.SplitSeq(string(list), ",") {
		if rank, err := strconv.Atoi(text); err == nil {
			dead[rank] = true
		}
	}
	return dead
}

// certifiedDeaths yields the ranks that cannot be going on elsewhere, again and again while news may be on its way. A launcher
// also lists the ranks of a host that it has lost. Those wait here for its answer until their agent ends them.
func (p *process) certifiedDeaths(yield func(map[int]bool) bool) {
	if p.launcher == nil || !p.launcher.Supervises() {
		yield(nil)
		return
	}
	const tries, pause = 20, 100 * time.Millisecond
	for try := 1; yield(p.reportedDead()) && try < tries; try++ {
		time.Sleep(pause)
	}
}
