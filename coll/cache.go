package coll

// The bounds of a cache. A task takes about 250 bytes.
const (
	cacheLists = 256
	cacheTasks = 1 << 15
)

// A Cache keeps the plans of recent calls, within bounds on their number and on their total length. The longest does not
// count towards that, or it could push out the short ones of its own loop. The zero value is ready to use. It has no lock.
type Cache struct {
	entries map[cacheKey]*entry
	last    [endKinds]*entry // a loop mostly repeats its last call of each kind, which then needs no hashing
	tasks   int
	clock   uint64
	misses  uint64
}

type cacheKey struct {
	Shape
	blocks uint64 // a hash
}

type entry struct {
	key     cacheKey
	in, out Blocks
	plan    *Plan
	used    uint64
}

func (e *entry) serves(call *Call) bool {
	return e != nil && e.key.Shape == call.Shape && (!call.Kind.Varies() || e.in.equal(&call.In) && e.out.equal(&call.Out))
}

// weight is in tasks, of which a few blocks weigh as much as one.
func (e *entry) weight() int { return e.plan.List.Len() + (len(e.in.Counts)+len(e.out.Counts))/16 }

// Plan is [Build], but returns the same plan, without allocating, when a call is repeated.
func (c *Cache) Plan(call *Call) (*Plan, error) {
	var e *entry
	if call.Kind.valid() {
		e = c.last[call.Kind]
	}
	if !e.serves(call) {
		var err error
		if e, err = c.find(call); err != nil {
			return nil, err
		}
		c.last[call.Kind] = e
	}
	c.clock++
	e.used = c.clock
	return e.plan, nil
}

func (c *Cache) find(call *Call) (*entry, error) {
	key := cacheKey{call.Shape, call.Out.hash(call.In.hash(0))}
	if e := c.entries[key]; e.serves(call) {
		return e, nil
	} else if e != nil {
		c.drop(e)
	}
	// Building from a copy lets the caller's call stay on its stack.
	own := &Call{call.Shape, call.In.clone(), call.Out.clone()}
	plan, err := Build(own)
	if err != nil {
		return nil, err
	}
	if c.entries == nil {
		c.entries = make(map[cacheKey]*entry)
	}
	e := &entry{key: key, in: own.In, out: own.Out, plan: plan, used: c.clock + 1}
	c.entries[key] = e
	c.misses++
	for c.tasks += e.weight(); c.overfull(); {
		c.drop(c.oldest())
	}
	return e, nil
}

func (c *Cache) overfull() bool {
	if len(c.entries) > cacheLists {
		return true
	}
	longest := 0
	if c.tasks > cacheTasks {
		for _, e := range c.entries {
			longest = max(longest, e.weight())
		}
	}
	return c.tasks-longest > cacheTasks
}

// oldest finds the least recently used entry. The search costs about as much as building a short list.
func (c *Cache) oldest() (oldest *entry) {
	for _, e := range c.entries {
		if oldest == nil || e.used < oldest.used {
			oldest = e
		}
	}
	return oldest
}

func (c *Cache) drop(e *entry) {
	delete(c.entries, e.key)
	c.tasks -= e.weight()
	if c.last[e.key.Kind] == e {
		c.last[e.key.Kind] = nil
	}
}

// CacheCounters say how often a [Cache] had a call's plan, and how often it built one.
type CacheCounters struct{ Hits, Misses uint64 }

// Counters returns the totals since the cache was made.
func (c *Cache) Counters() CacheCounters { return CacheCounters{c.clock - c.misses, c.misses} }
