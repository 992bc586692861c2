package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
)

func TestPlacement(t *testing.T) {
	for _, test := range []struct {
		args   []string
		want   []string
		agents int
	}{
		{onHosts(twoHosts), []string{"0 1", "1 2"}, 2},
		{onHosts(twoHosts, "-n", "1"), []string{"0 1"}, 1},
		{onHosts(twoHosts, "-n", "5"), []string{"0 1", "1 1", "2 1", "3 2", "4 2"}, 2},
		{onHosts(twoHosts + ",127.0.0.1"), []string{"0 1", "1 2", "2 1"}, 2},
		{onHosts("localhost,127.0.0.2"), []string{"0", "1 2"}, 1},
	} {
		j := newJob(t, append(test.args, "sh", "-c", "echo $PMI_RANK ${MOCK_HOST##*.}")...)
		assert.Equal(t, test.want, j.succeed(), test.args)
		assert.Equal(t, test.agents, strings.Count(j.stderr.String(), "Welcome"), test.args)
	}
}

func TestGreetingStaysOutOfOutputL10(t *testing.T) {
	assert.Equal(t,
		outcome{stdout: "hello\n", stderr: "Welcome to 127.0.0.1\nno newline\n"},
		newJob(t, onHosts("127.0.0.1", "echo", "hello")...).run())
}

func TestRemoteShellTakesOptions(t *testing.T) {
	rsh := script(t, `echo "$1 $2 $3" >&2; exec sh -c "$4"`)
	o := newJob(t, "--rsh", rsh+" -p 22", "--host", "me@w.1.example", "true").run()
	assert.Equal(t, outcome{stderr: "-p 22 me@w.1.example\n"}, o)
}

func TestHostsAreStartedInParallel(t *testing.T) {
	// Opening a FIFO waits for its other end.
	fifo := t.TempDir() + "/fifo"
	require.NoError(t, exec.Command("mkfifo", fifo).Run())
	rsh := script(t, `case $1 in *.1) : <"$FIFO";; *) : >"$FIFO";; esac; exec sh -c "$2"`)
	j := newJob(t, "--rsh", rsh, "--host", twoHosts, "echo", "up")
	j.Env = append(j.Env, "FIFO="+fifo)
	assert.Equal(t, []string{"up", "up"}, j.succeed())
}

func TestFailingHostIsNamed(t *testing.T) {
	for body, want := range map[string]string{
		`echo "Permission denied" >&2; exit 255`: `(?s)Permission denied\n.*host 127.0.0.2: .* before the agent started .*255`,
		`exec sh -c /no/such/verbena`:            `host 127.0.0.2: .* no verbena .* shared file system`,
		`echo "verbena agent, protocol 0"; cat`:  `host 127.0.0.2: its verbena differs .* protocol 0`,
	} {
		// The other host never answers, and must not be waited for.
		rsh := script(t, `case $1 in *.1) exec sleep 60;; esac; `+body)
		o := newJob(t, "--rsh", rsh, "--host", twoHosts, "true").run()
		assert.Equal(t, 1, o.status)
		assert.Regexp(t, want, o.stderr)
	}
}

func TestLostAgentFailsTheJob(t *testing.T) {
	o := newJob(t, onHosts(twoHosts, "sh", "-c", `[ $PMI_RANK = 0 ] && exec sleep 60; kill -KILL $PPID`)...).run()
	assert.Equal(t, 1, o.status)
	assert.Contains(t, o.stderr, "host 127.0.0.2: lost the agent")
}

const showAddress = "echo $PMI_RANK ${VERBENA_ADDRESS-unset}"

func TestAddressIsOnlyChosenForSeveralHosts(t *testing.T) {
	on := func(hosts string) *job { return newJob(t, onHosts(hosts, "sh", "-c", showAddress)...) }
	assert.Equal(t, []string{"0 unset", "1 unset"}, on("127.0.0.1,127.0.0.1").succeed())
	assert.Equal(t, []string{"0 127.0.0.1", "1 127.0.0.1"}, on(twoHosts).succeed())

	j := on(twoHosts)
	j.Env = append(j.Env, "VERBENA_ADDRESS=127.0.0.9")
	assert.Equal(t, []string{"0 127.0.0.9", "1 127.0.0.9"}, j.succeed())
}

func TestAddressIsOneThatOtherHostsReach(t *testing.T) {
	testenv.Root(t, "unshare", "ip")
	// Each host is an empty network namespace, given two addresses on a link that leads nowhere.
	rsh := script(t, `exec unshare --net sh -ec "ip link set lo up; ip link add eth0 up type veth
		ip addr add 198.18.0.1/24 dev eth0; ip addr add 198.18.0.7/24 dev eth0; $2"`)
	for hosts, want := range map[string][]string{
		"me@198.18.0.7,198.18.0.2": {"0 198.18.0.7", "1 198.18.0.1"}, // as named; by route
		"127.0.1.1,198.18.0.2":     {"0 198.18.0.1", "1 unset"},      // by route; never loopback
		"198.19.0.1,198.19.0.2":    {"0 unset", "1 unset"},           // no route
	} {
		assert.Equal(t, want, newJob(t, "--rsh", rsh, "--host", hosts, "sh", "-c", showAddress).succeed(), hosts)
	}
}
