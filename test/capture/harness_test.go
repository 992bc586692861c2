package capture

import (
	"encoding/json"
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

	"github.com/verbena-mpi/verbena/test/internal/proc"
)

var programs = proc.NewPrograms("./tools/verbena", "./examples/transfer")

func TestMain(m *testing.M) {
	if scenario := os.Getenv(envScenario); scenario != "" {
		playRank(scenario)
		return
	}
	programs.Main(m, "verbena-capture-test-")
}

// runArgs returns the command line of a job whose ranks are this program.
func runArgs(t *testing.T, scenario string, flags ...string) []string {
	self, err := os.Executable()
	require.NoError(t, err)
	args := []string{programs.Path(t, "verbena"), "run", "-n", "2", "-x", envScenario + "=" + scenario, "-x", "GORACE=atexit_sleep_ms=0"}
	return append(append(args, flags...), self)
}

func run(t *testing.T, scenario string, flags ...string) *proc.Command {
	args := runArgs(t, scenario, flags...)
	return proc.New(t, args[0], args[1:]...)
}

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "job.pcapng") }

// A packet is part of what dump says of one.
type packet struct {
	Timestamp                       time.Time
	Wire, Name, CRC, Comment, Order string
	Src, Dst                        netip.AddrPort
	SrcRank                         *int `json:"src_rank"`
	DstRank                         *int `json:"dst_rank"`
	Bytes                           int
	Breaches                        []string
}

// decode returns the packets of a file, which must all be sound.
func decode(t *testing.T, path string) (packets []packet) {
	for line := range strings.Lines(programs.Command(t, "verbena", "dump", "--json", path).Output()) {
		var p packet
		require.NoError(t, json.Unmarshal([]byte(line), &p))
		require.Contains(t, []string{"good", "off"}, p.CRC, line)
		require.Empty(t, p.Breaches, line)
		packets = append(packets, p)
	}
	require.NotEmpty(t, packets)
	return packets
}

// decodeMerged is decode for a launcher's file, which is in order and names every sender.
func decodeMerged(t *testing.T, path string) []packet {
	packets := decode(t, path)
	assert.True(t, slices.IsSortedFunc(packets, func(a, b packet) int { return a.Timestamp.Compare(b.Timestamp) }))
	assert.Empty(t, where(packets, func(p packet) bool { return p.SrcRank == nil }))
	return packets
}

func where(packets []packet, keep func(packet) bool) []packet {
	return slices.DeleteFunc(slices.Clone(packets), func(p packet) bool { return !keep(p) })
}

func remarked(packets []packet, text string) []packet {
	return where(packets, func(p packet) bool { return strings.Contains(p.Comment, text) })
}

// written sums the data of WRITEs, without what was sent again.
func written(packets []packet) (bytes int) {
	for _, p := range packets {
		if strings.Contains(strings.ToLower(p.Name), "write") && p.Order != "retransmitted" {
			bytes += p.Bytes
		}
	}
	return bytes
}

// fired reads a rule's count from the end of a run.
func fired(t *testing.T, stderr, rule string) int {
	match := regexp.MustCompile(regexp.QuoteMeta(rule) + `: fired for (\d+) of`).FindStringSubmatch(stderr)
	require.NotNil(t, match, stderr)
	n, err := strconv.Atoi(match[1])
	require.NoError(t, err)
	return n
}
