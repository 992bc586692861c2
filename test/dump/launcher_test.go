package dump

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpi"
)

func TestDissectorFindsNothingMalformedInALaunchersCapture(t *testing.T) {
	testenv.Root(t, "tshark")
	const proof = "mpidev.greeting.rank" // that it decodes the job
	for _, wire := range mpi.Wires() {
		t.Run(wire.String(), func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "job.pcapng")
			programs.Command(t, "verbena", "run", "-n", "2", "--wire", wire.String(), "--capture", path, programs.Path(t, "cg"), "-grid=24").Output()
			file, err := os.ReadFile(path)
			require.NoError(t, err)
			compared := slices.DeleteFunc(slices.Clone(fieldsOf[wire]), func(c comparison) bool { return c.field != proof })
			assertCompared(t, requireAgreement(t, file, true, compared), proof)
		})
	}
}
