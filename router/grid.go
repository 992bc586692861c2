package router

// longestSide leaves a message an eighth of a round's items, which by default is most of a packet of 8-byte ones.
const longestSide = 8

// home is the link of a rank's own items.
const home = 0

// A grid is one rank's view of the routes.
//
// The ranks are cut into parts whose sizes differ by at most one, each part is cut again, and so on down to single ranks. At each
// stage a rank passes the items for another part to its counterpart there. That is a grid if the number of ranks has suitable
// factors, and works as well if it has none. Two ranks meet at one stage at most: the one that parts them.
type grid struct {
	stages []stage
	links  []int   // the rank at the end of each
	route  []int32 // the link towards each rank
}

type stage struct {
	first, end int   // of its links
	sources    []int // the ranks that have a link to this one
}

func defaultDimensions(ranks int) int {
	dimensions := 1
	for reach := longestSide; reach < ranks; reach *= longestSide {
		dimensions++
	}
	return dimensions
}

// side returns the shortest side of a cube that has room for the ranks.
func side(ranks, dimensions int) int {
	for s := 2; ; s++ {
		room := 1
		for d := 0; d < dimensions && room < ranks; d++ {
			room *= s
		}
		if room >= ranks {
			return s
		}
	}
}

// A cut divides size ranks, from first on, into parts.
type cut struct{ first, size, parts int }

func (c cut) start(part int) int { return c.first + part*c.size/c.parts }

func (c cut) partOf(rank int) int { return ((rank-c.first+1)*c.parts - 1) / c.size }

// counterpart returns the rank that has the same place in a part as another has in its own. The last of a larger part has no such
// rank in a smaller one. Those are spread, so that no rank gets them all.
func (c cut) counterpart(rank, part int) int {
	own, size := c.partOf(rank), c.start(part+1)-c.start(part)
	place := rank - c.start(own)
	if place == size {
		place = own % size
	}
	return c.start(part) + place
}

func newGrid(rank, ranks, dimensions int) grid {
	g := grid{links: []int{home: rank}, route: make([]int32, ranks)}
	for c := (cut{size: ranks}); c.size > 1; dimensions-- {
		c.parts = side(c.size, dimensions)
		own, s := c.partOf(rank), stage{first: len(g.links)}
		// Each part starts with the next, so that they do not all send to the same one at once.
		for step := 1; step < c.parts; step++ {
			part := (own + step) % c.parts
			for other := c.start(part); other < c.start(part+1); other++ {
				g.route[other] = int32(len(g.links))
			}
			g.links = append(g.links, c.counterpart(rank, part))

			part = (own - step + c.parts) % c.parts
			for other := c.start(part); other < c.start(part+1); other++ {
				if c.counterpart(other, own) == rank {
					s.sources = append(s.sources, other)
				}
			}
		}
		s.end = len(g.links)
		g.stages = append(g.stages, s)
		c = cut{first: c.start(own), size: c.start(own+1) - c.start(own)}
	}
	return g
}
