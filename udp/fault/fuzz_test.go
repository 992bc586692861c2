package fault

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/udp"
)

// FuzzPlan takes rules, and bytes that serve as a datagram for them and as a rank's report of them.
func FuzzPlan(f *testing.F) {
	f.Add("drop=1% burst=4, corrupt opcode=read-response nth=3-5 every=2, delay=2ms jitter=1ms to=1, rate=1G queue=5ms, seed=7", make([]byte, 104))
	f.Fuzz(func(t *testing.T, spec string, data []byte) {
		testenv.Frugal(t, len(spec)+len(data), func() {
			plan, err := Parse(spec)
			if err != nil {
				return
			}
			for _, r := range plan.rules {
				again, err := Parse(r.text)
				require.NoError(t, err)
				require.Equal(t, []rule{r}, again.rules)

				a, random := armed{rule: r, Count: new(Count)}, rand.New(rand.NewPCG(1, 1))
				a.from = anyRank
				for _, iwarp := range []bool{false, true} {
					a.draws(&Link{site: Site{IWARP: iwarp}, random: random}, &udp.Run{Data: data})
				}
				if r.action.detains() {
					due, fits := a.postpone(time.Second, udp.MaxRun, random)
					require.True(t, fits && due >= time.Second)
				}
			}
			if link, tally, err := plan.ParseRecord(data); err == nil {
				require.Equal(t, data, tally.AppendRecord(nil, link))
			}
		})
	})
}
