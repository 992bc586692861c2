package conformance

import (
	"errors"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/cm"
	"github.com/verbena-mpi/verbena/verbs/verbstest"
)

func (t *suite) dial(config cm.Config) (*cm.Conn, error) {
	return cm.Dial(t.near.Context(), t.near.Device, t.far.Addr(), t.far.Service, config)
}

// conns returns both ends of a connection that package cm made.
func (t *suite) conns(listener *cm.Listener, dial, accept cm.Config) (client, server *cm.Conn) {
	t.Together(func() {
		var err error
		client, err = t.dial(dial)
		require.NoError(t, err)
	}, func() {
		var err error
		server, err = listener.Accept(t.far.Context(), accept)
		require.NoError(t, err)
	})
	return client, server
}

func (t *suite) TestCMMakesEachTypeReadyForItsFirstMessage() {
	listener := t.listen()
	t.eachSureType(func(kind verbs.QPType) {
		qp, buf := verbs.QPConfig{Type: kind}, make([]byte, verbs.GRHLen+5)
		client, server := t.conns(listener,
			cm.Config{QP: qp, Params: verbs.ConnParams{PrivateData: []byte("question")}},
			cm.Config{QP: qp, Prepare: func(conn *cm.Conn, params *verbs.ConnParams) error {
				params.PrivateData = []byte("answer")
				return conn.PostRecv(verbs.RecvWR{Buf: buf})
			}})
		t.expectData([]byte("question"), server.PeerData)
		t.expectData([]byte("answer"), client.PeerData)
		t.expectAddr(t.near, server.Peer.Addr)
		assert.Equal(t, t.far.Addr(), client.Peer.Addr)

		require.NoError(t, client.PostSend(verbs.SendWR{Buf: []byte("hello"), To: &client.Peer}))
		t.near.Expect(client.SendCQ, verbs.Success)
		n := t.far.Next(server.RecvCQ).Len
		assert.Equal(t, "hello", string(buf[n-5:n]))
		assert.NoError(t, errors.Join(client.Err(), server.Err()))
		assert.NoError(t, errors.Join(client.Close(), server.Close()))
	})
}

func (t *suite) TestCMOpensADatagramQueuePairWithoutAPeer() {
	t.need(verbs.HasUD)
	conn, err := cm.Open(t.near.Device, cm.Config{QP: verbs.QPConfig{Type: verbs.UD}})
	require.NoError(t, err)
	assert.Equal(t, verbs.RTS, conn.Query().State)
	assert.Equal(t, cm.QKey, conn.Query().QKey)
	require.NoError(t, conn.Close())
	assert.ErrorIs(t, verbstest.ErrorOf(conn.PD.RegisterMR(nil, 0)), verbs.ErrClosed)
}

func (t *suite) TestCMCloseTellsThePeerAndFreesOnlyWhatItMade() {
	cq := t.near.NewCQ(verbs.CQConfig{})
	client, server := t.conns(t.listen(), cm.Config{PD: t.near.PD, QP: verbs.QPConfig{SendCQ: cq}}, cm.Config{})
	require.NoError(t, client.Close())
	assert.NoError(t, client.Close(), "once more")
	assert.ErrorIs(t, server.Wait(t.far.Context()), verbs.ErrDisconnected)
	assert.ErrorIs(t, server.Err(), verbs.ErrDisconnected)
	require.NoError(t, server.Close())

	assert.ErrorIs(t, verbstest.ErrorOf(server.PD.RegisterMR(nil, 0)), verbs.ErrClosed)
	assert.ErrorIs(t, verbstest.ErrorOf(client.RecvCQ.Wait(t.near.Context(), make([]verbs.Completion, 1))), verbs.ErrClosed)
	t.near.NewEnd(verbs.QPConfig{SendCQ: cq})
}

func (t *suite) TestCMSaysWhyAConnectionBroke() {
	var last verbs.EventKind
	note := func(_ verbs.Engine, event verbs.Event) { last = event.Kind }
	client, server := t.conns(t.listen(), cm.Config{QP: verbs.QPConfig{OnEvent: note}}, cm.Config{})
	require.NoError(t, client.PostSend(readByte(0, 0)))
	assert.ErrorIs(t, client.Wait(t.near.Context()), verbs.RemoteAccessError)
	assert.ErrorIs(t, server.Wait(t.far.Context()), verbs.RemoteAccessError)
	assert.Equal(t, verbs.Failed, last)
	assert.NoError(t, errors.Join(client.Close(), server.Close()))
	assert.ErrorIs(t, client.Err(), verbs.RemoteAccessError)
}

func (t *suite) TestCMRejectsOnRequestOrWhenPrepareFails() {
	listener, trouble := t.listen(), errors.New("trouble")
	failing := cm.Config{PD: t.far.PD, Prepare: func(*cm.Conn, *verbs.ConnParams) error { return trouble }}
	t.Together(func() {
		t.expectRejection(verbstest.ErrorOf(t.dial(cm.Config{PD: t.near.PD})), verbs.RejectConsumer, []byte("not today"))
		t.expectRejection(verbstest.ErrorOf(t.dial(cm.Config{PD: t.near.PD})), verbs.RejectConsumer, nil)
	}, func() {
		assert.NoError(t, t.nextRequest(listener).Reject([]byte("not today")))
		assert.ErrorIs(t, verbstest.ErrorOf(listener.Accept(t.far.Context(), failing)), trouble)
	})
	assert.NoError(t, errors.Join(t.near.PD.Close(), t.far.PD.Close()), "no queue pair is left")
}

func (t *suite) TestCMListenerPassesOverADiallerOfAnotherType() {
	t.need(verbs.HasUC)
	listener := t.listen()
	t.Together(func() {
		assert.ErrorIs(t, verbstest.ErrorOf(t.dial(cm.Config{QP: verbs.QPConfig{Type: verbs.UC}})), verbs.ErrRejected)
		assert.NoError(t, verbstest.ErrorOf(t.dial(cm.Config{})))
	}, func() {
		assert.NoError(t, verbstest.ErrorOf(listener.Accept(t.far.Context(), cm.Config{})))
	})
}

func (t *suite) TestCMListenerServesManyDiallersAndThenCloses() {
	const diallers = 16
	listener := t.listen()
	work := []func(){func() {
		for range diallers {
			request := t.nextRequest(listener)
			require.NoError(t, verbstest.ErrorOf(request.Accept(cm.Config{Params: verbs.ConnParams{PrivateData: request.PrivateData[:1]}})))
		}
	}}
	for i := range byte(diallers) {
		work = append(work, func() {
			conn, err := t.dial(cm.Config{Params: verbs.ConnParams{PrivateData: []byte{1 + i}}})
			require.NoError(t, err)
			t.expectData([]byte{1 + i}, conn.PeerData)
		})
	}
	t.Together(work...)

	t.Together(func() { assert.ErrorIs(t, verbstest.ErrorOf(listener.Next(t.far.Context())), verbs.ErrClosed) }, func() {
		t.settle()
		assert.NoError(t, listener.Close())
	})
}

func (t *suite) TestCMListenerRejectsBeyondItsBacklog() {
	if !t.exact() {
		t.Skip("it must know which request comes last")
	}
	t.listen()
	config := verbs.QPConfig{SendCQ: t.near.NewCQ(verbs.CQConfig{})}
	config.RecvCQ = config.SendCQ
	var last *end
	for range cm.Backlog {
		last = t.near.NewEnd(config)
		require.NoError(t, last.StartDial(t.far, verbs.ConnParams{}))
		t.Sleep(10 * time.Microsecond)
	}
	t.settle()
	assert.ErrorIs(t, verbstest.ErrorOf(t.dial(cm.Config{})), verbs.ErrRejected)
	assert.Empty(t, last.Events())
}
