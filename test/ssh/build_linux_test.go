package ssh

import (
	"testing"

	"github.com/verbena-mpi/verbena/test/internal/proc"
)

// Their directory is closed to the hosts' user, so they lack all that is in it. Its name needs quoting in a shell.
var programs = proc.NewPrograms("./tools/verbena", "./test/ssh/testdata/hello")

func TestMain(m *testing.M) { programs.Main(m, "verbena's $ssh test ") }

// environment is that of every command. The hosts keep their copies at home.
func environment() []string {
	return proc.Environ("SSH_AUTH_SOCK=", "VERBENA_CACHE=")
}
