package coll

import "github.com/verbena-mpi/verbena/offload"

// The bounds of a cache. A task takes about 150 bytes.
const (
	cacheLists = 256
	cacheTasks = 1 << 15
)

// A Cache keeps the lists of recent calls, within bounds on their number and on their total length. It always keeps the
// last one, however long. The zero value is ready to use. It has no lock.
type Cache struct {
	entries map[Call]*entry
	last    [endKinds]*entry // a loop mostly repeats its last call of each kind, which then needs no hashing
	tasks   int
	clock   uint64
}

type entry struct {
	call Call
	list *offload.List
	used uint64
}

// List is [Build], but returns the same list, without allocating, when a call is repeated.
func (c *Cache) List(call Call) (*offload.List, error) {
	var e *entry
	if call.Kind.valid() {
		e = c.last[call.Kind]
	}
	if e == nil || e.call != call {
		var err error
		if e, err = c.find(call); err != nil {
			return nil, err
		}
		c.last[call.Kind] = e
	}
	c.clock++
	e.used = c.clock
	return e.list, nil
}

func (c *Cache) find(call Call) (*entry, error) {
	if e := c.entries[call]; e != nil {
		return e, nil
	}
	list, err := Build(call)
	if err != nil {
		return nil, err
	}
	c.tasks += list.Len()
	for len(c.entries) > 0 && (len(c.entries) >= cacheLists || c.tasks > cacheTasks) {
		c.evict()
	}
	if c.entries == nil {
		c.entries = make(map[Call]*entry)
	}
	e := &entry{call: call, list: list}
	c.entries[call] = e
	return e, nil
}

// evict drops the least recently used list. The search costs about as much as building a short one.
func (c *Cache) evict() {
	var oldest *entry
	for _, e := range c.entries {
		if oldest == nil || e.used < oldest.used {
			oldest = e
		}
	}
	delete(c.entries, oldest.call)
	c.tasks -= oldest.list.Len()
	if c.last[oldest.call.Kind] == oldest {
		c.last[oldest.call.Kind] = nil
	}
}
