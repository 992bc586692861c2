package nictest

import (
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/verbs"
)

// An End is a queue pair with completion queues of its own. Its methods fail the test on an error.
type End struct {
	*Node
	QP             verbs.QP
	SendCQ, RecvCQ verbs.CQ

	events  []verbs.Event
	changed verbs.Cond
}

// NewEnd returns an end that is not yet connected. It supplies the completion queues that config lacks.
func (n *Node) NewEnd(config verbs.QPConfig) *End {
	var err error
	for _, cq := range []*verbs.CQ{&config.SendCQ, &config.RecvCQ} {
		if *cq == nil {
			*cq, err = n.CreateCQ(verbs.CQConfig{})
			require.NoError(n.t, err)
		}
	}
	end := &End{Node: n, SendCQ: config.SendCQ, RecvCQ: config.RecvCQ}
	onEvent := config.OnEvent
	config.OnEvent = func(e verbs.Engine, event verbs.Event) {
		end.events = append(end.events, event)
		end.changed.Signal()
		if onEvent != nil {
			onEvent(e, event)
		}
	}
	end.QP, err = n.PD.CreateQP(config)
	require.NoError(n.t, err)
	return end
}

// Pair returns a new connection between two nodes.
func Pair(from, to *Node) (a, b *End) {
	a, b = from.NewEnd(verbs.QPConfig{}), to.NewEnd(verbs.QPConfig{})
	a.Connect(b)
	return a, b
}

// Offer returns an accept function that answers with the end's queue pair.
func (e *End) Offer(privateData []byte) verbs.AcceptFunc {
	return func(verbs.Engine, verbs.ConnRequest) (verbs.QP, []byte, error) { return e.QP, privateData, nil }
}

// Dial connects to service 0 of a node.
func (e *End) Dial(to *Node, privateData []byte) ([]byte, error) {
	return e.QP.Connect(e.t.Context(), to.Addr(), verbs.ConnParams{PrivateData: privateData})
}

// Connect returns when both ends are established.
func (e *End) Connect(to *End) {
	stop := to.Serve(to.Offer(nil))
	_, err := e.Dial(to.Node, nil)
	require.NoError(e.t, err)
	require.Equal(e.t, verbs.Established, to.Event(0).Kind)
	stop()
}

// Event waits for the end's i-th event.
func (e *End) Event(i int) (event verbs.Event) {
	e.Inside(func(engine verbs.Engine) {
		require.NoError(e.t, verbs.Await(e.t.Context(), e.Device, engine, &e.changed, func() bool { return i < len(e.events) }))
		event = e.events[i]
	})
	return event
}

// Events returns those so far.
func (e *End) Events() (events []verbs.Event) {
	e.Inside(func(verbs.Engine) { events = slices.Clone(e.events) })
	return events
}

// Post posts to the send queue.
func (e *End) Post(wrs ...verbs.SendWR) { require.NoError(e.t, e.QP.PostSend(wrs...)) }

// PostRecv posts one receive.
func (e *End) PostRecv(id uint64, buf []byte) {
	require.NoError(e.t, e.QP.PostRecv(verbs.RecvWR{ID: id, Buf: buf}))
}

// Next waits for one completion.
func (n *Node) Next(cq verbs.CQ) verbs.Completion {
	var one [1]verbs.Completion
	_, err := cq.Wait(n.t.Context(), one[:])
	require.NoError(n.t, err)
	return one[0]
}

// Do posts a request and waits for its outcome.
func (e *End) Do(wr verbs.SendWR) verbs.Status {
	e.Post(wr)
	return e.Next(e.SendCQ).Status
}

// Ping makes one round trip that needs nothing of the peer's program.
func (e *End) Ping() { require.Equal(e.t, verbs.Success, e.Do(verbs.SendWR{Opcode: verbs.Write})) }

// Expect checks the next completions of a queue. Their IDs must count from zero.
func (n *Node) Expect(cq verbs.CQ, statuses ...verbs.Status) {
	n.t.Helper()
	for id, status := range statuses {
		c := n.Next(cq)
		require.Equal(n.t, uint64(id), c.ID)
		require.Equal(n.t, status, c.Status, "request %d", id)
	}
}

// Transfer sends a message of n bytes to the peer, and checks that it arrives.
func (e *End) Transfer(to *End, n int) {
	e.t.Helper()
	sent, got := Bytes(1, n), make([]byte, n)
	to.PostRecv(0, got)
	require.Equal(e.t, verbs.Success, e.Do(verbs.SendWR{Buf: sent}))
	to.Expect(to.RecvCQ, verbs.Success)
	require.True(e.t, slices.Equal(sent, got), "the message changed")
}
