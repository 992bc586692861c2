package ssh

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/test/internal/proc"
	"github.com/verbena-mpi/verbena/test/internal/testnet"
)

const (
	benchHosts = 8
	benchSlots = 8
)

// BenchmarkStartUp times 64 ranks on 8 hosts that start, sum their ranks and finish, under each launcher in PATH. The
// remote shell is ssh, or one that only enters the host's namespace, and so leaves the launchers' own time.
func BenchmarkStartUp(b *testing.B) {
	c := clusterOn(b, testnet.New(b, 1+benchHosts, sshd, "ssh", "ssh-keygen", "unshare"))
	for _, host := range c.workers {
		c.serve(host)
		c.write("hosts", c.read("hosts")+host+" "+hostname(host)+"\n")
	}
	c.write("hosts", c.read("hosts")+c.login+" "+hostname(c.login)+"\n")
	for _, shell := range []struct{ name, script string }{
		{"enter", `while [ "${1#-}" != "$1" ]; do shift; done; host=$1; shift
			exec ip netns exec ` + c.Prefix + `$host unshare --uts sh -c "hostname host-${host##*.}; $*"`},
		{"ssh", "exec " + c.rsh() + ` "$@"`},
	} {
		rsh := c.write("rsh-"+shell.name, "#!/bin/sh\n"+shell.script+"\n")
		require.NoError(b, os.Chmod(rsh, 0o755))
		for _, launcher := range launchers {
			b.Run(shell.name+"/"+launcher.name, func(b *testing.B) {
				c := *c
				c.t = b
				args := launcher.command(&c, rsh)
				run := func() {
					job := c.on(c.login, "", args...)
					job.Dir, job.Env = c.dir, append(job.Env, "XDG_CACHE_HOME="+c.path("cache"))
					require.Contains(b, job.Output(), "64 ranks sum to 2016")
				}
				run() // which fills the caches
				for b.Loop() {
					run()
				}
			})
		}
	}
}

// launchers return their command lines. The C libraries use TCP between hosts, and yield when they wait.
var launchers = []struct {
	name    string
	command func(c *cluster, rsh string) []string
}{
	{"verbena", func(c *cluster, rsh string) []string {
		return []string{c.share("verbena"), "run", "--host", c.slots(), "--rsh", rsh, c.share("hello")}
	}},
	{"hydra", func(c *cluster, rsh string) []string {
		bin := c.hydra()
		return []string{
			bin + "/mpiexec.hydra", "-hosts", c.slots(), "-launcher", "ssh", "-launcher-exec", rsh, "-localhost", c.login,
			"-genv", "UCX_TLS", "tcp,self", "-genv", "UCX_NET_DEVICES", "eth0", c.compile(bin, "mpich"),
		}
	}},
	{"openmpi", func(c *cluster, rsh string) []string {
		bin := c.peer("prterun")
		return []string{
			bin + "/mpiexec", "--allow-run-as-root", "-n", strconv.Itoa(benchHosts * benchSlots), "--host", c.slots(), "--bind-to", "none",
			"--prtemca", "plm_ssh_agent", rsh, "--prtemca", "plm_ssh_no_tree_spawn", "1", "--mca", "pml", "ob1",
			"--mca", "btl", "tcp,sm,self", "--mca", "mpi_yield_when_idle", "1", c.compile(bin, "openmpi"),
		}
	}},
}

func (c *cluster) slots() string {
	suffix := ":" + strconv.Itoa(benchSlots)
	return strings.Join(c.workers, suffix+",") + suffix
}

// peer returns the directory of another MPI's program, or skips.
func (c *cluster) peer(program string) string {
	path, err := exec.LookPath(program)
	if err != nil {
		c.t.Skip(err)
	}
	return filepath.Dir(path)
}

// hydra is peer for MPICH from 4.2 on. Before, a rank in MPI_Finalize waits in a PMI barrier without serving its TCP
// connections, and another that has yet to close one waits for it for ever.
func (c *cluster) hydra() string {
	bin := c.peer("mpiexec.hydra")
	if regexp.MustCompile(`Version:\s+(3|4\.[01])\b`).MatchString(proc.New(c.t, bin+"/mpiexec.hydra", "--version").Output()) {
		c.t.Skip("before 4.2, MPICH deadlocks in MPI_Finalize over UCX's TCP")
	}
	return bin
}

// compile prefers the name that Debian gives a library's compiler, as its mpicc may be another's.
func (c *cluster) compile(bin, library string) string {
	program, mpicc := c.path("hello-c"), bin+"/mpicc"
	if own, err := exec.LookPath(mpicc + "." + library); err == nil {
		mpicc = own
	}
	cmd := proc.New(c.t, mpicc, "-O2", "-Wl,-rpath,"+bin+"/../lib", "-o", program, "testdata/hello.c")
	cmd.Env = append(os.Environ(), "MPICH_CC=cc", "OMPI_CC=cc")
	cmd.Output()
	return program
}

// printer writes $0 bytes, and then the peak memory in KiB of its agent and of the launcher. The resource usage of a child
// would start from its parent's.
const printer = `yes "a line of about the usual length" | head -c $0
	field() { awk "/^$1:/ { print \$2 }" /proc/$2/status; }
	echo $(field VmHWM $PPID) $(field VmHWM $(field PPid $PPID)) >&2`

// BenchmarkOutput passes on what one rank prints.
func BenchmarkOutput(b *testing.B) {
	for _, size := range []int64{1e6, 1e8, 1e9} {
		b.Run(fmt.Sprint(size/1e6, "MB"), func(b *testing.B) {
			verbena := programs.Path(b, "verbena")
			b.SetBytes(size)
			var agent, launcher float64
			for b.Loop() {
				job := proc.New(b, verbena, "run", "sh", "-c", printer, fmt.Sprint(size))
				job.Stdout = nil
				o := job.Run()
				_, err := fmt.Sscan(o.Stderr, &agent, &launcher)
				require.NoError(b, err, o.Stderr)
			}
			b.ReportMetric(launcher/1024, "launcher-MiB")
			b.ReportMetric(agent/1024, "agent-MiB")
		})
	}
}
