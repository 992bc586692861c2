package offload

import "slices"

// link tells each task who waits for it.
func (l *List) link() {
	l.needs = make([]int32, len(l.tasks))
	for id := range l.tasks {
		t := &l.tasks[id]
		for _, input := range t.Inputs {
			l.tasks[input-1].waiters = append(l.tasks[input-1].waiters, int32(id))
		}
		if l.needs[id] = int32(len(t.Inputs)); t.Op == Any {
			l.needs[id] = 1
		}
	}
}

// index works out what every run of the list would otherwise have to.
func (l *List) index() {
	for id := range l.tasks {
		t := &l.tasks[id]
		if l.needs[id] == 0 {
			l.roots = append(l.roots, int32(id))
		}
		t.class = classOf(&t.Spec)
		for later := t.class + 1; later < numClasses; later++ {
			l.classStart[later]++
		}
		for _, ref := range [...]Ref{t.Dst, t.A, t.B} {
			l.extent[ref.Slot] = max(l.extent[ref.Slot], ref.End())
		}
		t.optional = t.Op == Wait && len(t.waiters) > 0 &&
			!slices.ContainsFunc(t.waiters, func(w int32) bool { return l.tasks[w].Op != Any })
		if !t.optional {
			l.required++
		}
		if !t.Op.isLocal() {
			t.transfer = int32(l.transfers)
			l.transfers++
		}
		if t.Op.hasEndpoint() {
			l.endpoints = append(l.endpoints, t.Endpoint)
		}
		if t.Op == Recv && l.allowsFusion {
			t.fused = l.soleReader(t)
		}
		if t.Op == Calc {
			l.hasCalc, l.calcUnit = true, gcd(l.calcUnit, t.Dst.Len)
		}
	}
	slices.Sort(l.endpoints)
	l.endpoints = slices.Clip(slices.Compact(l.endpoints))
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
