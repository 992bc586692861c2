//go:build linux && !verbena_portable

package softnic_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/verbena-mpi/verbena/verbs"
)

func TestMessagesDoNotAllocate(t *testing.T) {
	a, b := newPair(t)
	ctx := context.WithoutCancel(t.Context())
	completions := make([]verbs.Completion, 1)
	await := func(cq verbs.CQ) {
		if _, err := cq.Wait(ctx, completions); err != nil || completions[0].Status != verbs.Success {
			t.Fatal(err, completions)
		}
	}
	for _, size := range []int{8, 100_000} {
		local, remote := make([]byte, size), make([]byte, size)
		key := b.Register(remote, verbs.RemoteRead|verbs.RemoteWrite)
		recvs := []verbs.RecvWR{{Buf: remote}}
		sends := []verbs.SendWR{{Opcode: verbs.Write, Buf: local, RKey: key}, {Opcode: verbs.Read, Buf: local, RKey: key}, {Buf: local}}
		assert.Zero(t, testing.AllocsPerRun(100, func() {
			if b.QP.PostRecv(recvs...) != nil || a.QP.PostSend(sends...) != nil {
				t.Fatal("cannot post")
			}
			await(b.RecvCQ)
			for range sends {
				await(a.SendCQ)
			}
		}), "%d bytes", size)
	}
}
