package softnic_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/verbs"
)

// BenchmarkRefusedQueuePair first fills a device, which takes 8 GB: too much for a test.
func BenchmarkRefusedQueuePair(b *testing.B) {
	network := sim.New(sim.Config{})
	h := network.NewHost()
	h.Go(func() {
		device, err := softnic.Open(roce.New(h.Listen(), roce.Config{}), h)
		require.NoError(b, err)
		pd, err := device.AllocPD()
		require.NoError(b, err)
		cq, err := device.CreateCQ(verbs.CQConfig{})
		require.NoError(b, err)
		config := verbs.QPConfig{SendCQ: cq, RecvCQ: cq}
		for range device.Limits().MaxQP {
			_, err = pd.CreateQP(config)
			require.NoError(b, err)
		}
		for b.Loop() {
			_, err = pd.CreateQP(config)
		}
		require.ErrorContains(b, err, "4194304 queue pairs")
		require.NoError(b, device.Close())
	})
	require.NoError(b, network.Run())
}
