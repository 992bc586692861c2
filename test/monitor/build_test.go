package monitor

import (
	"testing"
	"time"

	"github.com/verbena-mpi/verbena/test/internal/proc"
)

// hangLimit is for each process, and so for each wait. A browser on a busy machine can take minutes.
const hangLimit = 8 * time.Minute

var programs = proc.NewPrograms("./tools/verbena", "./test/monitor/internal/rank")

func TestMain(m *testing.M) { programs.Main(m, "verbena-monitor-test-") }

// newJob returns verbena run with the flags, for a scenario of internal/rank and its arguments.
func newJob(t testing.TB, flags []string, scenario ...string) *proc.Command {
	args := append(append([]string{"run", "--patience", "1h"}, flags...), programs.Path(t, "rank"))
	cmd := proc.NewWithin(t, hangLimit, programs.Path(t, "verbena"), append(args, scenario...)...)
	cmd.Env = proc.Environ("GOMAXPROCS=")
	return cmd
}
