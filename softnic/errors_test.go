package softnic_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/softnic/internal/nictest"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/verbs"
)

func errorOf[T any](_ T, err error) error { return err }

func TestBadArgumentsAreNamed(t *testing.T) {
	nictest.Simulate(t, sim.Config{}, func(net *nictest.Network) {
		a, b := net.Pair(roce.Config{})
		srq, err := a.PD.CreateSRQ(verbs.SRQConfig{})
		require.NoError(t, err)
		handled, err := a.CreateCQ(verbs.CQConfig{Handler: func(verbs.Engine, *verbs.Completion) {}})
		require.NoError(t, err)
		idle := a.NewEnd(verbs.QPConfig{SRQ: srq})
		a.Serve(idle.Offer(nil))
		dial := func(qp verbs.QP, to netip.AddrPort, data []byte) error {
			return errorOf(qp.Connect(t.Context(), to, verbs.ConnParams{PrivateData: data}))
		}
		var foreignQP error
		b.Inside(func(e verbs.Engine) { foreignQP = e.PostSend(a.QP, &verbs.SendWR{}) })

		for text, err := range map[string]error{
			"completion queue is missing":  errorOf(a.PD.CreateQP(verbs.QPConfig{})),
			"belongs to another device":    errorOf(a.PD.CreateQP(verbs.QPConfig{SendCQ: a.SendCQ, RecvCQ: b.RecvCQ})),
			"shared receive queue is":      errorOf(b.PD.CreateQP(verbs.QPConfig{SendCQ: b.SendCQ, RecvCQ: b.RecvCQ, SRQ: srq})),
			"queue pair is missing":        foreignQP,
			"MaxSend is -1":                errorOf(a.PD.CreateQP(verbs.QPConfig{SendCQ: a.SendCQ, RecvCQ: a.RecvCQ, MaxSend: -1})),
			"MaxRecv is -2":                errorOf(a.PD.CreateSRQ(verbs.SRQConfig{MaxRecv: -2})),
			"no region with key 0x7":       a.PD.DeregisterMR(verbs.MR{RKey: 7}),
			"RECV in a send queue":         a.QP.PostSend(verbs.SendWR{Opcode: verbs.Recv}),
			"opcode 9 in a send queue":     a.QP.PostSend(verbs.SendWR{Opcode: 9}),
			"receives from a shared queue": idle.QP.PostRecv(verbs.RecvWR{}),
			"no room for a completion":     errorOf(a.SendCQ.Wait(t.Context(), nil)),
			"has a handler":                errorOf(handled.Wait(t.Context(), make([]verbs.Completion, 1))),
			"no accept function":           errorOf(a.Listen(1, nil)),
			"already has a listener":       errorOf(a.Listen(0, a.Offer(nil))),
			"connected before":             dial(a.QP, b.Addr(), nil),
			"not an IPv4 address and port": dial(idle.QP, netip.AddrPort{}, nil),
			"29 bytes of private data":     dial(idle.QP, b.Addr(), make([]byte, verbs.MaxPrivateData+1)),
		} {
			assert.ErrorIs(t, err, verbs.ErrInvalid, text)
			assert.ErrorContains(t, err, text)
		}
		a.Transfer(b, 8)
	})
}

func TestFullQueuesKeepWhatFitted(t *testing.T) {
	a := newNode(t).NewEnd(verbs.QPConfig{MaxSend: 2, MaxRecv: 1})
	assert.ErrorIs(t, a.QP.PostSend(verbs.SendWR{ID: 0}, verbs.SendWR{ID: 1}, verbs.SendWR{ID: 2}), verbs.ErrQueueFull)
	assert.ErrorIs(t, a.QP.PostRecv(verbs.RecvWR{ID: 0}, verbs.RecvWR{ID: 1}), verbs.ErrQueueFull)
	require.NoError(t, a.QP.Close())
	assert.Equal(t, 2, a.SendCQ.Poll(make([]verbs.Completion, 8)))
	assert.Equal(t, 1, a.RecvCQ.Poll(make([]verbs.Completion, 8)))
	assert.ErrorIs(t, a.QP.PostSend(verbs.SendWR{}), verbs.ErrClosed)
}

func TestClosedDeviceSaysSo(t *testing.T) {
	a, b := newPair(t)
	require.NoError(t, a.Close())
	for i, err := range []error{
		errorOf(a.AllocPD()),
		errorOf(a.CreateCQ(verbs.CQConfig{})),
		errorOf(a.Listen(0, a.Offer(nil))),
		errorOf(a.PD.RegisterMR(nil, 0)),
		errorOf(a.PD.CreateSRQ(verbs.SRQConfig{})),
		errorOf(a.PD.CreateQP(verbs.QPConfig{SendCQ: a.SendCQ, RecvCQ: a.RecvCQ})),
		errorOf(a.Dial(b.Node, nil)),
		errorOf(a.SendCQ.Wait(t.Context(), make([]verbs.Completion, 1))),
		a.QP.PostSend(verbs.SendWR{}),
		a.QP.PostRecv(verbs.RecvWR{}),
		a.QP.Disconnect(t.Context()),
	} {
		assert.ErrorIs(t, err, verbs.ErrClosed, "call %d", i)
	}
}
