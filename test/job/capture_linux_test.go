package job

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/gopacket/gopacket"
	gplayers "github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/layers"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/test/internal/proc"
	"github.com/verbena-mpi/verbena/test/internal/testnet"
)

// A frame is a captured RoCE packet.
type frame struct {
	*layers.Datagram
	ip  *gplayers.IPv4
	udp *gplayers.UDP
}

func decodeFrames(t *testing.T, pcap []byte) (frames []frame) {
	reader, err := pcapgo.NewReader(bytes.NewReader(pcap))
	require.NoError(t, err)
	for {
		data, _, err := reader.ReadPacketData()
		if errors.Is(err, io.EOF) {
			return frames
		}
		require.NoError(t, err)
		packet := gopacket.NewPacket(data, reader.LinkType(), gopacket.Default)
		f := frame{ip: packet.NetworkLayer().(*gplayers.IPv4), udp: packet.TransportLayer().(*gplayers.UDP)}
		f.Datagram, err = layers.Decode(f.udp.Payload)
		require.NoError(t, err)
		frames = append(frames, f)
	}
}

func TestRealFramesAreRoCE(t *testing.T) {
	n := testnet.New(t, 2, "ethtool", "nft", "tcpdump", "tshark")
	n.Lose(t, 1) // for selective acknowledgements and repeated packets
	const wanted = 1 << 20 / 1500
	// The probes by which the ranks choose their addresses have `{"Ki` after a proof of 64 bytes.
	pcap := n.Capture(t, "udp and (udp[4:2] < 76 or udp[72:4] != 0x7b224b69)", wanted, func() {
		across(t, n, mpi.RoCE, scenario(t, "barriers")...).Output() // a whole job, from REQ to DREP
		reduce(t, n, mpi.RoCE)
	})
	frames := decodeFrames(t, pcap)
	require.Len(t, frames, wanted)

	t.Run("every ICRC covers the kernel's IP header", func(t *testing.T) {
		for i, f := range frames {
			require.NoError(t, layers.VerifyICRC(slices.Concat(f.ip.Contents, f.ip.Payload)), "frame %d, IP ID %d", i+1, f.ip.Id)
		}
		segmented := slices.ContainsFunc(frames, func(f frame) bool { return f.ip.Id > 0 })
		assert.Equal(t, !proc.Portable(), segmented, "the use of segmentation offload")
	})

	t.Run("tshark reads the same headers", func(t *testing.T) {
		// The guess that a short SEND holds an RPC would mark it malformed.
		args := strings.Fields("-n -r - --disable-protocol rpcordma --disable-heuristic mellanox_eoib --disable-heuristic eth_over_ib -T fields" +
			" -e infiniband.bth.opcode -e infiniband.bth.destqp -e infiniband.bth.psn -e _ws.malformed")
		ports := map[gplayers.UDPPort]bool{}
		for _, f := range frames {
			ports[f.udp.DstPort] = true
		}
		for port := range ports {
			args = append(args, "-d", fmt.Sprintf("udp.port==%d,infiniband", port))
		}
		tshark := proc.New(t, "tshark", args...)
		tshark.Stdin = bytes.NewReader(pcap)
		lines := slices.Collect(strings.Lines(tshark.Output()))
		require.Len(t, lines, len(frames))
		for i, f := range frames {
			require.Equal(t, fmt.Sprintf("%d\t0x%06x\t%d\t\n", f.Opcode, f.DestQP, f.PSN), lines[i], "frame %d", i+1)
		}
	})
}
