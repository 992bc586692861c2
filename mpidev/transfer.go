package mpidev

// A transferTable gives the operations in rendezvous the ids by which peers name them. A serial number in the id
// exposes one that is stale.
type transferTable struct {
	slots  []*op
	free   []uint32
	serial uint32
}

func (t *transferTable) add(o *op) {
	if len(t.free) == 0 {
		t.free = append(t.free, uint32(len(t.slots)))
		t.slots = append(t.slots, nil)
	}
	slot := t.free[len(t.free)-1]
	t.free = t.free[:len(t.free)-1]
	t.serial = max(t.serial+1, 1)
	t.slots[slot], o.id = o, uint64(t.serial)<<32|uint64(slot)
}

func (t *transferTable) remove(o *op) {
	t.slots[uint32(o.id)] = nil
	t.free = append(t.free, uint32(o.id))
	o.id = 0
}

func (t *transferTable) idAt(slot uint32) uint64 {
	if uint64(slot) < uint64(len(t.slots)) && t.slots[slot] != nil {
		return t.slots[slot].id
	}
	return 0
}

func (t *transferTable) find(id uint64, p *peer) *op {
	if slot := uint32(id); uint64(slot) < uint64(len(t.slots)) {
		if o := t.slots[slot]; o != nil && o.id == id && o.peer == p {
			return o
		}
	}
	return nil
}

func (t *transferTable) all(yield func(*op) bool) {
	for _, o := range t.slots {
		if o != nil && !yield(o) {
			return
		}
	}
}

// failTransfers ends the rendezvous that are chosen.
func (d *Device) failTransfers(err error, chosen func(*op) bool) {
	failEach(d.transfers.all, chosen, func(o *op) { o.finish(err) })
}
