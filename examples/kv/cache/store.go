package cache

import (
	"container/list"
	"math"
	"time"
)

// itemOverhead is about what an item takes besides its key and value: itself, and its places in the list and the map.
const itemOverhead = 160

// An item's value is never changed or reused. So a client may go on reading one that has been replaced or evicted.
type item struct {
	key     string
	value   []byte
	expires time.Duration
}

func (i *item) cost() int { return itemOverhead + len(i.key) + cap(i.value) }

// A store holds items up to a number of bytes, and then evicts the least recently used.
type store struct {
	limit, used int
	evictions   int
	items       map[string]*list.Element
	recent      list.List // of *item, latest first
}

// find returns the key's item, unless that has expired.
func (s *store) find(key []byte, now time.Duration) *list.Element {
	e := s.items[string(key)]
	if e != nil && e.Value.(*item).expires <= now {
		s.drop(e)
		return nil
	}
	return e
}

func (s *store) get(key []byte, now time.Duration) ([]byte, kind) {
	e := s.find(key, now)
	if e == nil {
		return nil, notFound
	}
	s.recent.MoveToFront(e)
	return e.Value.(*item).value, done
}

// set keeps the value.
func (s *store) set(key, value []byte, now, ttl time.Duration) kind {
	fresh := &item{string(key), value, math.MaxInt64}
	if ttl > 0 && ttl < math.MaxInt64-now {
		fresh.expires = now + ttl
	}
	if fresh.cost() > s.limit {
		return tooLarge
	}
	s.remove(key, now)
	for ; fresh.cost() > s.limit-s.used; s.evictions++ {
		s.drop(s.recent.Back())
	}
	s.items[fresh.key] = s.recent.PushFront(fresh)
	s.used += fresh.cost()
	return done
}

func (s *store) remove(key []byte, now time.Duration) kind {
	e := s.find(key, now)
	if e == nil {
		return notFound
	}
	s.drop(e)
	return done
}

func (s *store) drop(e *list.Element) {
	old := s.recent.Remove(e).(*item)
	delete(s.items, old.key)
	s.used -= old.cost()
}
