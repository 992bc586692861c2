package offload

// A Port carries the transfers of one run, and hears how the run ends. The run never calls it from inside one of these
// methods: what such a method causes, by [Transfer.Done] or [Run.Fail], follows when it has returned.
type Port interface {
	// Start begins a transfer. Transfers between two endpoints match by tag, not by order.
	Start(t *Transfer)
	// Abort is called once if the run fails. The port then ends every transfer that it has started, now or later.
	Abort(err error)
	// Finish is called once, with the run's first error, when no task or transfer touches its buffers any more. The run
	// is back in the pool by then, and must not be used again.
	Finish(err error)
}

// A Transfer is a SEND or RECV task under way. The run owns it, and lends it to the port from [Port.Start] until Done.
type Transfer struct {
	Send     bool
	Endpoint int
	Tag      uint32
	Buf      Buffer

	run  *Run
	task int32
}

// Done says that the port has finished with the transfer and its buffer. An error fails the run. The port calls Done
// exactly once, and may do so before [Port.Start] returns.
func (t *Transfer) Done(err error) {
	r := t.run
	if r == nil {
		panic("offload: Done on a transfer that is not under way")
	}
	t.run, t.Buf = nil, nil // a pooled run must not keep the caller's memory alive
	r.inFlight--
	if r.err == nil {
		r.err = err
	}
	r.complete(t.task)
	r.advance()
}
