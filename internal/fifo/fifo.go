// Package fifo is a queue that allocates only to grow.
package fifo

// A Queue is a ring of values. Its zero value is empty.
type Queue[T any] struct {
	ring    []T // a power of two long
	head, n int
}

// Len is the number of values.
func (q *Queue[T]) Len() int { return q.n }

// At points to the i-th oldest value, until the next Push or Pop.
func (q *Queue[T]) At(i int) *T { return &q.ring[(q.head+i)&(len(q.ring)-1)] }

// Push adds v at the back.
func (q *Queue[T]) Push(v T) {
	if q.n == len(q.ring) {
		q.grow()
	}
	*q.At(q.n) = v
	q.n++
}

// Pop removes the oldest value. The queue must not be empty.
func (q *Queue[T]) Pop() T {
	var zero T
	slot := &q.ring[q.head]
	v := *slot
	*slot = zero
	q.head = (q.head + 1) & (len(q.ring) - 1)
	q.n--
	return v
}

func (q *Queue[T]) grow() {
	ring := make([]T, max(2*len(q.ring), 2))
	n := copy(ring, q.ring[q.head:])
	copy(ring[n:], q.ring[:q.head])
	q.ring, q.head = ring, 0
}
