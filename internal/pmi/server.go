package pmi

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
)

// A Server is the launcher's side of one job: its key-value space, its barrier, and the judge of whether the ranks can
// still meet. It does no I/O, and is not safe for concurrent use.
type Server struct {
	kvsName string
	values  map[string]string
	ranks   []progress
	apps    []int    // by rank, or nil if there is one program
	dead    []string // the ranks that the job goes on without
	goesOn  bool     // a barrier has passed since a rank asked for that
	waiting int      // ranks in the barrier
	used    bool     // some rank has sent init
	// absent is the first rank that exited before init, and departed the first that exited after finalize, or noRank.
	absent, departed int
}

const noRank = -1

const (
	// KeepGoingKey is put, before a barrier, by ranks that want to outlive each other.
	KeepGoingKey = "verbena-keep-going"
	// DeadKey lists the ranks that have died since, with commas.
	DeadKey = "verbena-dead"
)

type progress uint8

const (
	launched progress = iota
	initialized
	inBarrier
	finalized
	dead
)

// A Reply is a line, with its newline, to be written to a rank.
type Reply struct {
	Rank int
	Line string
}

// A Fault is a reason to end the job.
type Fault struct {
	// Rank is the rank at fault, which need not be the one that spoke last.
	Rank int
	// Reason completes a sentence that starts with the rank.
	Reason string
	// Code is the exit code of an abort, and 0 for any other fault.
	Code int
}

// NewServer returns the server of a job of so many ranks. The name is one word that tells this job from others.
func NewServer(name string, size int) *Server {
	return &Server{kvsName: name, values: map[string]string{}, ranks: make([]progress, size), absent: noRank, departed: noRank}
}

// Place says on which node each rank runs, and which of the job's programs, both counted from 0. MPICH's ranks ask.
func (s *Server) Place(nodes, apps []int) {
	if mapping := FormatMapping(nodes); served.checkValue(mapping) == nil {
		s.values[mappingKey] = mapping
	}
	s.apps = apps
}

// KeepsGoing reports whether the ranks have met, and asked to go on when one of them dies.
func (s *Server) KeepsGoing() bool { return s.goesOn }

// Finalized reports whether a rank has left the job in good order.
func (s *Server) Finalized(rank int) bool { return s.ranks[rank] == finalized }

// Died tells the survivors of a rank's death, and returns the replies to those whose barrier waited only for that rank.
func (s *Server) Died(rank int) []Reply {
	if s.ranks[rank] == inBarrier {
		s.waiting--
	}
	s.ranks[rank], s.dead = dead, append(s.dead, strconv.Itoa(rank))
	s.values[DeadKey] = hex.EncodeToString([]byte(strings.Join(s.dead, ",")))
	return s.openBarrier()
}

// Handle takes a line from a rank, and returns either the replies that are now due or a fault.
func (s *Server) Handle(rank int, line string) ([]Reply, *Fault) {
	request, err := parse(line)
	if err != nil {
		return nil, &Fault{Rank: rank, Reason: "broke the PMI protocol: " + err.Error()}
	}
	if request.cmd == "abort" {
		code, _ := request.getInt("exitcode") // an abort without a code is still an abort
		return nil, &Fault{Rank: rank, Reason: fmt.Sprintf("aborted the job with code %d", code), Code: code}
	}
	if state := s.ranks[rank]; state == inBarrier || (state != initialized && request.cmd != "init") {
		return nil, &Fault{Rank: rank, Reason: fmt.Sprintf("sent the PMI command %.40q out of turn", request.cmd)}
	}
	if request.cmd == "barrier_in" {
		s.ranks[rank] = inBarrier
		s.waiting++
		replies := s.openBarrier()
		return replies, s.stranded()
	}
	reply, ok := s.answer(rank, request)
	if !ok {
		return nil, &Fault{Rank: rank, Reason: fmt.Sprintf("sent the unsupported PMI command %.40q", request.cmd)}
	}
	if fault := s.stranded(); fault != nil {
		return nil, fault
	}
	return []Reply{{rank, reply.line()}}, nil
}

// Exited notes that a rank ended with status 0, after its last line was handled. It returns a fault if that leaves
// the job unable to finish.
func (s *Server) Exited(rank int) *Fault {
	switch s.ranks[rank] {
	case initialized, inBarrier:
		return &Fault{Rank: rank, Reason: "exited without Finalize (returning to mpi.Run, or closing the world)"}
	case launched:
		if s.absent == noRank {
			s.absent = rank
		}
	case finalized:
		if s.departed == noRank {
			s.departed = rank
		}
	}
	return s.stranded()
}

// stranded returns a fault if some ranks wait for one that has exited.
func (s *Server) stranded() *Fault {
	switch {
	case s.used && s.absent != noRank:
		return &Fault{Rank: s.absent, Reason: "exited before Init, which other ranks have called"}
	case s.waiting > 0 && s.departed != noRank:
		return &Fault{Rank: s.departed, Reason: "exited, and other ranks wait for it in a PMI barrier"}
	}
	return nil
}

// openBarrier lets the ranks out of the barrier, if all that live are in it.
func (s *Server) openBarrier() (replies []Reply) {
	if s.waiting+len(s.dead) < len(s.ranks) {
		return nil
	}
	s.waiting = 0
	_, s.goesOn = s.values[KeepGoingKey]
	line := success("barrier_out").line()
	for rank, state := range s.ranks {
		if state == inBarrier {
			s.ranks[rank], replies = initialized, append(replies, Reply{rank, line})
		}
	}
	return replies
}

// answer serves a request that needs no other rank.
func (s *Server) answer(rank int, request message) (reply message, ok bool) {
	switch request.cmd {
	case "init":
		if request.get("pmi_version") != "1" {
			return withVersion(refusal("response_to_init", "unsupported_version")), true
		}
		s.ranks[rank], s.used = initialized, true
		return withVersion(success("response_to_init")), true
	case "finalize":
		s.ranks[rank] = finalized
		return success("finalize_ack"), true
	case "get_maxes":
		return served.message(), true
	case "get_appnum":
		app := 0
		if s.apps != nil {
			app = s.apps[rank]
		}
		return success("appnum").withInt("appnum", app), true
	case "get_universe_size":
		return success("universe_size").withInt("size", len(s.ranks)), true
	case "get_my_kvsname":
		return success("my_kvsname").with("kvsname", s.kvsName), true
	case "put":
		return s.put(request.get("key"), request.get("value")), true
	case "get":
		return s.get(request.get("key")), true
	}
	return message{}, false
}

func (s *Server) put(key, value string) message {
	if served.checkKey(key) != nil {
		return refusal("put_result", "invalid_key")
	}
	if served.checkValue(value) != nil {
		return refusal("put_result", "value_too_long")
	}
	s.values[key] = value
	return success("put_result")
}

func (s *Server) get(key string) message {
	value, ok := s.values[key]
	if !ok {
		return refusal("get_result", "key_not_found")
	}
	return success("get_result").with("value", value)
}
