package sim

// A fifo is a queue that reuses its storage.
type fifo[T any] struct {
	items []T
	head  int
}

func (q *fifo[T]) len() int    { return len(q.items) - q.head }
func (q *fifo[T]) first() T    { return q.items[q.head] }
func (q *fifo[T]) push(item T) { q.items = append(q.items, item) }

func (q *fifo[T]) pop() T {
	item := q.first()
	q.head++
	if q.head >= q.len() {
		q.items, q.head = q.items[:copy(q.items, q.items[q.head:])], 0
	}
	return item
}
