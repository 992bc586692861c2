package mpi

import (
	"context"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/sim"
)

// The other rank never answers.
func TestContextOfInitBoundsItsLastSteps(t *testing.T) {
	hide := func(rank int) Option { return func(c *config) { c.hidden = []int{rank} } }
	for name, step := range map[string]Option{"multicast": WithMulticast(), "dialling out": hide(0), "being dialled": hide(1)} {
		network := sim.New(sim.Config{})
		h, silent := network.NewHost(), network.NewHost().Listen()
		ctx, cancel := context.WithCancel(t.Context())
		job := Job{
			Size: 2, Key: []byte("secret"), Host: h,
			ListenUDP: func() (udp.Link, error) { return h.Listen(), nil },
			Listening: func(netip.AddrPort) { cancel() },
			Resolve:   func(int) (netip.AddrPort, error) { return silent.Addr(), nil },
		}
		_, err := Init(ctx, WithJob(job), WithPatience(time.Minute), step)
		cancel()
		require.ErrorIs(t, err, context.Canceled, name)
		assert.Less(t, network.Now(), time.Second, name)
	}
}
