package launch

import (
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/verbena-mpi/verbena/tools/internal/cache"
	"github.com/verbena-mpi/verbena/tools/internal/control"
)

const (
	// maxLogins bounds the remote shells that are logging in at once. Each costs this host a process and a key exchange.
	maxLogins = 64
	// inputPiece is the most of rank 0's input that is under way.
	inputPiece = 64 << 10
)

// A host is the launcher's connection to one agent. A goroutine of its own makes that, and listens to it.
type host struct {
	name   string
	remote bool
	ranks  []int

	// Others may use these two once the host has reported Ready.
	link   *link
	orders *control.Sender[control.Order]

	offers map[string]*cache.Content // the files that it may want, by ID
	gone   bool                      // belongs to the goroutine in run
}

// attend returns nil if the host's agent ran until it was done.
func (l *launcher) attend(h *host) error {
	k, err := l.connect(h)
	if err != nil {
		return err
	}
	defer k.close()
	k.chatter.release(func(batch []byte) { _ = l.console.write(control.Stderr, remoteShell, withoutNoise(batch)) })
	h.link, h.orders = k, control.NewSender[control.Order](k.stdin)
	for reports := control.NewReceiver[control.Report](k.input); ; {
		report, err := reports.Receive()
		if err != nil {
			return fmt.Errorf("lost the agent: %w", k.ended(err, "early"))
		}
		if err := l.hear(h, report); err != nil {
			return err
		}
		if _, done := report.(control.Done); done {
			return nil
		}
	}
}

// hear deals with what concerns only the host or its streams, and passes other reports to run.
func (l *launcher) hear(h *host, report control.Report) error {
	k := h.link
	switch report := report.(type) {
	case control.Beat:
	case control.Hello:
		order, err := l.share(h, report)
		if err != nil {
			return err
		}
		k.await(func() { h.orders.Send(order) })
	case control.Want:
		content, ok := h.offers[report.ID]
		if !ok {
			return fmt.Errorf("its agent wants the unknown file %q", report.ID)
		}
		return k.upload(content.Reader(), func(piece []byte) bool {
			h.orders.Send(control.Piece{Data: piece})
			return k.ctx.Err() == nil
		})
	case control.Ready:
		k.limit.Store(int64(l.allowed.Silence))
		l.events <- event{host: h, report: report}
	case control.Output:
		if err := l.console.print(report); err != nil {
			l.events <- event{failure: outputFailure(err)}
		}
	case control.Records:
		l.consume(report)
	case control.WantInput:
		go l.sendInput(h)
	default:
		l.events <- event{host: h, report: report}
	}
	return nil
}

func (l *launcher) sendInput(h *host) {
	piece := make([]byte, inputPiece)
	n, _ := io.ReadAtLeast(l.Stdin, piece, 1) // an error ends the input as EOF does
	h.orders.Send(control.Input{Data: piece[:n]})
}

// connect returns a link whose agent has announced itself. It tries again after a failure that may pass.
func (l *launcher) connect(h *host) (*link, error) {
	const firstPause, longestPause = 50 * time.Millisecond, 2 * time.Second
	began, told := time.Now(), false
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		k, persistence, err := l.dial(h)
		if err == nil || time.Since(began) >= persistence {
			return k, err
		}
		if pause == longestPause && !told {
			told = true
			l.console.note("waiting for host %s: %v", h.name, err)
		}
		select {
		case <-time.After(pause/2 + rand.N(pause)): // or those that were dropped together come back together
		case <-l.ctx.Done():
			return nil, err
		}
	}
}

func (l *launcher) dial(h *host) (_ *link, persistence time.Duration, _ error) {
	l.logins <- struct{}{}
	defer func() { <-l.logins }()
	if err := l.ctx.Err(); err != nil {
		return nil, 0, err
	}
	cmd, err := l.agentCommand(l.ctx, h)
	if err != nil {
		return nil, 0, err
	}
	k, err := startLink(l.ctx, cmd, max(l.allowed.Silence, loginLimit))
	if err != nil {
		return nil, 0, fmt.Errorf("cannot start the agent: %w", err)
	}
	if err := l.awaitAgent(l.ctx, k); err != nil {
		k.hangUp(err)
		k.close()
		return nil, l.Shell.persistence(k.cmd.ProcessState.ExitCode(), k.chatter.said()), err
	}
	return k, 0, nil
}
