package ssh

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/test/internal/proc"
)

func TestLoginThatFailsOrWouldPromptIsNamedL9(t *testing.T) {
	c := idleCluster(t, 4)
	good, down, locked, strange := c.workers[0], c.workers[1], c.workers[2], c.workers[3]
	c.serve(good)
	c.serve(locked, "PubkeyAuthentication no", "PasswordAuthentication yes")
	c.serve(strange)
	known := good + "," + locked + " " + c.read("host_key.pub")
	c.write("known_hosts", known)
	asked := c.path("asked")
	askpass := c.write("askpass", "#!/bin/sh\ntouch "+asked+"\n")
	require.NoError(t, os.Chmod(askpass, 0o755))

	for host, message := range map[string]string{down: "Connection refused", locked: "Permission denied", strange: "Host key verification failed"} {
		job := c.launch("--host", good+","+host, "echo", "started")
		job.Env = append(job.Env, "SSH_ASKPASS="+askpass, "SSH_ASKPASS_REQUIRE=force")
		o := job.Run()
		assert.Equal(t, 1, o.Status)
		assert.Empty(t, o.Stdout)
		assert.Regexp(t, "(?s)^verbena: host "+host+": .*"+message, o.Stderr)
	}
	assert.NoFileExists(t, asked)
	assert.Equal(t, known, c.read("known_hosts"))
	c.requireQuiet()
}

func TestGreetingIsIgnoredL10(t *testing.T) {
	c := newCluster(t, 1)
	greeting := `echo Welcome; head -c 100000 /dev/zero; printf 'no newline'`
	require.NoError(t, os.WriteFile(filepath.Join(c.home(c.workers[0]), ".bashrc"), []byte(greeting), 0o644))
	require.Contains(t, c.on(c.login, "", append(strings.Fields(c.rsh()), c.workers[0], "true")...).Output(), "Welcome")
	for range 2 { // with a copy, and without
		assert.Equal(t, proc.Outcome{Stdout: "hello\n"}, c.job("echo", "hello").Run())
	}
}

func TestCommandForLoginsIsLeftOut(t *testing.T) {
	c := newCluster(t, 1)
	c.write("ssh_config", c.read("ssh_config")+"RemoteCommand tmux attach\nRequestTTY force\n")
	assert.Equal(t, proc.Outcome{Stdout: "hello\n"}, c.job("echo", "hello").Run())
}

func TestKubeflowWorkerAppearsLateL11(t *testing.T) {
	c := idleCluster(t, 2)
	const early, late = "pi-worker-0.pi.default.svc", "pi-worker-1.pi.default.svc"
	c.write("hosts", c.workers[0]+" "+early+"\n")
	c.serve(c.workers[0])
	job := c.launch(programs.Path(t, "hello"))
	job.Env = append(job.Env, "K_MPI_JOB_ROLE=launcher",
		"OMPI_MCA_orte_default_hostfile="+c.write("hostfile", early+" slots=2\n"+late+" slots=2\n"))
	require.NoError(t, job.Start())

	time.Sleep(15 * time.Second)
	c.write("hosts", c.read("hosts")+c.workers[1]+" "+late+"\n")
	time.Sleep(5 * time.Second)
	c.serve(c.workers[1])
	o := job.Wait()
	assert.Zero(t, o.Status, o.Stderr)
	assert.Equal(t, "4 ranks sum to 6\n", o.Stdout)
	assert.Contains(t, o.Stderr, "waiting for host "+late)
}

func TestDottedNamesAreTwoHostsL12(t *testing.T) {
	c := newCluster(t, 2)
	c.write("hosts", c.workers[0]+" w.1.example\n"+c.workers[1]+" w.2.example\n")
	job := c.launch("-f", c.write("hostfile", "w.1.example\nw.2.example\n"), "sh", "-c", "echo $VERBENA_HOST $(uname -n)")
	assert.Equal(t, []string{"w.1.example host-2", "w.2.example host-3"}, sortedLines(job.Output()))
}

func TestArgumentsStayExactL15(t *testing.T) {
	c := newCluster(t, 1)
	const want = "[two  words][][$(echo no) 'a' \"b\" *][\\!]"
	job := c.launch("--host", "localhost,"+c.workers[0], "--cache", filepath.Join(c.home(c.workers[0]), "it's $here"),
		"printf", "[%s]", "two  words", "", `$(echo no) 'a' "b" *`, `\!`)
	assert.Equal(t, []string{want, want}, sortedLines(job.Output()))
}

// Many names for one server, as when all hosts are behind one jump host.
func TestLoginsThatSSHDDropsAreTriedAgain(t *testing.T) {
	const names = 8
	c := idleCluster(t, 1)
	c.serve(c.workers[0], "MaxStartups 2")
	c.write("ssh_config", c.read("ssh_config")+"HostName "+c.workers[0]+"\n")
	job := c.launch("--host", fmt.Sprintf("alias[1-%d]", names), "echo", "up")
	assert.Equal(t, strings.Repeat("up\n", names), job.Output()) // on a busy machine it also says that it waits
}
