package job

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/test/internal/proc"
)

func TestIdleRankCostsLittle(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	job := hold(t, 4, scenario(t, "idle")...)
	time.Sleep(500 * time.Millisecond) // a wait spins before it sleeps

	start, before := time.Now(), make([]time.Duration, len(job.pids))
	for rank, pid := range job.pids {
		before[rank] = cpuTime(t, pid)
	}
	time.Sleep(2 * time.Second)
	for rank, pid := range job.pids {
		share := float64(cpuTime(t, pid)-before[rank]) / float64(time.Since(start))
		resident := status(t, pid, "VmRSS") << 10
		t.Logf("rank %d: %.3f%% of a CPU, %.1f MB", rank, 100*share, float64(resident)/1e6)
		assert.Less(t, share, 0.01, "rank %d", rank)
		assert.Less(t, resident, 30_000_000, "rank %d", rank)
	}
	job.release()
	assert.Equal(t, proc.Outcome{}, job.Wait())
}

func TestOneHostJobListensOnLoopbackOnly(t *testing.T) {
	for wire, protocol := range map[mpi.Wire]string{mpi.RoCE: "udp", mpi.IWARPUDP: "udp", mpi.IWARPTCP: "tcp"} {
		job := hold(t, 2, on(wireFlag(wire), scenario(t, "idle"))...)
		for _, pid := range job.pids {
			found := sockets(t, pid)
			if wire == mpi.IWARPTCP {
				found = slices.Compact(found) // a listener and its connections
			}
			assert.Equal(t, []string{protocol + " 127.0.0.1"}, found, wire)
		}
		agent := status(t, job.pids[0], "PPid")
		assert.Empty(t, sockets(t, agent))
		assert.Empty(t, sockets(t, job.Process.Pid))
		job.release()
		assert.Equal(t, proc.Outcome{}, job.Wait())
	}
}

// cpuTime reads the clock that clock_getcpuclockid(3) names: the ticks in /proc are too coarse.
func cpuTime(t *testing.T, pid int) time.Duration {
	const schedulerClock = 2
	var now unix.Timespec
	require.NoError(t, unix.ClockGettime(int32(^pid<<3|schedulerClock), &now))
	return time.Duration(now.Nano())
}

func readProc(t *testing.T, pid int, name string) string {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	if !os.IsNotExist(err) { // as the tables of IPv6 may not
		require.NoError(t, err)
	}
	return string(data)
}

// status returns a number from a process's status file.
func status(t *testing.T, pid int, field string) int {
	match := regexp.MustCompile(field + `:\s*(\d+)`).FindStringSubmatch(readProc(t, pid, "status"))
	require.NotNil(t, match, field)
	n, err := strconv.Atoi(match[1])
	require.NoError(t, err)
	return n
}

// sockets returns the protocol and local address of each IP socket of a process.
func sockets(t *testing.T, pid int) (found []string) {
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	require.NoError(t, err)
	require.NotEmpty(t, descriptors)
	open := map[string]bool{}
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		open[target] = true
	}
	for _, protocol := range []string{"udp", "tcp", "udp6", "tcp6"} {
		for line := range strings.Lines(readProc(t, pid, "net/"+protocol)) {
			const localAddress, inode = 1, 9
			fields := strings.Fields(line)
			if socket := "socket:[" + fields[inode] + "]"; open[socket] {
				delete(open, socket) // a table that changes while it is read may repeat a line
				found = append(found, protocol+" "+parseAddress(t, fields[localAddress]).String())
			}
		}
	}
	return found
}

// parseAddress reads the address in ADDRESS:PORT, which the kernel prints as 32-bit words in hexadecimal.
func parseAddress(t *testing.T, text string) netip.Addr {
	var ip []byte
	for ; text[0] != ':'; text = text[8:] {
		word, err := strconv.ParseUint(text[:8], 16, 32)
		require.NoError(t, err)
		ip = binary.NativeEndian.AppendUint32(ip, uint32(word))
	}
	addr, _ := netip.AddrFromSlice(ip)
	return addr
}
