package mpi

import (
	"crypto/sha256"
	"fmt"
	"slices"
)

// GraphCreate returns a communicator whose rank r has the neighbours adjacency[r], or nil at the ranks that it has no need
// of. It is collective, and all ranks must give the same arguments, so [Comm.DistGraphCreate] suits large jobs better.
// Reorder is as for that.
//
// A rank receives from the ranks that list it: in the order of its own list if they are the same, and else in theirs.
func (c *Comm) GraphCreate(adjacency [][]int, reorder bool) (*Comm, error) {
	if err := c.refusesInter("GraphCreate"); err != nil {
		return nil, err
	}
	edges, objection := graphEdges(adjacency, c.Size())
	words := fmt.Sprintf("GraphCreate with %d vertices, %d edges that hash to %.8x, and reorder %t",
		len(adjacency), len(edges), sha256.Sum256(bytesOf(edges)), reorder)
	graph, err := c.ifUnanimous(words, invalid("GraphCreate", objection), func(c *Comm) (*Comm, error) {
		return c.arrange(len(adjacency), reorder, func() ([]Edge, error) { return edges, nil })
	})
	if graph == nil {
		return nil, err
	}
	var sources []Neighbour
	for _, e := range edges {
		if e.To == graph.Rank() {
			sources = append(sources, Neighbour{Rank: e.From})
		}
	}
	destinations := unweighted(adjacency[graph.Rank()])
	if _, in, out := difference(sources, destinations); in == out {
		sources = destinations
	}
	graph.topology = newTopology(GraphTopology, sources, destinations)
	graph.topology.adjacency = cloneLists(adjacency)
	return graph, nil
}

// GraphMap returns the rank that [Comm.GraphCreate] with reordering would give the caller, or [ProcNull]. It needs no message.
func (c *Comm) GraphMap(adjacency [][]int) (int, error) {
	if err := c.refusesInter("GraphMap"); err != nil {
		return ProcNull, err
	}
	edges, err := graphEdges(adjacency, c.Size())
	if err != nil {
		return ProcNull, invalid("GraphMap", err)
	}
	return c.mapped(len(adjacency), edges)
}

// Graph returns what [Comm.GraphCreate] was given.
func (c *Comm) Graph() ([][]int, error) {
	if err := c.needs(GraphTopology); err != nil {
		return nil, err
	}
	return cloneLists(c.topology.adjacency), nil
}

func graphEdges(adjacency [][]int, ranks int) (edges []Edge, err error) {
	if len(adjacency) > ranks {
		return nil, fmt.Errorf("a graph of %d vertices needs more than the communicator's %d ranks", len(adjacency), ranks)
	}
	for from, neighbours := range adjacency {
		for _, to := range neighbours {
			edges = append(edges, Edge{From: from, To: to})
		}
	}
	return edges, checkEdges(edges, len(adjacency))
}

func cloneLists(lists [][]int) [][]int {
	lists = slices.Clone(lists)
	for i := range lists {
		lists[i] = slices.Clone(lists[i])
	}
	return lists
}
