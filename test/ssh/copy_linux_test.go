package ssh

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/test/internal/proc"
)

func TestHostsNeedOnlySSHD(t *testing.T) {
	c := newCluster(t, 2)
	jobs := []*proc.Command{c.job("-ppn", "2", programs.Path(t, "hello")), c.job("-ppn", "2", programs.Path(t, "hello"))}
	for _, job := range jobs {
		require.NoError(t, job.Start())
	}
	for _, job := range jobs {
		assert.Equal(t, proc.Outcome{Stdout: "4 ranks sum to 6\n"}, job.Wait())
	}
	for _, host := range c.workers {
		assert.ElementsMatch(t, []string{"verbena", "hello"}, c.cached(host))
	}

	sent := func() (bytes int) {
		_, err := fmt.Sscan(c.Do(t, c.login, "cat /sys/class/net/eth0/statistics/tx_bytes"), &bytes)
		require.NoError(t, err)
		return bytes
	}
	before := sent()
	assert.Equal(t, "2 ranks sum to 1\n", c.job(programs.Path(t, "hello")).Output())
	assert.Less(t, sent()-before, 200<<10, "something was copied again")
}

func TestChangedProgramIsCopiedAndASharedOneIsNot(t *testing.T) {
	c := newCluster(t, 1)
	private, shared := filepath.Join(t.TempDir(), "private"), c.path("shared")
	for _, word := range []string{"one", "two"} {
		for _, path := range []string{private, shared} {
			// A shell writes it: a descriptor open here could be inherited by another test's fork, and make the file busy.
			proc.New(t, "sh", "-c", `printf '#!/bin/sh\necho %s\n' "$1" >"$0"; chmod 755 "$0"`, path, word).Output()
			assert.Equal(t, word+"\n", c.job(path).Output())
		}
	}
	assert.ElementsMatch(t, []string{"verbena", "private", "private"}, c.cached(c.workers[0]))
}

func TestTopologyFileReachesRankZero(t *testing.T) {
	c := newCluster(t, 2)
	topology := filepath.Join(t.TempDir(), "topology.conf")
	require.NoError(t, os.WriteFile(topology, []byte("SwitchName=s Nodes="+strings.Join(c.workers, ",")+"\n"), 0o600))
	assert.Equal(t, "2 ranks sum to 1\n", c.job("--topology", topology, programs.Path(t, "hello")).Output())
}

func TestRanksStartAtHomeIfTheDirectoryIsMissing(t *testing.T) {
	c := newCluster(t, 1)
	assert.Equal(t, proc.Outcome{Stdout: c.dir + "\n"}, c.job("pwd").Run())

	job, home := c.job("pwd"), c.home(c.workers[0])
	job.Dir = t.TempDir()
	assert.Equal(t, proc.Outcome{
		Stdout: home + "\n",
		Stderr: "verbena: host " + c.workers[0] + " lacks the working directory, so its ranks start in " + home + "\n",
	}, job.Run())

	o := c.job("--wdir", t.TempDir(), "pwd").Run()
	assert.Equal(t, 126, o.Status)
	assert.Contains(t, o.Stderr, "host "+c.workers[0]+": cannot enter the working directory")
}

// The second worker says that it is a 32-bit machine, and the kernel runs such programs.
func TestPackagesAreBuiltForEachArchitectureUnderGoRun(t *testing.T) {
	if _, err := os.Stat("/proc/sys/abi/vsyscall32"); err != nil || runtime.GOARCH != "amd64" {
		t.Skip("needs an amd64 kernel that runs 32-bit programs")
	}
	c := idleCluster(t, 2, "setarch")
	c.serve(c.workers[0])
	c.serveAs(c.workers[1], []string{"setarch", "i686"})
	job := c.on(c.login, "", "go", "run", "../../tools/verbena", "run", "--rsh", c.rsh(), "--host", strings.Join(c.workers, ","),
		"./testdata/platform")
	assert.Equal(t, []string{"0 amd64", "1 386"}, sortedLines(job.Output()))

	o := c.job(programs.Path(t, "hello")).Run()
	assert.NotZero(t, o.Status)
	assert.Regexp(t, "host "+c.workers[1]+": .* is for linux/amd64, not linux/386: name the Go package", o.Stderr)
}

func TestProgramsOfMPICH(t *testing.T) {
	c := newCluster(t, 2, "mpicc.mpich")
	hello := filepath.Join(t.TempDir(), "hello")
	proc.New(t, "mpicc.mpich", "-o", hello, "testdata/hello.c").Output()
	// Test hosts share memory, which avoids the deadlock that [cluster.hydra] describes.
	job := c.job("-ppn", "2", "-genv", "UCX_TLS", "posix,self", "-np", "1", hello, "first", ":", "-np", "3", hello, "second")
	assert.Equal(t, []string{
		"4 ranks sum to 6",
		"rank 0 is first, program 0", "rank 1 is second, program 1", "rank 2 is second, program 1", "rank 3 is second, program 1",
	}, sortedLines(job.Output()))
}
