package conformance

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/cm"
	"github.com/verbena-mpi/verbena/verbs/verbstest"
)

// expectData compares private data, which may come padded with zeros.
func (t *suite) expectData(want, got []byte) {
	t.Helper()
	assert.Equal(t, string(bytes.TrimRight(want, "\x00")), string(bytes.TrimRight(got, "\x00")))
}

// expectRejection checks that the far node has refused.
func (t *suite) expectRejection(err error, reason verbs.RejectReason, privateData []byte) {
	t.Helper()
	var rejection *verbs.RejectError
	require.ErrorAs(t, err, &rejection)
	assert.ErrorIs(t, err, verbs.ErrRejected)
	assert.Equal(t, t.far.Addr(), rejection.From)
	if t.bareMPA() {
		reason = verbs.RejectConsumer
	}
	assert.Equal(t, reason, rejection.Reason)
	if privateData != nil {
		t.expectData(privateData, rejection.PrivateData)
	}
}

// listen holds the far node's requests for the service.
func (t *suite) listen() *cm.Listener {
	listener, err := cm.Listen(t.far.Device, t.far.Service)
	require.NoError(t, err)
	return listener
}

func (t *suite) nextRequest(listener *cm.Listener) *cm.Request {
	t.Helper()
	request, err := listener.Next(t.far.Context())
	require.NoError(t, err)
	return request
}

// request starts to dial, and returns the request once the listener has it.
func (t *suite) request(a *end, listener *cm.Listener, params verbs.ConnParams) verbs.ConnRequest {
	t.Helper()
	require.NoError(t, a.StartDial(t.far, params))
	return t.nextRequest(listener).ConnRequest
}

func (t *suite) TestConnectionCarriesPrivateDataUpToTheLimits() {
	listener := t.listen()
	t.eachType(func(kind verbs.QPType) {
		for _, sizes := range [][2]int{{0, 0}, {1, 1}, {t.limits.RequestData, t.limits.ReplyData}} {
			a, b := t.ends(kind)
			question, answer := verbstest.Bytes(1, sizes[0]), verbstest.Bytes(2, sizes[1])
			t.Together(func() {
				got, err := a.Dial(t.far, verbs.ConnParams{PrivateData: question})
				require.NoError(t, err)
				t.expectData(answer, got)
			}, func() {
				request := t.nextRequest(listener).ConnRequest
				t.expectAddr(a.Node, request.From)
				assert.Equal(t, t.far.Service, request.Service)
				assert.Equal(t, kind, request.Type)
				t.expectData(question, request.PrivateData)
				require.NoError(t, b.QP.Accept(b.Context(), request, verbs.ConnParams{PrivateData: answer}))
			})
			t.expectData(answer, a.Event(verbs.Established).PrivateData)
			t.expectData(question, b.Event(verbs.Established).PrivateData)
			dialler, acceptor := a.QP.Query(), b.QP.Query()
			assert.Equal(t, [2]verbs.State{verbs.RTS, verbs.RTS}, [2]verbs.State{dialler.State, acceptor.State})
			assert.Equal(t, b.Addr(), dialler.Peer)
			t.expectAddr(a.Node, acceptor.Peer)
			if t.has(verbs.HasManualConnect) { // otherwise no number goes on the wire
				assert.Equal(t, [2]verbs.QPN{b.QP.Num(), a.QP.Num()}, [2]verbs.QPN{dialler.PeerQP, acceptor.PeerQP})
			}
		}
	}, verbs.RC, verbs.UC)
}

func (t *suite) TestConnectionAgreesOnDepthsAndMTU() {
	a, b := t.ends(verbs.RC)
	request := t.request(a, t.listen(), verbs.ConnParams{InitiatorDepth: 8, ResponderResources: 3, PathMTU: 256})
	assert.Equal(t, [2]int{8, 3}, [2]int{request.InitiatorDepth, request.ResponderResources})
	require.NoError(t, b.QP.Accept(b.Context(), request, verbs.ConnParams{InitiatorDepth: 5, ResponderResources: 2}))
	dialler, listener := a.QP.Query(), b.QP.Query()
	assert.Equal(t, [2]int{2, 3}, [2]int{dialler.InitiatorDepth, listener.InitiatorDepth})
	if t.has(verbs.HasAckTimer) {
		assert.Equal(t, [2]int{256, 256}, [2]int{dialler.PathMTU, listener.PathMTU})
	}
}

func (t *suite) TestLateAcceptIsWaitedFor() {
	a, b := t.ends(verbs.RC)
	requests := make(chan verbs.ConnRequest, 100) // never waited on
	t.far.Serve(func(_ verbs.Engine, request verbs.ConnRequest) { requests <- request })
	require.NoError(t, a.StartDial(t.far, verbs.ConnParams{}))
	t.eventually("the request", func() bool { return len(requests) > 0 })
	if t.settle(); t.Virtual {
		t.Sleep(10 * time.Second)
	}
	require.NoError(t, b.QP.Accept(b.Context(), <-requests, verbs.ConnParams{}))
	a.Transfer(b, 8)
	assert.Empty(t, requests, "the listener hears of a request once")
}

func (t *suite) TestSendsPostedWhileAcceptingWaitForTheConnection() {
	a, b := t.ends(verbs.RC)
	a.Modify(verbs.QPAttr{}, verbs.Init)
	a.PostRecv(0, nil)
	b.Serve(func(e verbs.Engine, request verbs.ConnRequest) {
		assert.NoError(t, e.Accept(b.QP, request, verbs.ConnParams{}))
		assert.NoError(t, e.PostSend(b.QP, &verbs.SendWR{}))
	})
	require.NoError(t, verbstest.ErrorOf(a.Dial(t.far, verbs.ConnParams{})))
	a.Expect(a.RecvCQ, verbs.Success)
	b.Expect(b.SendCQ, verbs.Success)
}

func (t *suite) TestRequestIsAnsweredOnceAndByAFitQueuePair() {
	a, b := t.ends(verbs.RC)
	_, connected := t.pair()
	request := t.request(a, t.listen(), verbs.ConnParams{})
	accept := func(e *end, privateData []byte) error {
		return e.QP.Accept(e.Context(), request, verbs.ConnParams{PrivateData: privateData})
	}
	assert.Error(t, accept(connected, nil))
	assert.ErrorIs(t, accept(b, make([]byte, t.limits.ReplyData+1)), verbs.ErrInvalid)
	if t.has(verbs.HasUC) {
		assert.ErrorIs(t, accept(t.far.NewEnd(verbs.QPConfig{Type: verbs.UC}), nil), verbs.ErrInvalid)
	}
	require.NoError(t, accept(b, nil))
	assert.Error(t, accept(t.far.NewEnd(verbs.QPConfig{}), nil))
	assert.Error(t, t.far.Reject(request, nil))
	a.Transfer(b, 8)
	assert.Equal(t, verbs.RTS, connected.State())
}

func (t *suite) TestRejectionCarriesPrivateDataAndFlushesTheDialler() {
	listener := t.listen()
	for _, size := range []int{0, 1, t.limits.RejectData + 1} {
		a, why := t.near.NewEnd(verbs.QPConfig{}), verbstest.Bytes(1, size)
		a.Modify(verbs.QPAttr{}, verbs.Init)
		a.PostRecv(0, nil)
		require.NoError(t, t.far.Reject(t.request(a, listener, verbs.ConnParams{}), why))
		t.expectRejection(a.Event(verbs.Failed).Err, verbs.RejectConsumer, why[:min(size, t.limits.RejectData)])
		a.Expect(a.RecvCQ, verbs.Flushed)
	}
}

func (t *suite) TestServiceHasOneListenerOrNone() {
	dial := func() error {
		return verbstest.ErrorOf(t.near.NewEnd(verbs.QPConfig{}).Dial(t.far, verbs.ConnParams{}))
	}
	t.expectRejection(dial(), verbs.RejectNoListener, nil)
	listener := t.listen()
	assert.ErrorIs(t, verbstest.ErrorOf(cm.Listen(t.far.Device, t.far.Service)), verbs.ErrBusy)
	require.NoError(t, listener.Close())
	t.expectRejection(dial(), verbs.RejectNoListener, nil)
	t.listen()
}

func (t *suite) TestClosingAListenerRejectsWhatItHasNotAnswered() {
	listener := t.listen()
	a, b := t.ends(verbs.RC)
	require.NoError(t, b.QP.Accept(b.Context(), t.request(a, listener, verbs.ConnParams{}), verbs.ConnParams{}))
	waiting := t.near.NewEnd(verbs.QPConfig{})
	t.request(waiting, listener, verbs.ConnParams{})
	require.NoError(t, listener.Close())
	assert.ErrorIs(t, waiting.Event(verbs.Failed).Err, verbs.ErrRejected)
	a.Transfer(b, 8)
}

func (t *suite) TestAcceptFailsOnceTheDiallerHasGivenUp() {
	a, b := t.ends(verbs.RC)
	request := t.request(a, t.listen(), verbs.ConnParams{})
	require.NoError(t, a.QP.Disconnect(a.Context()))
	t.settle()
	err := b.QP.Accept(b.Context(), request, verbs.ConnParams{})
	// Unless the news is sure to have come, it may be the answer to the acceptance.
	if t.exact() || !errors.Is(err, verbs.ErrRejected) {
		assert.ErrorIs(t, err, verbs.ErrDisconnected)
	}
}

func (t *suite) TestCancelledConnectFlushesTheQueuePair() {
	t.needRealTime()
	a, listener := t.near.NewEnd(verbs.QPConfig{}), t.listen()
	a.Modify(verbs.QPAttr{}, verbs.Init)
	a.PostRecv(0, nil)
	ctx, cancel := context.WithCancel(a.Context())
	t.Together(func() {
		defer cancel()
		t.nextRequest(listener)
	}, func() {
		assert.ErrorIs(t, verbstest.ErrorOf(a.QP.Connect(ctx, t.far.Addr(), verbs.ConnParams{Service: t.far.Service})), context.Canceled)
	})
	a.Expect(a.RecvCQ, verbs.Flushed)
	assert.Equal(t, verbs.Error, a.State())
}

func (t *suite) TestEitherSideOrBothDisconnect() {
	t.eachType(func(kind verbs.QPType) {
		for _, sides := range [][]int{{0}, {1}, {0, 1}} {
			a, b := t.pairOf(kind)
			ends := []*end{a, b}
			var work []func()
			for _, side := range sides {
				work = append(work, func() { assert.NoError(t, ends[side].QP.Disconnect(ends[side].Context())) })
			}
			a.PostRecv(0, nil)
			b.PostRecv(0, nil)
			t.Together(work...)
			for _, e := range ends {
				e.Event(verbs.Disconnected)
				e.Expect(e.RecvCQ, verbs.Flushed)
				assert.Equal(t, verbs.Error, e.State())
				assert.NoError(t, e.QP.Disconnect(e.Context()), "once more")
				assert.Equal(t, []verbs.EventKind{verbs.Established, verbs.Disconnected}, e.Events())
			}
		}
	}, verbs.RC, verbs.UC)
}

func (t *suite) TestDiallingAtOnceMakesOneConnection() {
	if t.Standard {
		t.Skip("standard peers make two connections")
	}
	a, b := t.ends(verbs.RC)
	verbstest.DialEachOther(t, a, b, 0)
	a.Transfer(b, 8)
	b.Transfer(a, 8)
}

func (t *suite) TestLookupFindsADatagramQueuePair() {
	listener := t.listen()
	t.eachType(func(kind verbs.QPType) { t.expectLookup(listener, kind) }, verbs.UD, verbs.RD)
}

func (t *suite) expectLookup(listener *cm.Listener, kind verbs.QPType) {
	server, serverAH := t.readyEnd(t.far, verbs.QPConfig{Type: kind})
	for _, sizes := range [][2]int{{0, 0}, {t.limits.LookupData, t.limits.LookupReplyData}} {
		question, answer := verbstest.Bytes(1, sizes[0]), verbstest.Bytes(2, sizes[1])
		t.Together(func() {
			found, got, err := t.near.Lookup(t.near.Context(), t.far.Addr(), t.far.Service, question)
			require.NoError(t, err)
			assert.Equal(t, *serverAH, found)
			t.expectData(answer, got)
		}, func() {
			request := t.nextRequest(listener).ConnRequest
			assert.Equal(t, verbs.UD, request.Type)
			assert.Equal(t, t.near.Addr(), request.From)
			t.expectData(question, request.PrivateData)
			require.NoError(t, server.QP.Accept(server.Context(), request, verbs.ConnParams{PrivateData: answer}))
		})
	}
}

func (t *suite) TestLookupInsideTheEngineReportsUnlessCancelled() {
	t.need(verbs.HasUD)
	server, serverAH := t.readyEnd(t.far, verbs.QPConfig{Type: verbs.UD})
	t.far.Serve(func(e verbs.Engine, request verbs.ConnRequest) {
		assert.NoError(t, e.Accept(server.QP, request, verbs.ConnParams{}))
	})
	var (
		found   []verbs.AH
		changed verbs.Cond
	)
	t.near.Inside(func(e verbs.Engine) {
		start := func() (cancel func()) {
			cancel, err := e.Lookup(t.far.Addr(), t.far.Service, nil, func(ah verbs.AH, _ []byte, err error) {
				assert.NoError(t, err)
				found = append(found, ah)
				changed.Signal()
			})
			require.NoError(t, err)
			return cancel
		}
		start()()
		cancel := start()
		require.NoError(t, verbs.Await(t.near.Context(), t.near.Device, e, &changed, func() bool { return len(found) > 0 }))
		cancel() // which does nothing now
	})
	_, _, err := t.near.Lookup(t.near.Context(), t.far.Addr(), t.far.Service, nil)
	require.NoError(t, err)
	assert.Equal(t, []verbs.AH{*serverAH}, found)
}

func (t *suite) TestLookupIsRefused() {
	t.need(verbs.HasUD)
	lookup := func(privateData []byte) error {
		_, _, err := t.near.Lookup(t.near.Context(), t.far.Addr(), t.far.Service, privateData)
		return err
	}
	assert.ErrorIs(t, lookup(make([]byte, t.limits.LookupData+1)), verbs.ErrInvalid)
	t.expectRejection(lookup(nil), verbs.RejectNoListener, nil)
	t.far.Serve(func(e verbs.Engine, request verbs.ConnRequest) { assert.NoError(t, e.Reject(request, []byte("no"))) })
	t.expectRejection(lookup(nil), verbs.RejectConsumer, []byte("no"))
}
