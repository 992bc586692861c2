package apps

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkRandomAccess runs Debian's hpcc, and then the example with its own algorithm and with hpcc's, on tables of one size.
func BenchmarkRandomAccess(b *testing.B) {
	const log2 = 22
	for _, program := range []string{"hpcc", "mpirun.openmpi"} {
		if _, err := exec.LookPath(program); err != nil {
			b.Skipf("needs Debian's package hpcc: %v", err)
		}
	}
	c := newCluster(b, "randomaccess")
	ours := func(algorithm string, runs int) float64 {
		var gups []float64
		for range runs {
			gups = append(gups, figure(b, c.run(b, fmt.Sprint("-log2=", log2), "-algorithm="+algorithm), "MPIRandomAccess_GUPs="))
		}
		return median(gups)
	}
	figures := map[string][]float64{}
	for b.Loop() {
		peer, routed, direct := c.hpcc(b, log2), ours("routed", 9), ours("hpcc", 1) // a routed run is so short that one pause spoils it
		for unit, value := range map[string]float64{
			"GUP/s": routed, "hpcc-GUP/s": peer, "same-algorithm-GUP/s": direct,
			"times-better": routed / peer, "same-algorithm-times-better": direct / peer,
		} {
			figures[unit] = append(figures[unit], value)
		}
	}
	b.ReportMetric(0, "ns/op")
	for unit, values := range figures {
		b.ReportMetric(median(values), unit)
	}
}

// hpcc runs the HPC Challenge on Open MPI over TCP, and returns its MPIRandomAccess_GUPs. That test is the first, and the others
// take five times as long, so the job is stopped after it.
func (c cluster) hpcc(b *testing.B, log2 int) float64 {
	// Its table is the largest that fits in the room of HPL's matrix.
	dir, order := b.TempDir(), int(1.05*math.Sqrt(math.Ldexp(1, log2)))
	require.NoError(b, os.WriteFile(filepath.Join(dir, "hpccinf.txt"), hpccInput(order, len(c.Hosts)), 0o644))
	require.NoError(b, os.Symlink("/dev/stdout", filepath.Join(dir, "hpccoutf.txt")))
	job := c.Command(b, c.Hosts[0], "mpirun.openmpi", "--allow-run-as-root", "--bind-to", "none", "--wdir", dir,
		"--host", strings.Join(c.Hosts, ","), "--mca", "plm_rsh_agent", c.RemoteShell(b),
		"--mca", "pml", "ob1", "--mca", "btl", "tcp,self", "hpcc")
	const end = "End of MPIRandomAccess section"
	job.StartUntil(end)
	require.NoError(b, job.Process.Signal(syscall.SIGTERM))
	output, _, _ := strings.Cut(job.Wait().Stdout, end)

	require.EqualValues(b, len(c.Hosts), figure(b, output, "Running on"))
	require.EqualValues(b, log2, figure(b, output, "Total Main table size = 2^"))
	require.EqualValues(b, 4<<log2, figure(b, output, "Number of updates EXECUTED ="))
	require.Contains(b, output, "(passed)")
	return math.Ldexp(4, log2) / figure(b, output, "Real time used =") / 1e9
}

// hpccInput has a value on each line that hpcc reads. Only the order of HPL's matrix and the ranks matter to RandomAccess.
func hpccInput(order, ranks int) []byte {
	const (
		heading = "title title HPL.out 8"
		problem = "1 %d 1 80 0 1 1 %d 16.0" // one order, one block, one grid of a row, and the residual's bound
		method  = "1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8"
		ptrans  = "separator 0 0 0 0" // no further orders or blocks
	)
	return []byte(strings.ReplaceAll(fmt.Sprintf(heading+" "+problem+" "+method+" "+ptrans+" ", order, ranks), " ", "\n"))
}
