package conformance_test

import (
	"testing"

	tasklists "github.com/verbena-mpi/verbena/offload/conformance"
	"github.com/verbena-mpi/verbena/verbs/conformance"
)

func ExampleRun() {
	var t *testing.T                // that of a test
	var fixture conformance.Fixture // as in the example of package verbs/conformance
	conformance.Run(t, fixture)
	tasklists.Run(t, fixture)
}
