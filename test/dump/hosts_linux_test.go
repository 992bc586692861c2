package dump

import (
	"bytes"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	gplayers "github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/test/captures"
	"github.com/verbena-mpi/verbena/test/internal/proc"
	"github.com/verbena-mpi/verbena/test/internal/testnet"
)

const filler = "the job has ended"

// captureJob returns all frames of a job with a rank on each of two hosts.
func captureJob(t *testing.T, n *testnet.Network, wire mpi.Wire) []byte {
	// A capture ends after a count of frames, so fillers follow the job. The first proves that the job is all there.
	const frames = 8000
	// The probes by which the ranks choose their addresses have `{"Ki` after 64 random bytes, which tshark would guess at.
	const filter = "ip and (tcp or (udp and (udp[4:2] < 76 or udp[72:4] != 0x7b224b69)))"
	file := n.Capture(t, filter, frames, func() {
		job := n.Command(t, n.Hosts[0], slices.Concat([]string{programs.Path(t, "verbena"), "run", "-n", "2", "--wire", wire.String()},
			n.HostFlags(t), []string{programs.Path(t, "cg"), "-grid=24"})...)
		job.Output()
		t.Run("fillers", func(t *testing.T) {
			n.Enter(t, n.Hosts[0])
			conn, err := net.ListenUDP("udp4", nil)
			require.NoError(t, err)
			defer conn.Close()
			for range 2 * frames {
				_, err := conn.WriteToUDPAddrPort([]byte(filler), netip.AddrPortFrom(testnet.IPv4(2), 9))
				require.NoError(t, err)
			}
		})
	})
	return tidy(t, file)
}

// tidy ends a capture at the first filler, and leaves each TCP segment in it once and in order. A loaded kernel may repeat
// or reorder some, which tshark does not always get over.
func tidy(t *testing.T, file []byte) []byte {
	type stream struct {
		next uint32
		held map[uint32]gopacket.Packet
	}
	reader, err := pcapgo.NewReader(bytes.NewReader(file))
	require.NoError(t, err)
	var frames []captures.Frame
	keep := func(p gopacket.Packet) {
		frames = append(frames, captures.Frame{Time: time.Duration(p.Metadata().Timestamp.UnixNano()), Data: p.LinkLayer().LayerPayload()})
	}
	source, streams := gopacket.NewPacketSource(reader, reader.LinkType()), map[[2]gopacket.Flow]*stream{}
	for {
		p, err := source.NextPacket()
		require.NoError(t, err, "the job took all the frames")
		key := [2]gopacket.Flow{p.NetworkLayer().NetworkFlow(), p.TransportLayer().TransportFlow()}
		switch tcp, isTCP := p.TransportLayer().(*gplayers.TCP); {
		case string(p.TransportLayer().LayerPayload()) == filler:
			return captures.Pcap(t, frames...)
		case !isTCP:
			keep(p)
		case tcp.SYN:
			if streams[key] == nil {
				streams[key] = &stream{tcp.Seq + 1, map[uint32]gopacket.Packet{}}
				keep(p)
			}
		case len(tcp.Payload) > 0 && streams[key].held[tcp.Seq] == nil:
			s := streams[key]
			for s.held[tcp.Seq] = p; s.held[s.next] != nil; s.next += uint32(len(s.held[s.next].TransportLayer().LayerPayload())) {
				keep(s.held[s.next])
			}
		}
	}
}

func TestDissectorAgreesOnRealJobs(t *testing.T) {
	n := testnet.New(t, 2, "ethtool", "tcpdump", "tshark")
	n.TurnOff(t, "tx-udp-segmentation") // tshark cannot split a batch
	for _, wire := range mpi.Wires() {
		t.Run(wire.String(), func(t *testing.T) {
			counts := requireAgreement(t, captureJob(t, n, wire), true, fieldsOf[wire])
			assertCompared(t, counts, "verbena.block.version", "mpidev.greeting.rank", "mpidev.tag", "mpidev.stamp.step")
		})
	}
}

func TestP4RealBatchesAreSplit(t *testing.T) {
	if proc.Portable() {
		t.Skip("the portable path sends no batches")
	}
	n := testnet.New(t, 2, "tcpdump")
	for _, wire := range []mpi.Wire{mpi.RoCE, mpi.IWARPUDP} {
		longest := 0
		for _, packets := range packetsByFrame(t, captureJob(t, n, wire)) { // which checks each CRC
			longest = max(longest, len(packets))
		}
		assert.Greater(t, longest, 2, "the most packets in a frame of %v", wire)
	}
}
