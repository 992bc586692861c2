package mpi

import (
	"errors"
	"fmt"
	"slices"

	"github.com/verbena-mpi/verbena/coll/mapping"
)

// An Edge of a graph leads From one rank To another, or to itself, and may occur several times. Its Weight, from 0 to
// 2³¹ - 1, says how much traffic it carries compared with the others. If all of a graph's weights are zero, all count alike.
type Edge = mapping.Edge

// An end is an edge, as it is sent to one of its two ranks.
type end struct {
	Neighbour
	outgoing bool
}

// DistGraphCreate returns a communicator whose topology has all the edges that any rank gives. Edges that one rank gives keep
// their order among a rank's neighbours, and duplicates have the same order at both ends. It is collective.
//
// With reorder, which must be the same at all ranks, they may be renumbered so that heavy edges stay within hosts and
// switches. Edges always name ranks of the new communicator. No data of the program's moves.
func (c *Comm) DistGraphCreate(edges []Edge, reorder bool) (*Comm, error) {
	return c.distGraph("DistGraphCreate", edges, nil, reorder, func(graph *Comm) error {
		parcels := map[int][]end{}
		for _, e := range edges {
			parcels[e.From] = append(parcels[e.From], end{Neighbour{e.To, e.Weight}, true})
			parcels[e.To] = append(parcels[e.To], end{Neighbour{e.From, e.Weight}, false})
		}
		return graph.connect(parcels)
	})
}

// DistGraphCreateAdjacent is [Comm.DistGraphCreate] where each rank gives the edges into and out of its own number, in the
// order that they are to have. So each edge is given at both ends, with the same weight. If the ranks are renumbered, these
// neighbours go to the one that gets the caller's present number.
func (c *Comm) DistGraphCreateAdjacent(sources, destinations []Neighbour, reorder bool) (*Comm, error) {
	const name = "DistGraphCreateAdjacent"
	if err := c.refusesInter(name); err != nil {
		return nil, err
	}
	var in, out []Edge
	var ends []end
	for _, n := range sources {
		in, ends = append(in, Edge{From: n.Rank, To: c.Rank(), Weight: n.Weight}), append(ends, end{n, false})
	}
	for _, n := range destinations {
		out, ends = append(out, Edge{From: c.Rank(), To: n.Rank, Weight: n.Weight}), append(ends, end{n, true})
	}
	return c.distGraph(name, out, in, reorder, func(graph *Comm) error {
		if err := graph.connect(map[int][]end{c.Rank(): ends}); err != nil {
			return err
		}
		return graph.checkEnds()
	})
}

// distGraph orders the ranks for the edges, and has connect give them their topology. Echoes are checked, but not weighed.
func (c *Comm) distGraph(name string, edges, echoes []Edge, reorder bool, connect func(*Comm) error) (*Comm, error) {
	if err := c.refusesInter(name); err != nil {
		return nil, err
	}
	objection := invalid(name, checkEdges(slices.Concat(edges, echoes), c.Size()))
	graph, err := c.ifUnanimous(fmt.Sprintf("%s with reorder %t", name, reorder), objection, func(c *Comm) (*Comm, error) {
		return c.arrange(c.Size(), reorder, func() ([]Edge, error) { return collect(c, edges) })
	})
	if err != nil {
		return nil, err
	}
	view := graph.view()
	view.ctx = c.ctx
	if err := connect(&view); err != nil {
		return nil, errors.Join(err, graph.Close())
	}
	graph.topology = view.topology
	return graph, nil
}

func checkEdges(edges []Edge, vertices int) error {
	for _, e := range edges {
		if err := e.Check(vertices); err != nil {
			return err
		}
	}
	return nil
}

// connect gives each rank the topology of the ends that are sent to it.
func (c *Comm) connect(parcels map[int][]end) error {
	ends, err := deliver(c, parcels)
	var sources, destinations []Neighbour
	for _, e := range ends {
		if e.outgoing {
			destinations = append(destinations, e.Neighbour)
		} else {
			sources = append(sources, e.Neighbour)
		}
	}
	c.topology = newTopology(DistGraphTopology, sources, destinations)
	return err
}

// checkEnds makes sure that every edge is known at both ends. Otherwise a neighbourhood collective would wait for ever.
func (c *Comm) checkEnds() error {
	parcels := map[int][]Neighbour{}
	for _, n := range c.topology.destinations {
		parcels[n.Rank] = append(parcels[n.Rank], Neighbour{c.Rank(), n.Weight})
	}
	senders, err := deliver(c, parcels)
	if err != nil {
		return err
	}
	var objection error
	if n, sent, expected := difference(senders, c.topology.sources); sent != expected {
		objection = fmt.Errorf("%w: edges of weight %d from rank %d to rank %d: %d were given at their source, and %d at their destination",
			ErrMismatch, n.Weight, n.Rank, c.Rank(), sent, expected)
	}
	_, err = c.ifUnanimous("", objection, func(*Comm) (*Comm, error) { return nil, nil })
	return err
}

// difference finds a neighbour that two lists do not have equally often, and returns how often each does.
func difference(a, b []Neighbour) (n Neighbour, inA, inB int) {
	counts := map[Neighbour][2]int{}
	for i, list := range [...][]Neighbour{a, b} {
		for _, n := range list {
			count := counts[n]
			count[i]++
			counts[n] = count
		}
	}
	for _, n := range slices.Concat(a, b) {
		if count := counts[n]; count[0] != count[1] {
			return n, count[0], count[1]
		}
	}
	return Neighbour{}, 0, 0
}
