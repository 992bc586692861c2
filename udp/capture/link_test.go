package capture_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/capture"
	"github.com/verbena-mpi/verbena/udp/fault"
	"github.com/verbena-mpi/verbena/udp/sim"
)

func TestBaseIsFoundBeneathACaptureAndFaults(t *testing.T) {
	recorder, err := capture.Create(filepath.Join(t.TempDir(), "out.pcapng"), 0, nil)
	require.NoError(t, err)
	link := sim.New(sim.Config{}).NewHost().Listen()
	faulty, err := fault.Wrap(link, 1, fault.Faults{})
	require.NoError(t, err)
	assert.Same(t, link, udp.Base(recorder.Wrap(faulty, capture.UDP)))
	require.NoError(t, recorder.Close())
}
