package model

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/verbena-mpi/verbena/mpi"
)

// A program is a few acts. In each, the ranks that are left make communicators, play scenes on them at the same time, and
// close them. After a failure they revoke, agree and shrink, and go on to the next act. The first rank to need a part of the
// program draws it, since only then is it known who takes part.

// A team is the model of a communicator.
type team struct {
	members []int // world ranks
	revoked bool

	acts     map[int]*act
	verdicts map[int][]verdict // by the number of the agreement
	heirs    map[string]*team  // that Shrink has made, by their members
}

func newTeam(members []int) *team {
	return &team{members: members, acts: map[int]*act{}, verdicts: map[int][]verdict{}, heirs: map[string]*team{}}
}

// A seat is a rank's place in a team.
type seat struct {
	*rank
	team       *team
	c          *mpi.Comm
	agreements int
}

func (s *seat) ok(call string, err error) bool { return s.rank.ok(s.team, call, err) }

// okOrRevoke is ok for a call after whose failure other ranks might wait in vain.
func (s *seat) okOrRevoke(call string, err error) bool {
	ok := s.ok(call, err)
	if !ok {
		s.revoke()
	}
	return ok
}

func (s *seat) revoke() {
	s.team.revoked = true
	s.ok("Revoke", s.c.Revoke())
}

// take returns the rank's seat in a communicator that has just been made.
func (k *rank) take(t *team, c *mpi.Comm) *seat {
	members := k.membersOf(c)
	k.must(slices.Equal(members, t.members) && members[c.Rank()] == k.self, "it is rank %d of %v, and not in %v", c.Rank(), members, t.members)
	return &seat{rank: k, team: t, c: c}
}

func (k *rank) membersOf(c *mpi.Comm) []int {
	members, err := c.Group().Translate(k.world.Group(), upTo(c.Size())...)
	k.must(err == nil, "Translate: %v", err)
	return members
}

// A scene is a pattern of calls, which has been drawn for a team. Playing it reports whether all succeeded.
type scene func(*seat) bool

type act struct {
	derivation   string // how the communicators are made; empty to use the one that is there
	priority     mpi.Priority
	colors, keys []int
	teams        []*team // by color
	scenes       [][]scene
	agrees       bool
	shrinks      bool // even if nothing has failed
}

var derivations = []string{"Dup", "Idup", "DupWithPriority", "Split"}

func (r *run) drawAct(t *team) *act {
	size := len(t.members)
	a := &act{
		derivation: pick(r.dice, "", pick(r.dice, derivations...)), priority: pick(r.dice, mpi.Low, mpi.High),
		colors: make([]int, size), keys: make([]int, size), agrees: r.wary || r.oneIn(8), shrinks: r.oneIn(8),
	}
	if r.clogged && a.derivation == "" {
		a.derivation = "Dup"
	}
	for i := range size {
		if a.derivation == "Split" {
			a.colors[i], a.keys[i] = pick(r.dice, -1, 0, 0, 0, 0, 1, 1), r.IntN(3)
		}
	}
	order := upTo(size)
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(a.keys[i], a.keys[j]) })
	for color := range slices.Max(a.colors) + 1 {
		part := t
		if a.derivation != "" {
			part = newTeam(nil)
			for _, i := range order {
				if a.colors[i] == color {
					part.members = append(part.members, t.members[i])
				}
			}
		}
		a.teams, a.scenes = append(a.teams, part), append(a.scenes, r.drawScenes(len(part.members)))
	}
	return a
}

func (r *run) drawScenes(size int) (scenes []scene) {
	if size == 0 {
		return nil
	}
	kinds := []func(int) scene{r.drawMessages, r.drawCollectives, r.drawWindow}
	shuffle(r.dice, kinds)
	for _, draw := range kinds[:pick(r.dice, 1, 1, 1, 1, 2, 3)] {
		scenes = append(scenes, draw(size))
	}
	if revoker := r.IntN(size); r.revokes && r.oneIn(2) {
		scenes = append(scenes, func(s *seat) bool {
			if s.c.Rank() != revoker {
				return true
			}
			s.h.Sleep(s.span(time.Microsecond, time.Millisecond))
			s.revoke()
			return false
		})
	}
	return scenes
}

// perform reports whether the rank came to the end of the program.
func (k *rank) perform() bool {
	world := k.take(k.whole, k.world)
	world.ballast("Bsend", func(other int) error { return mpi.Bsend(world.c, []byte{}, other, 0) })
	s := world
	for i := range k.acts {
		if k.relapses {
			k.h.Sleep(k.patience / 2)
		}
		if s.team.acts[i] == nil {
			s.team.acts[i] = k.drawAct(s.team)
		}
		k.arm(i)
		a := s.team.acts[i]
		ok := s.act(a)
		switch {
		case a.agrees:
			if s.agree(ok) && !a.shrinks {
				continue
			}
			if s = s.shrink(); s == nil {
				return false
			}
		case i+1 < k.acts:
			s.ok("Barrier", s.c.Barrier()) // or a wildcard might match a message of the next act
		}
	}
	if !k.wary {
		world.ballast("Recv", func(other int) error {
			_, err := mpi.Recv(world.c, []byte{}, other, 0)
			return err
		})
	}
	return true
}

// ballast makes a call for each of the messages that clog a run.
func (s *seat) ballast(call string, with func(other int) error) {
	if !s.clogged {
		return
	}
	s.seen["clogged"]++
	for i := range s.c.Size() * s.limit.messages {
		s.ok(call, with(i%s.c.Size()))
	}
}

func (s *seat) act(a *act) bool {
	color, on := a.colors[s.c.Rank()], s
	if a.derivation != "" {
		c, err := s.derive(a)
		defer func() { s.ok("Close", c.Close()) }()
		ok := s.okOrRevoke(a.derivation, err)
		if s.wary {
			ok = s.agree(ok) // it may have failed at only some ranks
		}
		if !ok {
			return false
		}
		if s.must((c == nil) == (color < 0), "color %d gave %v", color, c); c == nil {
			return true
		}
		on = s.take(a.teams[color], c)
	}
	var parts []func() bool
	for _, play := range a.scenes[color] {
		parts = append(parts, func() bool { return play(on) })
	}
	return s.together(parts...)
}

func (s *seat) derive(a *act) (*mpi.Comm, error) {
	switch s.dawdle(); a.derivation {
	case "Dup":
		return s.c.Dup()
	case "Idup":
		pending := s.c.Idup()
		s.dawdle()
		return pending.Comm()
	case "DupWithPriority":
		return s.c.DupWithPriority(a.priority)
	}
	return s.c.Split(a.colors[s.c.Rank()], a.keys[s.c.Rank()])
}

// A verdict is what Agree returned to a rank.
type verdict struct {
	rank int
	flag uint64
	dead []int
}

// agree reports whether all ranks are there, and have succeeded. Each clears its own bit, and the highest if it has failed.
func (s *seat) agree(ok bool) bool {
	const succeeded = 1 << 63
	own := ^uint64(1 << s.c.Rank())
	if !ok {
		own &^= succeeded
	}
	number := s.agreements
	s.agreements++
	flag, dead, err := s.c.Agree(own)
	if !s.ok("Agree", err) {
		return false
	}
	s.learn(fmt.Sprintf("%v agree on %x without %v", s.team.members, flag, dead))
	for rank, member := range s.team.members {
		if slices.Contains(dead, rank) {
			s.must(s.mayMiss(member), "Agree took rank %d for dead", member)
		} else {
			s.must(flag>>rank&1 == 0, "Agree lacks the flag of rank %d", member)
		}
	}
	s.must(flag&^own == 0 || slices.Contains(dead, s.c.Rank()), "Agree lost this rank's failure")
	v := verdict{s.c.Rank(), flag, dead}
	for _, w := range s.team.verdicts[number] {
		apart := slices.Contains(v.dead, w.rank) || slices.Contains(w.dead, v.rank)
		s.must(apart || v.flag == w.flag && slices.Equal(v.dead, w.dead), "Agree gave both %+v and %+v", v, w)
	}
	s.team.verdicts[number] = append(s.team.verdicts[number], v)
	s.seen.note("agreement on a death", len(dead) > 0)
	return flag&succeeded != 0 && len(dead) == 0
}

// shrink returns nil if the job goes on without the rank, or not at all.
func (s *seat) shrink() *seat {
	s.shrinking = true
	c, err := s.c.Shrink()
	if s.shrinking = false; errors.Is(err, mpi.ErrCutOff) {
		s.learn(err.Error())
		missing := slices.DeleteFunc(slices.Clone(s.team.members), func(member int) bool { return !s.mayMiss(member) })
		outvoted := 2*len(missing) > len(s.team.members) || 2*len(missing) == len(s.team.members) && missing[0] == s.team.members[0]
		s.must(outvoted || slices.Contains(missing, s.self), "Shrink failed without cause: %v", err)
		s.seen["ErrCutOff"]++
		return nil
	}
	if !s.ok("Shrink", err) {
		return nil
	}
	members := s.membersOf(c)
	s.learn(fmt.Sprint("the survivors are ", members))
	for _, member := range s.team.members {
		s.must(slices.Contains(members, member) || s.mayMiss(member), "Shrink left out rank %d", member)
	}
	for _, other := range s.shrunk {
		s.must(within(members, other.members) || within(other.members, members), "both %v and %v go on", members, other.members)
	}
	name := fmt.Sprint(members)
	if s.team.heirs[name] == nil {
		s.team.heirs[name] = newTeam(members)
		s.shrunk = append(s.shrunk, s.team.heirs[name])
	}
	if s.c != s.world {
		s.ok("Close", s.c.Close())
	}
	s.seen.note("fewer ranks", len(members) < len(s.team.members))
	return s.take(s.team.heirs[name], c)
}

func within(part, whole []int) bool {
	return !slices.ContainsFunc(part, func(member int) bool { return !slices.Contains(whole, member) })
}
