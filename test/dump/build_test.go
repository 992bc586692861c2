package dump

import (
	"bytes"
	"testing"

	"github.com/verbena-mpi/verbena/test/internal/proc"
)

var programs = proc.NewPrograms("./tools/verbena", "./examples/cg")

func TestMain(m *testing.M) { programs.Main(m, "verbena-dump-test-") }

// dump returns what the command prints for a capture.
func dump(t testing.TB, file []byte, flags ...string) string {
	t.Helper()
	cmd := programs.Command(t, "verbena", append([]string{"dump", "-"}, flags...)...)
	cmd.Stdin = bytes.NewReader(file)
	return cmd.Output()
}
