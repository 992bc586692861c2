package coll

import (
	"errors"
	"fmt"
	"slices"

	"github.com/verbena-mpi/verbena/offload"
)

// ErrSelfEdge is wrapped by the error for a block that a rank sends to itself, and expects in another length.
var ErrSelfEdge = errors.New("the ends of an edge from the rank to itself differ")

// A Neighbourhood is one rank's edges in a topology. It must not change once it has been used.
//
// Each edge has a block. A negative rank stands for nobody, and its block is left alone. The kth edge to a rank matches that
// rank's kth edge from this one.
type Neighbourhood struct {
	Sources, Destinations []int
	// Opposed says that the edges come in pairs which point opposite ways, as in a grid. What is sent one way arrives from
	// the other, even if both lead to the same rank.
	Opposed bool

	first int // the destination that is served first
}

// AllEdges returns an edge to and from each rank, or each remote one, in their order. It is the same one every time.
func (g *Group) AllEdges() *Neighbourhood {
	if g.allEdges.Load() == nil {
		ranks := span(0, g.size)
		if g.whole != nil {
			ranks = span(g.size, g.whole.size)
		}
		// Each rank begins with another, so that they do not converge on one.
		g.allEdges.CompareAndSwap(nil, &Neighbourhood{Sources: ranks, Destinations: ranks, first: g.rank})
	}
	return g.allEdges.Load()
}

// Neighbours turns an Allgather, Allgatherv, Alltoall or Alltoallv into an exchange along the edges of a topology. Its
// blocks are then one for each edge. In place, the input is in Dst, and all of it is read before any is overwritten.
type Neighbours struct {
	Edges *Neighbourhood
	// InLayout and OutLayout, if set, replace the Blocks of an Alltoallv.
	InLayout, OutLayout *Layout
}

// neighbourPlan has one message for each edge, and starts them all at once. Only an edge's ends know its length.
//
// Cost: α + nβ, for n bytes on all of the rank's edges.
func (c *Call) neighbourPlan() (*Plan, error) {
	out, in, err := c.neighbourBlocks()
	if err != nil {
		return nil, err
	}
	p := &Plan{Choice: Choice{Algorithm: Linear}, Bytes: -1}
	s := newSchedule(c, p.Choice)
	t := s.teamOf(span(0, c.Group.Whole().size))
	if err := t.recvOnEdges(out, t.sendOnEdges(in)); err != nil {
		return nil, err
	}
	p.List, err = s.builder.Build()
	return p, err
}

// sendOnEdges returns the blocks that the rank sends to itself.
func (t team) sendOnEdges(in []pieces) (own pieces) {
	edges := t.Neighbours.Edges
	for i := range edges.Destinations {
		edge := (edges.first + i) % len(edges.Destinations)
		switch to := edges.Destinations[edge]; {
		case to < 0:
		case to != t.me:
			t.send(to, t.packed(in[edge]))
		case t.InPlace:
			own = append(own, t.copied(in[edge]))
		default:
			own = append(own, t.packed(in[edge]))
		}
	}
	return own
}

func (t team) recvOnEdges(out []pieces, own pieces) error {
	edges := t.Neighbours.Edges
	for edge := range edges.Sources {
		if edges.Opposed {
			edge ^= 1
		}
		from, dst := edges.Sources[edge], out[edge]
		switch ref, contiguous := dst.whole(); {
		case from < 0:
		case from == t.me && len(own) == 0:
			return errors.New("more edges from the rank to itself end than begin")
		case from == t.me && own[0].Len != dst.bytes():
			return fmt.Errorf("%w: rank %d sends itself %d bytes, and expects %d", ErrSelfEdge, from, own[0].Len, dst.bytes())
		case from == t.me:
			t.copyAll(dst, cutLike(own[0], dst))
			own = own[1:]
		case contiguous && !t.inUse(ref):
			t.recv(from, ref)
		default: // two ranks that each waited for their send to end would never begin to receive
			landing := t.scratch(dst.bytes())
			t.recv(from, landing)
			t.copyAll(dst, cutLike(landing, dst))
		}
	}
	return nil
}

func (s *schedule) inUse(ref offload.Ref) bool {
	return slices.ContainsFunc(s.hazards.before(ref), func(t offload.Task) bool { return t != 0 })
}
