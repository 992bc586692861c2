package limits

import (
	"log"
	"os"
	"testing"

	"github.com/verbena-mpi/verbena/test/internal/proc"
)

var programs = proc.NewPrograms("./tools/verbena")

// TestMain also serves as the ranks of a job.
func TestMain(m *testing.M) {
	if err := capMemory(); err != nil {
		log.Fatal(err)
	}
	if len(os.Args) == 3 && os.Args[1] == rankCommand {
		if err := failWithAWindow(os.Args[2]); err != nil {
			log.Fatal(err)
		}
		return
	}
	programs.Main(m, "verbena-limits-")
}
