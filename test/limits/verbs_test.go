package limits

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/cm"
)

const service = 7

// onNICs runs a client and a server, each on a simulated NIC. The server's stays open until the client has returned.
func onNICs(config roce.Config, client func(own, server verbs.Device) error, server func(*sim.Host, *cm.Listener) error) error {
	network := sim.New(sim.Config{Seed: 1})
	near, far := network.NewHost(), network.NewHost()
	config.Key = []byte("limits")
	own, ownErr := softnic.Open(roce.New(near.Listen(), config), near)
	theirs, theirErr := softnic.Open(roce.New(far.Listen(), config), far)
	if err := errors.Join(ownErr, theirErr); err != nil {
		return err
	}
	far.Go(func() {
		var listener *cm.Listener
		if listener, theirErr = cm.Listen(theirs, service); theirErr == nil {
			theirErr = server(far, listener)
		}
	})
	near.Go(func() {
		near.Sleep(time.Millisecond)
		ownErr = client(own, theirs)
		near.Sleep(time.Second)
		ownErr = errors.Join(ownErr, own.Close(), theirs.Close())
	})
	return errors.Join(network.Run(), ownErr, theirErr)
}

// queuePairs are all connected, and then each carries a message and is closed.
func queuePairs(n int) error {
	ctx := context.Background()
	receiving := cm.Config{Prepare: func(c *cm.Conn, _ *verbs.ConnParams) error { return c.PostRecv(verbs.RecvWR{}) }}
	return onNICs(roce.Config{}, func(own, server verbs.Device) error {
		conns := make([]*cm.Conn, n)
		err := forEach(n, func(i int) (err error) {
			conns[i], err = cm.Dial(ctx, own, server.Addr(), service, cm.Config{})
			return err
		})
		if err != nil {
			return err
		}
		return forEach(n, func(i int) error {
			err := conns[i].PostSend(verbs.SendWR{Opcode: verbs.Send})
			if err == nil {
				_, err = conns[i].SendCQ.Wait(ctx, make([]verbs.Completion, 1))
			}
			return errors.Join(err, conns[i].Close())
		})
	}, func(_ *sim.Host, listener *cm.Listener) error {
		return forEach(n, func(int) error {
			_, err := listener.Accept(ctx, receiving)
			return err
		})
	})
}

// memoryKeys are those of windows on one region.
func memoryKeys(n int) error {
	return onNICs(roce.Config{}, func(own, _ verbs.Device) error {
		pd, err := own.AllocPD()
		if err != nil {
			return err
		}
		memory := make([]byte, n)
		region, err := pd.RegisterMR(memory, verbs.RemoteWrite|verbs.BindWindows)
		if err != nil {
			return err
		}
		keys := make([]verbs.RKey, n)
		err = forEach(n, func(i int) (err error) {
			keys[i], err = region.Bind(memory[i:i+1], verbs.RemoteWrite, nil)
			return err
		})
		return errors.Join(err, forEach(n, func(i int) error { return pd.Invalidate(keys[i]) }))
	}, func(*sim.Host, *cm.Listener) error { return nil })
}

func TestRequestsPastALimitAreRefused(t *testing.T) {
	ctx := context.Background()
	require.NoError(t, onNICs(roce.Config{}, func(own, server verbs.Device) error {
		_, err := cm.Dial(ctx, own, server.Addr(), service, cm.Config{Params: verbs.ConnParams{PrivateData: make([]byte, 57)}})
		assert.ErrorIs(t, err, verbs.ErrInvalid)
		assert.ErrorContains(t, err, "56")

		conn, err := cm.Dial(ctx, own, server.Addr(), service, cm.Config{QP: verbs.QPConfig{ManagedSends: true}})
		if err != nil {
			return err
		}
		list := slices.Repeat([][]byte{make([]byte, 32<<20)}, 64)
		assert.ErrorContains(t, conn.PostSend(verbs.SendWR{Buf: []byte{0}, SGL: list}), "2147483649 bytes, where the most is 2147483648")
		assert.NoError(t, forEach(verbs.DefaultDepth, func(int) error { return conn.PostSend(verbs.SendWR{SGL: list}) }))
		assert.ErrorIs(t, conn.PostSend(verbs.SendWR{}), verbs.ErrQueueFull)
		return nil
	}, func(_ *sim.Host, listener *cm.Listener) error { return errorOf(listener.Accept(ctx, cm.Config{})) }))
}

func TestDepthsAndPatienceMayBeEndless(t *testing.T) {
	endless := cm.Config{QP: verbs.QPConfig{MaxSend: math.MaxInt, MaxRecv: math.MaxInt}}
	require.NoError(t, onNICs(roce.Config{Patience: math.MaxInt64}, func(own, server verbs.Device) error {
		conn, err := cm.Dial(context.Background(), own, server.Addr(), service, endless)
		if err != nil {
			return err
		}
		_, cqErr := own.CreateCQ(verbs.CQConfig{Depth: math.MaxInt})
		srq, err := conn.PD.CreateSRQ(verbs.SRQConfig{})
		if err != nil {
			return err
		}
		return errors.Join(cqErr, srq.Resize(math.MaxInt), conn.SendCQ.Resize(math.MaxInt), conn.PostSend(verbs.SendWR{Opcode: verbs.Write}))
	}, func(h *sim.Host, listener *cm.Listener) error {
		h.Sleep(time.Second) // the request must not expire meanwhile
		_, err := listener.Accept(context.Background(), endless)
		return err
	}))
}
