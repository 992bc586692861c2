package model

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/mpi"
)

// The forms of a collective.
const (
	blocking = iota
	started
	persistent
)

var formNames = [...]string{"blocking collective", "started collective", "persistent collective"}

// forms has each collective's three functions, which take the same arguments.
var forms = map[coll.Kind][3]any{
	coll.Barrier:            {(*mpi.Comm).Barrier, (*mpi.Comm).Ibarrier, (*mpi.Comm).BarrierInit},
	coll.Bcast:              {mpi.Bcast[word], mpi.Ibcast[word], mpi.BcastInit[word]},
	coll.Gather:             {mpi.Gather[word], mpi.Igather[word], mpi.GatherInit[word]},
	coll.Gatherv:            {mpi.Gatherv[word], mpi.Igatherv[word], mpi.GathervInit[word]},
	coll.Scatter:            {mpi.Scatter[word], mpi.Iscatter[word], mpi.ScatterInit[word]},
	coll.Scatterv:           {mpi.Scatterv[word], mpi.Iscatterv[word], mpi.ScattervInit[word]},
	coll.Allgather:          {mpi.Allgather[word], mpi.Iallgather[word], mpi.AllgatherInit[word]},
	coll.Allgatherv:         {mpi.Allgatherv[word], mpi.Iallgatherv[word], mpi.AllgathervInit[word]},
	coll.Alltoall:           {mpi.Alltoall[word], mpi.Ialltoall[word], mpi.AlltoallInit[word]},
	coll.Alltoallv:          {mpi.Alltoallv[word], mpi.Ialltoallv[word], mpi.AlltoallvInit[word]},
	coll.Reduce:             {mpi.Reduce[word], mpi.Ireduce[word], mpi.ReduceInit[word]},
	coll.Allreduce:          {mpi.Allreduce[word], mpi.Iallreduce[word], mpi.AllreduceInit[word]},
	coll.ReduceScatter:      {mpi.ReduceScatter[word], mpi.IreduceScatter[word], mpi.ReduceScatterInit[word]},
	coll.ReduceScatterBlock: {mpi.ReduceScatterBlock[word], mpi.IreduceScatterBlock[word], mpi.ReduceScatterBlockInit[word]},
	coll.Scan:               {mpi.Scan[word], mpi.Iscan[word], mpi.ScanInit[word]},
	coll.Exscan:             {mpi.Exscan[word], mpi.Iexscan[word], mpi.ExscanInit[word]},
}

// compose takes the halves of a word for the map x → ax + b, with a odd. It is associative, but not commutative.
func compose(f, g word) word {
	a, b := f>>16|1, g>>16|1
	return a*b<<16 | (f*b+g)&0xffff
}

var composition = mpi.NewOp(compose)

// A collective is one call, or two starts of a persistent one.
type collective struct {
	kind    coll.Kind
	form    int
	choice  coll.Choice // zero for the default
	ordered bool
	inPlace bool
	root    int
	counts  []int    // of each rank's block, or of its vector
	inputs  [][]word // by rank
	entered int
}

func (r *run) drawCollectives(size int) scene {
	calls := make([]*collective, 1+r.IntN(5))
	for i := range calls {
		calls[i] = r.drawCollective(size)
		if i > 0 && r.oneIn(6) {
			*calls[i] = *calls[i-1] // which finds its list and its memory in the caches
		}
	}
	// A failed collective ends at every rank by itself, so all calls are made, and none is followed by Revoke.
	return func(s *seat) bool {
		ok := true
		var ends []func() bool
		for _, k := range calls {
			s.dawdle()
			if end := k.start(s); k.form == blocking {
				ok = end() && ok
			} else {
				ends = append(ends, end)
			}
		}
		for _, end := range ends {
			ok = end() && ok
		}
		return ok
	}
}

func (r *run) drawCollective(size int) *collective {
	k := &collective{
		kind: pick(r.dice, coll.Allreduce, pick(r.dice, coll.Kinds()...), pick(r.dice, coll.Kinds()...), pick(r.dice, coll.Kinds()...)),
		form: r.IntN(3), inPlace: r.oneIn(3), root: r.IntN(size), counts: make([]int, size), inputs: make([][]word, size),
	}
	if k.ordered = r.oneIn(4); !k.ordered && !r.oneIn(3) {
		k.choice.Algorithm = pick(r.dice, coll.Algorithms(k.kind)...)
		if k.choice.Algorithm.HasRadix() {
			k.choice.Radix = pick(r.dice, 0, 2, 3, 4)
		}
		if k.choice.Algorithm.HasSegments() {
			k.choice.Segment = pick(r.dice, 0, 4*kib, 128*kib)
		}
	}
	n := max(r.length(), r.length()) / 4
	if k.hasBlocks() {
		n = min(n, 100*kib/size)
	}
	for i := range size {
		if k.counts[i] = n; k.kind.Varies() {
			k.counts[i] = pick(r.dice, 0, n, r.IntN(n+1))
		}
		if k.inputs[i] = sample[word](r.dice, n); k.hasBlocks() {
			k.inputs[i] = sample[word](r.dice, n*size)
		}
	}
	return k
}

func (k *collective) hasBlocks() bool {
	return k.kind >= coll.Gather && k.kind <= coll.Alltoallv || k.kind == coll.ReduceScatter || k.kind == coll.ReduceScatterBlock
}

func sum(counts []int) (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}

// block is a rank's, where they lie end to end.
func block(buf []word, counts []int, rank int) []word { return buf[sum(counts[:rank]):][:counts[rank]] }

// sendCounts are the blocks of a rank in an alltoall.
func (k *collective) sendCounts(rank int) []int {
	return slices.Concat(k.counts[rank:], k.counts[:rank])
}

// reduction folds part of the inputs of the first ranks.
func (k *collective) reduction(ranks, offset, n int) []word {
	result := slices.Clone(k.inputs[0][offset:][:n])
	for _, input := range k.inputs[1:ranks] {
		for i, x := range input[offset:][:n] {
			if k.ordered {
				result[i] = compose(result[i], x)
			} else {
				result[i] += x
			}
		}
	}
	return result
}

// model returns what a rank gives and what it must get.
func (k *collective) model(rank int) (in, out []word) {
	size, own, n := len(k.counts), k.inputs[rank], k.counts[rank]
	switch k.kind {
	case coll.Barrier:
	case coll.Bcast:
		if out = k.inputs[k.root]; rank == k.root {
			in = out
		}
	case coll.Gather, coll.Gatherv, coll.Allgather, coll.Allgatherv:
		for from, input := range k.inputs {
			if rank == k.root || !k.kind.HasRoot() {
				out = append(out, input[:k.counts[from]]...)
			}
		}
		in = own[:n]
	case coll.Scatter, coll.Scatterv:
		if out = block(k.inputs[k.root], k.counts, rank); rank == k.root {
			in = own[:sum(k.counts)]
		}
	case coll.Alltoall, coll.Alltoallv:
		for from, input := range k.inputs {
			out = append(out, block(input, k.sendCounts(from), rank)...)
		}
		in = own[:sum(k.counts)]
	case coll.ReduceScatter, coll.ReduceScatterBlock:
		in, out = own[:sum(k.counts)], k.reduction(size, sum(k.counts[:rank]), n)
	case coll.Reduce, coll.Allreduce:
		if in = own; rank == k.root || k.kind == coll.Allreduce {
			out = k.reduction(size, 0, n)
		}
	case coll.Scan:
		in, out = own, k.reduction(rank+1, 0, n)
	case coll.Exscan:
		if in = own; rank > 0 {
			out = k.reduction(rank, 0, n)
		}
	}
	return in, out
}

func (k *collective) arguments(c *mpi.Comm, dst, src []word) []any {
	op, blocks := mpi.Sum, mpi.Blocks{Counts: k.counts}
	if k.ordered {
		op = composition
	}
	args := []any{c, dst, src}
	switch k.kind {
	case coll.Barrier:
		args = args[:1]
	case coll.Bcast:
		args = args[:2]
	case coll.Gatherv, coll.Allgatherv:
		args = []any{c, dst, blocks, src}
	case coll.Scatterv:
		args = append(args, blocks)
	case coll.Alltoallv:
		blocks.Counts = k.sendCounts(c.Rank()) // the matrix of counts is symmetric
		args = []any{c, dst, blocks, src, blocks}
	case coll.ReduceScatter:
		args = append(args, k.counts)
	default:
	}
	if k.kind.Reduces() {
		args = append(args, op)
	}
	if k.kind.HasRoot() {
		args = append(args, k.root)
	}
	return args
}

func invoke(f any, args []any) (results []any) {
	in := make([]reflect.Value, len(args))
	for i, arg := range args {
		in[i] = reflect.ValueOf(arg)
	}
	for _, v := range reflect.ValueOf(f).Call(in) {
		results = append(results, v.Interface())
	}
	return results
}

// start makes the call, and returns what ends and checks it.
func (k *collective) start(s *seat) (end func() bool) {
	c, rank := s.c, s.c.Rank()
	if k.choice != (coll.Choice{}) {
		var err error
		c, err = c.Using(fmt.Sprintf("%v=%v", k.kind, k.choice))
		s.must(err == nil, "Using: %v", err)
	}
	in, out := k.model(rank)
	src, dst := copyOf(s.memory, in), blank[word](s.memory, len(out))
	inPlace := len(in) == len(out) && (k.kind == coll.Bcast || k.inPlace && (k.kind.Reduces() || k.kind >= coll.Alltoall) && k.kind != coll.Exscan)
	if inPlace {
		dst = src
	} else if k.kind == coll.Exscan {
		dst = blank[word](s.memory, len(in))
	}
	check := func(err error) bool {
		defer reclaim(dst[:len(out)], src)
		s.must(inPlace || same(src, in), "%v changed its input", k)
		if !s.ok(k.kind.String(), err) {
			return false
		}
		s.must(same(dst[:len(out)], out), "%v has a wrong result", k)
		s.must(k.kind != coll.Barrier || k.entered >= len(k.counts), "%v ended before all ranks had entered", k)
		s.seen[formNames[k.form]]++
		s.seen[k.choice.Algorithm.String()]++
		s.seen.note("ordered reduction", k.ordered && k.kind.Reduces())
		s.seen.note("long collective", 4*k.counts[rank] > 64*kib)
		return true
	}
	k.entered++
	results := invoke(forms[k.kind][k.form], k.arguments(c, dst, src))
	err, _ := results[len(results)-1].(error)
	if k.form == blocking || err != nil {
		return func() bool { return check(err) }
	}
	if k.form == started {
		return func() bool { return check(s.waitErr(results[0].(mpi.Request))) }
	}
	p := results[0].(*mpi.Persistent)
	request := p.Start()
	return func() bool {
		ok := check(s.waitErr(request))
		copy(src, in)
		ok = check(s.waitErr(p.Start())) && ok
		return s.ok("Persistent.Close", p.Close()) && ok
	}
}

func (k *collective) String() string {
	return fmt.Sprintf("%s %v by %v of %v with root %d (in place %v, ordered %v)", formNames[k.form], k.kind, k.choice, k.counts, k.root, k.inPlace, k.ordered)
}
