package udp_test

import (
	"net/netip"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/fault"
	"github.com/verbena-mpi/verbena/udp/sim"
)

// A countedLink counts its polls.
type countedLink struct {
	udp.Link
	polls *int
}

func (l countedLink) Receive() []udp.Run {
	*l.polls++
	return l.Link.Receive()
}

func TestBondSendsAndReceivesByRail(t *testing.T) {
	n := sim.New(sim.Config{})
	here, there := n.NewHost(), n.NewHost()
	here.AddInterface(0).SetMTU(1000)
	there.AddInterface(0)
	from := here.ListenAll()
	to, err := fault.Wrap(there.ListenAll(), 1, fault.Faults{})
	require.NoError(t, err)
	assert.Equal(t, 1000-28, from.Limits().Datagram)
	assert.Len(t, to.FDs(), 2)
	require.NoError(t, to.Join(netip.MustParseAddrPort("239.255.0.1:1")))
	assert.Len(t, to.FDs(), 3)

	here.Go(func() {
		var runs []udp.Run
		for _, rail := range []uint8{1, 0, 1, 2} {
			runs = append(runs, udp.Run{Addr: udp.Rails(to)[rail%2].Addr(), Rail: rail, Data: []byte{rail}})
		}
		sent, err := from.Send(runs)
		assert.Equal(t, 3, sent)
		assert.ErrorContains(t, err, "rail 2 of a bond of 2")

		here.Sleep(time.Millisecond)
		var got []byte
		for range 8 {
			for _, run := range to.Receive() {
				assert.Equal(t, udp.Rails(from)[run.Rail].Addr(), run.Addr)
				assert.Equal(t, run.Rail, run.Data[0])
				got = append(got, run.Data...)
			}
		}
		assert.Equal(t, []byte{0, 1, 1}, got)
	})
	require.NoError(t, n.Run())
}

func TestIdleBondPollsAboutOneRail(t *testing.T) {
	h, polls := sim.New(sim.Config{}).NewHost(), 0
	var links []udp.Link
	for range udp.MaxRails {
		links = append(links, countedLink{h.Listen(), &polls})
	}
	bond, err := udp.Bond(links...)
	require.NoError(t, err)
	for range 1000 {
		bond.Receive()
	}
	assert.Equal(t, 1250, polls)
}

func TestBondRefusesAndClosesUnsuitableLinks(t *testing.T) {
	h, h6 := sim.New(sim.Config{}).NewHost(), sim.New(sim.Config{IPv6: true}).NewHost()
	h.AddInterface(0)
	for want, links := range map[string][]udp.Link{
		"0 links":               nil,
		"9 links":               slices.Repeat([]udp.Link{h.Listen()}, udp.MaxRails+1),
		"different IP versions": {h.Listen(), h6.Listen()},
		"a bond itself":         {h.Listen(), h.ListenAll()},
	} {
		_, err := udp.Bond(links...)
		assert.ErrorContains(t, err, want)
		for _, link := range links {
			assert.ErrorIs(t, link.Close(), os.ErrClosed)
		}
	}
}
