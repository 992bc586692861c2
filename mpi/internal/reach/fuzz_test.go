package reach

import (
	"bytes"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
)

// A muteEndpoint loses all that it is given.
type muteEndpoint struct{ endpoint }

func (muteEndpoint) send(netip.AddrPort, message) {}

// FuzzProbes gives lines to a hub and a spoke. They must ignore each as it is, and survive it with a proof.
func FuzzProbes(f *testing.F) {
	offer := func(station int, prefix string) Offer {
		return Offer{station, station, []Door{{Candidate{Prefix: netip.MustParsePrefix(prefix)}, 7000}}}
	}
	config := Config{Secret: []byte("secret"), Station: 1}
	ofHub, ofSpoke := offer(0, "192.0.2.1/24"), offer(1, "192.0.2.2/24")
	body := func(m message) []byte { return config.seal(m)[proofLen:] }
	short := Offer{Station: 1}
	f.Add(slices.Concat(body(message{Kind: knock, Offer: ofSpoke}), body(message{Kind: call, Offer: short}), body(message{Kind: answer, Offer: short})))
	f.Add(body(message{Kind: knock, Offer: short}))
	f.Add(body(message{Kind: call, Pair: pair{Hub: 1}, Offer: short}))
	f.Add(body(message{Kind: answer, Pair: pair{Spoke: -1}, Offer: short}))
	f.Add(body(message{Kind: answer, Offer: short}))
	f.Fuzz(func(t *testing.T, script []byte) {
		testenv.Frugal(t, len(script), func() {
			hub := Hub{station: station{Config: config, offer: ofHub, endpoints: []endpoint{muteEndpoint{}}}, spokes: make([]findings, 2), silent: 1}
			spoke := Spoke{station: station{Config: config}, hub: ofHub}
			for line := range bytes.Lines(script) {
				for _, handle := range []func(int, message) (message, bool){hub.handle, spoke.handle} {
					reply := func(line []byte) []byte {
						return hub.reply(line, ofSpoke.Doors[0].addrPort(), func(m message) (message, bool) { return handle(0, m) })
					}
					require.Nil(t, reply(append(make([]byte, proofLen), line...)))
					reply(append(config.proof(line), line...))
				}
			}
			if plan, _, err := hub.plans(true); err == nil {
				require.Len(t, plan.Addrs, 2)
				require.NotEqual(t, plan.Addrs[0], plan.Addrs[1])
			}
		})
	})
}
