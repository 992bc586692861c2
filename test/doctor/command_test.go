package doctor

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/verbena-mpi/verbena/test/internal/proc"
)

var programs = proc.NewPrograms("./tools/verbena")

func TestMain(m *testing.M) { programs.Main(m, "verbena-doctor-test-") }

func newDoctor(t *testing.T, args ...string) *proc.Command {
	return programs.Command(t, "verbena", append([]string{"doctor"}, args...)...)
}

// says asserts that the report has a line of the grade and the check that matches text.
func says(t *testing.T, o proc.Outcome, grade, check, text string) {
	t.Helper()
	assert.Regexp(t, "(?m)^"+grade+" +"+check+" +.*"+text, o.Stdout)
}

// advises asserts that the report has a remedy that matches text.
func advises(t *testing.T, o proc.Outcome, text string) {
	t.Helper()
	says(t, o, "", "->", text)
}

func assertWorks(t *testing.T, o proc.Outcome) {
	t.Helper()
	assert.Zero(t, o.Status, "%+v", o)
	assert.Contains(t, o.Stdout, "A job would work.")
	assert.NotContains(t, o.Stdout, "FAIL")
	says(t, o, "(ok|warn)", "latency", `\d µs`)
	says(t, o, "(ok|warn)", "bandwidth", `\d MB/s`)
}

func assertFails(t *testing.T, o proc.Outcome, why string) {
	t.Helper()
	assert.Equal(t, 1, o.Status, "%+v", o)
	assert.Contains(t, o.Stderr, "a job would not work: "+why)
	assert.NotContains(t, o.Stdout, "A job would work.")
}
