package pmi

import (
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/verbena-mpi/verbena/internal/lobby"
)

// farewellTimeout is how long the hub waits for the ranks to take its word that the job has failed.
const farewellTimeout = 2 * time.Second

// A hub stands in for the launcher within rank 0. It waits for all ranks, and then serves them PMI until the last has left.
type hub struct {
	*meeting
	listener net.Listener
	done     chan struct{} // closed when no other rank needs this process

	mu       sync.Mutex // guards all below
	seats    []*seat    // by rank; nil until it comes
	came     int
	others   int     // connections besides rank 0's that have proved the secret
	server   *Server // nil until all have come
	stranger string
	copying  bool // every rank has a copy of the values
	ended    *ending
	lastWord string // what rank 0 is told once the others have gone
}

// A seat is a rank's connection.
type seat struct {
	*link
	rank int
	from string
	left bool
}

func (s *seat) String() string { return fmt.Sprintf("rank %d on %s", s.rank, s.from) }

func startHub(m *meeting, listener net.Listener, own net.Conn) *hub {
	h := &hub{meeting: m, listener: lobby.Limit(listener, m.size), done: make(chan struct{}), seats: make([]*seat, m.size)}
	go func() {
		s := h.greet(own, m.host)
		go h.accept() // only now, so that rank 0 hears of whatever ends the job
		go h.watchArrivals()
		h.attend(s)
		h.locked(func() { h.end(failure("rank 0 gave up")) }) // in case it never said hello
	}()
	return h
}

func (h *hub) locked(f func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f()
}

// attend serves a connection until it ends.
func (h *hub) attend(s *seat) {
	defer s.close()
	for {
		line, err := s.receive()
		h.locked(func() {
			switch {
			case !h.seated(s):
			case err != nil:
				h.lose(s, err)
			case h.server != nil && h.ended == nil:
				h.handle(s, line)
			}
		})
		if err != nil {
			return
		}
	}
}

func (h *hub) seated(s *seat) bool { return s.rank < h.size && h.seats[s.rank] == s }

func (h *hub) handle(s *seat, line string) {
	request, _ := parse(line)
	if request.cmd == "patience" {
		if silence, err := time.ParseDuration(request.get("silence")); err == nil {
			s.silence.Store(int64(silence))
		}
		return
	}
	replies, fault := h.server.Handle(s.rank, line)
	switch {
	case fault != nil:
		h.endFor(fault)
	case s.rank == 0 && request.cmd == "finalize":
		h.lastWord = replies[0].Line
		h.settle()
	default:
		if request.cmd == "put" {
			h.copyValue(request.get("key"))
		}
		h.reply(replies)
	}
}

func (h *hub) reply(replies []Reply) {
	if h.server.KeepsGoing() && !h.copying {
		h.copying = true
		for key := range h.server.values {
			h.copyValue(key)
		}
	}
	for _, reply := range replies {
		h.seats[reply.Rank].send(reply.Line)
	}
}

// copyValue lets the ranks of a job that keeps going outlive rank 0.
func (h *hub) copyValue(key string) {
	if value, ok := h.server.values[key]; ok && h.copying {
		h.tellOthers(command("copy").with("key", key).with("value", value).line())
	}
}

func (h *hub) lose(s *seat, cause error) {
	s.left = true
	death := failure("%v was lost before it left the job: %v", s, cause)
	switch {
	case h.ended != nil:
	case h.server != nil && h.server.Finalized(s.rank):
		if fault := h.server.Exited(s.rank); fault != nil {
			h.endFor(fault)
		}
	case h.copying && s.rank != 0:
		notify("%v; the job goes on", death)
		h.reply(h.server.Died(s.rank))
		h.copyValue(DeadKey)
	case h.copying: // rank 0 takes the hub with it, and the others go on from their copies
		h.ended = death
		for _, other := range h.seats {
			other.close()
		}
		h.release()
	default:
		h.end(death)
	}
}

func (h *hub) endFor(fault *Fault) {
	h.end(&ending{fault.Code & 0xff, fmt.Sprintf("%v %s", h.seats[fault.Rank], fault.Reason)})
}

// end fails the job. Rank 0 hears last, as the hub goes with its process.
func (h *hub) end(why *ending) {
	if h.ended != nil {
		return
	}
	h.ended, h.lastWord = why, why.line()
	h.tellOthers(why.line())
	time.AfterFunc(farewellTimeout, func() { h.locked(h.release) })
	h.settle()
}

func (h *hub) tellOthers(line string) {
	for _, s := range h.seats[1:] {
		if s != nil && !s.left {
			s.send(line)
		}
	}
}

func (h *hub) settle() {
	if h.others == 0 && h.lastWord != "" {
		h.release()
	}
}

// release lets rank 0 go.
func (h *hub) release() {
	if h.listener.Close() != nil {
		return // it has been done
	}
	if own := h.seats[0]; own != nil {
		own.send(h.lastWord)
	}
	close(h.done)
}
