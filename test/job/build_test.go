package job

import (
	"testing"

	"github.com/verbena-mpi/verbena/test/internal/proc"
)

const moduleRoot = "../.."

var programs = proc.NewPrograms("./tools/verbena", "./examples/cg", "./test/job/internal/...")

func TestMain(m *testing.M) { programs.Main(m, "verbena-job-test-") }
