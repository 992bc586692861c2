package pmi

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"
)

// watchArrivals says whom the job waits for, and ends it at the time limit.
func (h *hub) watchArrivals() {
	for notice, limit := time.After(noticeAfter), time.After(h.timeout); ; {
		select {
		case <-h.done:
			return
		case <-notice:
			h.locked(func() {
				if h.server == nil {
					notify("rank 0 waits up to %v at port %s for %s", h.timeout, h.port, h.missing())
				}
			})
		case <-limit:
			h.locked(func() {
				if h.server == nil {
					h.end(failure("waited %v (%s) at %s for %s", h.timeout, envMeetTimeout, h.address(), h.missing()))
				}
			})
		}
	}
}

// missing names the ranks that have not come, and a likely cause.
func (h *hub) missing() string {
	const most = 10
	var ranks []string
	for rank, s := range h.seats {
		if s == nil && len(ranks) < most {
			ranks = append(ranks, strconv.Itoa(rank))
		}
	}
	text := "rank " + strings.Join(ranks, ", rank ")
	if more := h.size - h.came - len(ranks); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	if h.stranger != "" {
		text += " (" + h.stranger + ")"
	}
	return text
}

// serve attends to another rank. Rank 0 waits even for one that is turned away, so that it hears why.
func (h *hub) serve(conn net.Conn, from string) {
	h.locked(func() { h.others++ })
	h.attend(h.greet(conn, from))
	h.locked(func() {
		h.others--
		h.settle()
	})
}

// greet reads who has come.
func (h *hub) greet(conn net.Conn, from string) *seat {
	s := &seat{link: newLink(conn), from: from}
	line, err := s.receive()
	hello, _ := parse(line)
	rank, errRank := hello.getInt("rank")
	size, errSize := hello.getInt("size")
	if cmp.Or(err, errRank, errSize) != nil || rank < 0 || rank >= size {
		s.close()
		return s
	}
	s.rank = rank
	h.locked(func() { h.admit(s, size) })
	return s
}

// admit seats a rank or turns it away. A mistake fails the job unless that has begun, as either party may be the wrong one.
func (h *hub) admit(s *seat, size int) {
	var mistake *ending
	switch {
	case h.server != nil && s.rank < h.size && h.server.Finalized(s.rank):
		s.close() // the next program of a script, which tries again until this job is over
		return
	case h.ended != nil:
		mistake = h.ended
	case size != h.size:
		mistake = failure("%v has %s=%d, but rank 0 has %d", s, envSize, size, h.size)
	case h.seats[s.rank] == nil:
		h.seat(s)
		return
	case h.seats[s.rank].left:
		mistake = failure("rank %d has died, and cannot join the job again", s.rank)
	default:
		mistake = failure("there are two of rank %d, on %s and on %s: give each process its own %s",
			s.rank, h.seats[s.rank].from, s.from, envRank)
	}
	s.send(mistake.line())
	if h.server == nil {
		h.end(mistake)
	}
}

func (h *hub) seat(s *seat) {
	h.seats[s.rank] = s
	if h.came++; h.came < h.size {
		return
	}
	h.server = NewServer("meeting", h.size)
	h.tellOthers(command("welcome").line())
	h.seats[0].send(command("welcome").line())
}
