package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
)

// write returns the path of a new file.
func write(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// showHost prints a rank, and the name by which the remote shell reached its host.
var showHost = []string{"sh", "-c", "echo $PMI_RANK ${MOCK_HOST-here}"}

// hostsOf returns the hosts of a job of showHost, by rank.
func hostsOf(j *job) string {
	var hosts []string
	for _, line := range j.succeed() {
		hosts = append(hosts, strings.Fields(line)[1])
	}
	return strings.Join(hosts, " ")
}

func TestPlacement(t *testing.T) {
	t.Parallel()
	hostfile := write(t, "a slots=2\r\nb:1 # spare\r\n")
	for flags, want := range map[string]string{
		"--host a,b":                           "a b",
		"--host a,b -n 1":                      "a",
		"--host a,b -n 5":                      "a a a b b",
		"--host a --host localhost":            "a here",
		"--host a:3,b:2":                       "a a a b b",
		"--host a:3,b:2 -n 4":                  "a a a b",
		"--host a:2,b -n 6":                    "a a a a b b",
		"--host a:3,b --map-by node":           "a b a a",
		"--host a,b --map-by node -n 5":        "a b a b a",
		"--hostfile FILE":                      "a a b",
		"-f FILE -np 2":                        "a a",
		"-machinefile FILE -ppn 1":             "a b",
		"-hosts a,b -ppn 2":                    "a a b b",
		"-H a,b -N 2 --oversubscribe --np=3":   "a a b",
		"--allow-run-as-root -n2 -map-by slot": "here here",
	} {
		args := strings.Fields(flags)
		if i := slices.Index(args, "FILE"); i >= 0 {
			args[i] = hostfile
		}
		assert.Equal(t, want, hostsOf(newJob(t, slices.Concat([]string{"--rsh", mockShell}, args, showHost)...)), flags)
	}
}

func TestEachHostIsReachedOnceByItsWholeNameL12(t *testing.T) {
	log := write(t, "")
	j := newJob(t, "--rsh", mockShell, "-f", write(t, "w.1.example\nw.2.example\nw.1.example\n"), "sh", "-c",
		"echo $VERBENA_HOST $MPI_LOCALRANKID $MPI_LOCALNRANKS")
	j.Env = append(j.Env, "MOCK_LOG="+log)
	assert.Equal(t, []string{"w.1.example 0 2", "w.1.example 1 2", "w.2.example 0 1"}, j.succeed())
	assert.ElementsMatch(t, []string{"w.1.example", "w.2.example"}, strings.Fields(read(t, log)))
}

func TestGreetingStaysOutOfOutputL10(t *testing.T) {
	assert.Equal(t, outcome{stdout: "hello\n"}, newJob(t, onHosts("127.0.0.1", "echo", "hello")...).run())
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
		`echo "Permission denied" >&2; exit 255`: `host 127.0.0.2: .* before the agent started .*255.: Permission denied`,
		`echo "This account is closed"; exit 1`:  `host 127.0.0.2: .*: This account is closed`,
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

func TestAgentOfAnotherReleaseIsRefusedL13(t *testing.T) {
	here, err := os.Hostname()
	require.NoError(t, err)
	o := newJob(t, "--rsh", script(t, `echo "verbena agent, protocol 0, version v0.1.0"; cat`), "--host", "old", "true").run()
	assert.Equal(t, 1, o.status)
	assert.Contains(t, o.stderr, "host old: its verbena has protocol 0, version v0.1.0, and the one on "+here+" has protocol 3, version")
}

func TestSilentHostIsNamedL5(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	o := newJob(t, onHosts(twoHosts, "--patience=1s", "sh", "-c", `echo $$; [ $PMI_RANK = 1 ] && kill -STOP $PPID; exec sleep 60`)...).run()
	assert.Equal(t, 1, o.status)
	assert.Contains(t, o.stderr, "host 127.0.0.2: lost the agent: no answer for 5s")
	requireGone(t, strings.Fields(o.stdout), len(strings.Fields(o.stdout)))
}

// inPath puts a script in the job's PATH under a name.
func (j *job) inPath(name, body string) {
	path := script(j.t, body)
	require.NoError(j.t, os.Rename(path, filepath.Join(filepath.Dir(path), name)))
	j.Env = append(j.Env, "PATH="+filepath.Dir(path)+":"+os.Getenv("PATH"))
}

// failingSSH says each of its arguments in turn as ssh would, and then connects.
func failingSSH(t *testing.T, complaints ...string) string {
	return `while [ $# -gt 2 ]; do shift; done; tries='` + t.TempDir() + `'/$1; echo >>"$tries"
		complaint=$(printf '%s\n' '` + strings.Join(complaints, "' '") + `' | sed -n $(($(wc -l <"$tries")))p)
		[ -n "$complaint" ] || MOCK_HOST=$1 exec sh -c "$2"
		echo "$complaint" >&2; exit 255`
}

const (
	unknownName = "ssh: Could not resolve hostname w: Name or service not known"
	noDaemon    = "ssh: connect to host w port 22: Connection refused"
	dropped     = "kex_exchange_identification: read: Connection reset by peer"
)

func TestOnlyADroppedLoginIsTriedAgain(t *testing.T) {
	for complaint, status := range map[string]int{dropped: 0, unknownName: 1, noDaemon: 1} {
		j := newJob(t, "--host", "w", "true")
		j.inPath("ssh", failingSSH(t, complaint, complaint))
		o := j.run()
		assert.Equal(t, status, o.status, complaint)
		assert.Equal(t, status != 0, strings.Contains(o.stderr, complaint), o.stderr)
	}
}

func TestKubeflowWorkersAreAwaitedL11(t *testing.T) {
	for variable, hostfile := range map[string]string{
		"OMPI_MCA_orte_default_hostfile": "pi-worker-0.pi.default.svc slots=2\npi-worker-1.pi.default.svc slots=2\n",
		"HYDRA_HOST_FILE":                "pi-worker-0.pi.default.svc:2\npi-worker-1.pi.default.svc:2\n",
	} {
		launcherPod := func(complaints ...string) *job {
			j := newJob(t, showHost...)
			j.Env = append(j.Env, "K_MPI_JOB_ROLE=launcher", variable+"="+write(t, hostfile))
			j.inPath("ssh", failingSSH(t, complaints...))
			return j
		}
		assert.Equal(t, "pi-worker-0.pi.default.svc pi-worker-0.pi.default.svc pi-worker-1.pi.default.svc pi-worker-1.pi.default.svc",
			hostsOf(launcherPod(unknownName, noDaemon)))

		o := launcherPod(noDaemon, "Permission denied (publickey).").run()
		assert.Equal(t, 1, o.status)
		assert.Contains(t, o.stderr, "Permission denied")
	}
}

func TestAnyLoginShellStartsTheAgent(t *testing.T) {
	for _, shell := range []string{"bash", "zsh", "fish", "tcsh"} {
		t.Run(shell, func(t *testing.T) {
			if _, err := exec.LookPath(shell); err != nil {
				t.Skip(err)
			}
			home := t.TempDir()
			cache := filepath.Join(home, `it's \\ $here!now\`)
			j := newJob(t, "--host", "a", "--rsh", "login", "--cache", cache, "echo", "up")
			j.Env = append(j.Env, "HOME="+home)
			j.inPath("login", "exec "+shell+` -c "$2"`)
			assert.Equal(t, []string{"up"}, j.succeed())
			assert.DirExists(t, cache)
		})
	}
}

func TestSlurmsNodesAreReachedThroughSrun(t *testing.T) {
	allocated := func(flags ...string) *job {
		j := newJob(t, append(flags, showHost...)...)
		j.Env = append(j.Env, "SLURM_JOB_NODELIST=n[1-2]", "SLURM_TASKS_PER_NODE=2,1")
		j.inPath("srun", `for word; do case $word in --nodelist=*) node=${word#*=};; -*) ;; *) break;; esac; shift; done
			echo 'srun: cluster configuration lacks support for cpu binding' >&2; MOCK_HOST=srun-$node exec "$@"`)
		return j
	}
	assert.Equal(t, "srun-n1 srun-n1 srun-n2", hostsOf(allocated()))
	assert.Equal(t, "srun-n2", hostsOf(allocated("--host", "n2")))
	assert.Equal(t, "n1 n1 n2", hostsOf(allocated("--rsh", mockShell)))

	odd := allocated("--host", "n2")
	odd.Env = append(odd.Env, "SLURM_TASKS_PER_NODE=many")
	assert.Equal(t, "srun-n2", hostsOf(odd))
	assert.Empty(t, odd.stderr.String())
}
