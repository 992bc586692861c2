package match

// Lists are circular, so a pointer to the head reaches the tail too. An entry has one pair of links for each list.

func (e *Entry[T]) value() *T {
	if e == nil {
		return nil
	}
	return e.owner
}

// appendTo returns the list's head.
func (e *Entry[T]) appendTo(head *Entry[T], link int) *Entry[T] {
	own := &e.links[link]
	if head == nil {
		own.prev, own.next = e, e
		return e
	}
	own.prev, own.next = head.links[link].prev, head
	own.prev.links[link].next, head.links[link].prev = e, e
	return head
}

// removeFrom returns the list's head.
func (e *Entry[T]) removeFrom(head *Entry[T], link int) *Entry[T] {
	own := &e.links[link]
	prev, next := own.prev, own.next
	own.prev, own.next = nil, nil
	if next == e {
		return nil
	}
	prev.links[link].next, next.links[link].prev = next, prev
	if head == e {
		return next
	}
	return head
}

// walk visits the list that e heads.
func (e *Entry[T]) walk(link int, yield func(*T) bool) {
	if e == nil {
		return
	}
	for at, tail := e, e.links[link].prev; ; {
		next := at.links[link].next
		if !yield(at.owner) || at == tail {
			return
		}
		at = next
	}
}
