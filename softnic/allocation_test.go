//go:build linux && !verbena_portable

package softnic_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/softnic/internal/nictest"
	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/verbstest"
)

// A meter counts the allocations of requests on a new connection.
type meter struct {
	t           *testing.T
	a, b        *verbstest.End
	ctx         context.Context // one that can end would allocate in each wait
	completions []verbs.Completion
}

func newMeter(t *testing.T, w wire, kind verbs.QPType) *meter {
	config := verbs.QPConfig{Type: kind}
	sockets := loopback{t: t, v: &variant{wire: w}, ip: nictest.IPv4}
	a, b := verbstest.NewNode(t, sockets.Open()).NewEnd(config), verbstest.NewNode(t, sockets.Open()).NewEnd(config)
	a.Connect(b)
	return &meter{t: t, a: a, b: b, ctx: context.WithoutCancel(t.Context()), completions: make([]verbs.Completion, 1)}
}

// round posts the requests and waits for them. It does without testify, which allocates.
func (m *meter) round(recvs []verbs.RecvWR, sends []verbs.SendWR) {
	if m.b.QP.PostRecv(recvs...) != nil || m.a.QP.PostSend(sends...) != nil {
		m.t.Fatal("cannot post")
	}
	m.await(m.b.RecvCQ, len(recvs))
	m.await(m.a.SendCQ, len(sends))
}

func (m *meter) await(cq verbs.CQ, n int) {
	for range n {
		if _, err := cq.Wait(m.ctx, m.completions); err != nil || m.completions[0].Status != verbs.Success {
			m.t.Fatal(err, m.completions)
		}
	}
}

// expectNone takes requests of which one consumes the receive.
func (m *meter) expectNone(what string, recv verbs.RecvWR, sends ...verbs.SendWR) {
	recvs := []verbs.RecvWR{recv}
	assert.Zero(m.t, testing.AllocsPerRun(100, func() { m.round(recvs, sends) }), what)
}

func TestRCRequestsDoNotAllocate(t *testing.T) {
	for _, w := range []wire{roceWire, udpWire, tcpWire} {
		t.Run(string(w), func(t *testing.T) { newMeter(t, w, verbs.RC).expectNoneForAnyOpcode() })
	}
}

func (m *meter) expectNoneForAnyOpcode() {
	for _, size := range testenv.Scale([]int{8, 20_000}, []int{8, 100_000, 1 << 20}) {
		m.t.Log(size, "bytes")
		local, remote := make([]byte, size), make([]byte, size)
		key, list, recv := m.b.Register(remote, verbs.RemoteAll), verbstest.Split(local, 3), verbs.RecvWR{Buf: remote}
		m.expectNone("buffers", recv,
			verbs.SendWR{Opcode: verbs.Write, Buf: local, RKey: key}, verbs.SendWR{Opcode: verbs.Read, Buf: local, RKey: key}, verbs.SendWR{Buf: local})
		m.expectNone("lists", verbs.RecvWR{SGL: verbstest.Split(remote, 3)},
			verbs.SendWR{Opcode: verbs.Write, SGL: list, RKey: key}, verbs.SendWR{Opcode: verbs.Read, SGL: list, RKey: key}, verbs.SendWR{SGL: list})
		m.expectNone("immediate data", recv, verbs.SendWR{Opcode: verbs.WriteWithImm, Buf: local, RKey: key, Flags: verbs.Solicited})
		m.expectNone("inline", recv, verbs.SendWR{Buf: local[:min(size, m.a.Limits().MaxInline)], Flags: verbs.Inline})
		m.expectNone("atomics", recv,
			verbs.SendWR{Opcode: verbs.FetchAdd, RKey: key}, verbs.SendWR{Opcode: verbs.CompareSwap, Buf: local[:8], RKey: key}, verbs.SendWR{Flags: verbs.Fence})
	}
}

func TestSendsOfTheOtherTypesDoNotAllocate(t *testing.T) {
	for _, c := range []struct {
		wire   wire
		kind   verbs.QPType
		opcode verbs.Opcode
	}{{roceWire, verbs.UC, verbs.SendWithImm}, {roceWire, verbs.UD, verbs.SendWithImm}, {udpWire, verbs.UD, verbs.Send}, {udpWire, verbs.RD, verbs.Send}} {
		t.Log(c.wire, c.kind)
		m := newMeter(t, c.wire, c.kind)
		local, remote := make([]byte, 100), make([]byte, verbs.GRHLen+100)
		m.expectNone("buffers", verbs.RecvWR{Buf: remote}, verbs.SendWR{Opcode: c.opcode, Buf: local, To: m.a.To})
		m.expectNone("inline lists", verbs.RecvWR{SGL: verbstest.Split(remote, 3)},
			verbs.SendWR{SGL: verbstest.Split(local, 3), Flags: verbs.Inline, To: m.a.To})
	}
}

func TestWindowsDoNotAllocate(t *testing.T) {
	m := newMeter(t, roceWire, verbs.RC)
	memory := make([]byte, 8)
	bind := func(e *verbstest.End) func() verbs.RKey {
		mr := e.NewMR(memory, verbs.BindWindows)
		return func() verbs.RKey {
			key, err := mr.Bind(memory, verbs.RemoteWrite, e.QP)
			if err != nil {
				t.Fatal(err)
			}
			return key
		}
	}
	bindNear, bindFar := bind(m.a), bind(m.b)
	recvs := []verbs.RecvWR{{}}
	sends := []verbs.SendWR{{Opcode: verbs.Write, Buf: make([]byte, 8)}, {Opcode: verbs.SendWithInvalidate}, {Opcode: verbs.LocalInvalidate}}
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		far := bindFar()
		sends[0].RKey, sends[1].RKey, sends[2].RKey = far, far, bindNear()
		m.round(recvs, sends)
		if m.a.PD.Invalidate(bindNear()) != nil {
			t.Fatal("cannot invalidate")
		}
	}))
}
