package launch

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/verbena-mpi/verbena/internal/pmi"
	"github.com/verbena-mpi/verbena/tools/internal/control"
)

// A launcher is a running job. Its state belongs to the goroutine in run, which never waits to write: it must hear a
// signal even while nobody reads the output, or a host is silent.
type launcher struct {
	Job
	hosts   []*host
	ranks   []rank
	console *console
	outlets []*outlet // by feed
	server  *pmi.Server
	events  chan event
	logins  chan struct{} // holds a token for each host that is logging in

	ctx    context.Context
	hangUp context.CancelFunc // on every host

	allowed control.Allow // hosts read it until they are ready
	ready   int
	moved   bool // some ranks start in another directory
	started bool
	ending
}

type rank struct {
	host  *host
	app   int
	ended bool
}

// An event is a report from a host, a failure that came up while listening to it, or the end of its connection.
type event struct {
	host    *host
	report  control.Report
	failure *Failure
	last    bool
}

func newLauncher(job Job) (l *launcher, err error) {
	l = &launcher{Job: job, events: make(chan event, 256), logins: make(chan struct{}, maxLogins)}
	l.allowed = allowance(pmi.Times{Patience: job.Patience, Grace: job.Grace})
	var nodes, apps []int // by rank
	index := map[string]int{}
	for i, app := range job.Apps {
		for _, name := range app.Hosts {
			if _, ok := index[name]; !ok {
				index[name], l.hosts = len(l.hosts), append(l.hosts, &host{name: name, remote: !job.Shell.isLocal(name)})
			}
			h := l.hosts[index[name]]
			h.ranks, l.ranks = append(h.ranks, len(l.ranks)), append(l.ranks, rank{host: h, app: i})
			nodes, apps = append(nodes, index[name]), append(apps, i)
		}
	}
	if err := l.checkPlacement(); err != nil {
		return nil, err
	}
	l.server = pmi.NewServer("verbena_"+rand.Text(), len(l.ranks))
	l.server.Place(nodes, apps)
	l.console, err = newConsole(job, len(l.ranks))
	return l, err
}

func (l *launcher) run() *Failure {
	l.ctx, l.hangUp = context.WithCancel(context.Background())
	defer l.hangUp()
	for _, h := range l.hosts {
		go func() {
			end := event{host: h, last: true}
			if err := l.attend(h); err != nil {
				end.failure = h.failure(1, err.Error())
				l.endFeeds(h)
			}
			l.events <- end
		}()
	}
	var written chan error // once the hosts are gone
	for open, pulses := len(l.hosts), time.Tick(control.Pulse); ; {
		select {
		case e := <-l.events:
			l.handle(e)
			if e.last {
				open--
			}
		case <-pulses:
			l.broadcast(control.Beat{})
		case sig := <-l.Signals:
			l.obey(sig)
		case <-l.alarm:
			if l.alarm = nil; !l.ring() {
				return l.failure
			}
		case err := <-written:
			if err != nil && l.failure == nil {
				return outputFailure(err)
			}
			return l.failure
		}
		if open == 0 && written == nil {
			l.conclude()
			written = make(chan error, 1)
			go func(failed bool) { written <- l.console.close(failed) }(l.failure != nil)
		}
	}
}

func (l *launcher) handle(e event) {
	h := e.host
	switch report := e.report.(type) {
	case nil:
		if e.last {
			l.lose(h, e.failure)
		} else {
			l.fail(e.failure)
		}
	case control.Ready:
		l.noteReady(h, report)
	case control.PMI:
		replies, fault := l.server.Handle(report.Rank, report.Line)
		if report.Rank == 0 {
			l.allowMore(l.server.Times())
		}
		l.reply(replies)
		if fault != nil {
			l.fail(l.blame(fault))
		}
	case control.Exit:
		l.noteExit(report)
	case control.Terminated:
		l.terminated(h)
	case control.Done:
		if report.Problem != "" {
			l.fail(h.failure(report.Code, report.Problem))
		}
	}
}

// noteReady starts the ranks once every host can.
func (l *launcher) noteReady(h *host, report control.Ready) {
	if report.Instead != "" && !l.moved {
		l.moved = true
		l.console.note("host %s lacks the working directory, so its ranks start in %s", h.name, report.Instead)
	}
	if l.ready++; l.ready < len(l.hosts) || l.failure != nil {
		return
	}
	l.started = true
	l.broadcast(control.Start{})
	if l.TimeLimit > 0 {
		l.after(l.TimeLimit, l.timeOut)
	}
}

func (l *launcher) reply(replies []pmi.Reply) {
	for _, reply := range replies {
		l.ranks[reply.Rank].host.orders.Post(control.PMI(reply))
	}
}

// broadcast does nothing before the ranks have started.
func (l *launcher) broadcast(order control.Order) {
	for _, h := range l.hosts {
		if l.started && !h.gone {
			h.orders.Post(order)
		}
	}
}
