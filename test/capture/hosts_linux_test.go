package capture

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/test/internal/proc"
	"github.com/verbena-mpi/verbena/test/internal/testnet"
)

// assertWiresharkAgrees checks that tshark, with no plug-in, finds every checksum right and the protocol in the file.
func assertWiresharkAgrees(t *testing.T, path, protocol string) {
	args := []string{"-n", "-r", path, "-T", "fields", "-e", "frame.protocols", "-E", "occurrence=f"}
	for _, layer := range []string{"ip", "udp", "tcp"} {
		args = append(args, "-o", layer+".check_checksum:TRUE", "-e", layer+".checksum.status")
	}
	// It would guess at MPI's messages, and at any port that is another protocol's.
	args = append(args, "--disable-protocol", "rpcordma", "-o", "tcp.try_heuristic_first:TRUE")
	out := proc.New(t, "tshark", args...).Output()
	for line := range strings.Lines(out) {
		require.Regexp(t, `^\S+\t1?\t(1\t|\t1)\n$`, line)
		if protocol == "infiniband" {
			require.Contains(t, line, protocol)
		}
	}
	assert.Contains(t, out, protocol)
}

func TestCapturesAcrossHosts(t *testing.T) {
	n := testnet.New(t, 2, "tshark", "ethtool")
	n.AddRail(t, 1)
	capture := func(t *testing.T, scenario string, flags ...string) (string, []packet) {
		path := newPath(t)
		flags = append(append(flags, "--capture", path), n.HostFlags(t)...)
		n.Command(t, n.Hosts[0], runArgs(t, scenario, flags...)...).Output()
		return path, decodeMerged(t, path)
	}
	for name, c := range map[string]struct {
		flags    []string
		protocol string
		from     netip.Addr
	}{
		"rails":    {[]string{"--rails=2"}, "infiniband", n.Rail(1).IPv4(1)},
		"IPv6":     {[]string{"--interface=2001:2::/64"}, "infiniband", testnet.IPv6(1)},
		"TCP IPv6": {[]string{"--interface=2001:2::/64", "--wire=iwarp-tcp"}, "iwarp_ddp_rdmap", testnet.IPv6(1)},
		"XDP":      {[]string{"--interface=198.18.0.0/24", "--link=xdp", "--faults=delay=1ms"}, "infiniband", testnet.IPv4(1)},
	} {
		t.Run(name, func(t *testing.T) {
			path, packets := capture(t, "transfer", c.flags...)
			assert.Equal(t, messageSize, written(packets))
			assert.NotEmpty(t, where(packets, func(p packet) bool { return p.Src.Addr() == c.from }))
			assertWiresharkAgrees(t, path, c.protocol)
		})
	}
	t.Run("multicast", func(t *testing.T) {
		table := filepath.Join(t.TempDir(), "table")
		require.NoError(t, os.WriteFile(table, []byte("verbena-tuning 1\nbcast * * multicast multicast"), 0o666))
		path, packets := capture(t, "broadcast", "--multicast", "--tuning", table, "--rails=1")
		assert.NotEmpty(t, where(packets, func(p packet) bool { return p.Dst.Addr().IsMulticast() }))
		assertWiresharkAgrees(t, path, "infiniband")
	})
}
