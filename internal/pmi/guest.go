package pmi

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// exitDelay lets a rank whose call fails with the end of the job report that itself, and close its client.
const exitDelay = 500 * time.Millisecond

var errInterrupted = errors.New("the call was interrupted")

// A guest is a rank's channel to the hub. As no launcher is there to kill the process when the job fails, it does that too.
type guest struct {
	rank    int
	link    *link
	own     *hub // at rank 0
	replies chan string

	// calls ends when no more can be made, and says why.
	calls     context.Context
	failCalls context.CancelCauseFunc
	gone      chan struct{} // closed when the hub has said its last
	spared    atomic.Bool   // the end of the job must not end the process

	// standby has a copy of the values of a job that keeps going, and answers once rank 0 is gone.
	standbyMu sync.Mutex
	standby   *Server
}

func newGuest(rank int, conn net.Conn, own *hub) *guest {
	g := &guest{rank: rank, link: newLink(conn), own: own, replies: make(chan string, 1), gone: make(chan struct{})}
	g.calls, g.failCalls = context.WithCancelCause(context.Background())
	go g.listen()
	return g
}

func (g *guest) listen() {
	err := g.follow()
	g.link.close()
	if err != nil {
		g.failCalls(err)
	}
	close(g.gone)
	if end, ok := errors.AsType[*ending](err); ok {
		time.Sleep(exitDelay)
		if !g.spared.Load() {
			notify("rank %d ends: %v", g.rank, end)
			os.Exit(end.status)
		}
	}
}

// follow reads until the hub has no more to say. It returns nil if the rank goes on without it.
func (g *guest) follow() error {
	for welcomed := false; ; {
		line, err := g.link.receive()
		switch {
		case err != nil && !welcomed:
			return err // worth another try: rank 0 may be finishing an earlier job
		case err != nil:
			return g.loseHub(err)
		}
		switch m, _ := parse(line); m.cmd {
		case "end":
			status, _ := m.getInt("status")
			return &ending{cmp.Or(status, 1), m.getText("reason")}
		case "copy":
			g.keep(m.get("key"), m.get("value"))
		default:
			welcomed = true
			select {
			case g.replies <- line:
			case <-g.calls.Done():
			}
			if m.cmd == "finalize_ack" {
				return nil
			}
		}
	}
}

func (g *guest) keep(key, value string) {
	g.standbyMu.Lock()
	defer g.standbyMu.Unlock()
	if g.standby == nil {
		g.standby = NewServer("standby", 1)
	}
	g.standby.values[key] = value
}

func (g *guest) loseHub(cause error) error {
	g.standbyMu.Lock()
	defer g.standbyMu.Unlock()
	if g.standby == nil || g.calls.Err() != nil {
		return failure("rank 0 was lost: %v", cause)
	}
	notify("rank 0 was lost: %v; rank %d goes on", cause, g.rank)
	if earlier, _ := hex.DecodeString(g.standby.values[DeadKey]); len(earlier) > 0 {
		g.standby.dead = []string{string(earlier)}
	}
	g.standby.Died(0)
	return nil
}

func (g *guest) exchange(line string) (string, error) {
	if g.calls.Err() != nil {
		return "", context.Cause(g.calls)
	}
	g.link.send(line)
	select {
	case reply := <-g.replies:
		return reply, nil
	case <-g.calls.Done():
	case <-g.gone:
	}
	if len(g.replies) > 0 {
		return <-g.replies, nil
	}
	if g.calls.Err() != nil {
		return "", context.Cause(g.calls)
	}
	return g.answerAlone(line)
}

func (g *guest) answerAlone(line string) (string, error) {
	g.standbyMu.Lock()
	defer g.standbyMu.Unlock()
	if request, _ := parse(line); g.standby != nil {
		if reply, ok := g.standby.answer(0, request); ok {
			return reply.line(), nil
		}
	}
	return "", errors.New("the connection to rank 0 is closed")
}

// abort waits for the hub to pass the word on, which it could not do if this is rank 0 and the process went first.
func (g *guest) abort(line string) error {
	g.link.send(line)
	select {
	case <-g.gone:
	case <-time.After(2 * farewellTimeout):
	}
	return nil
}

func (g *guest) interrupt() { g.failCalls(errInterrupted) }

func (g *guest) close() error {
	g.spared.Store(true)
	g.interrupt()
	g.link.close()
	if g.own != nil {
		<-g.own.done
	}
	return nil
}

func (g *guest) setPatience(patience time.Duration) {
	silence := max(patience, patience+5*beat) // it may overflow
	g.link.silence.Store(int64(silence))
	g.link.send(command("patience").with("silence", silence.String()).line())
}
