package iwarp

import (
	"bytes"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/gopacket/gopacket"
	gplayers "github.com/gopacket/gopacket/layers"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/layers"
	"github.com/verbena-mpi/verbena/test/captures"
	"github.com/verbena-mpi/verbena/test/internal/proc"
)

func TestTsharkDecodesEveryMessage(t *testing.T) {
	testenv.Root(t, "tshark")
	t.Run("plain", func(t *testing.T) { requireTsharkAgrees(t, false) })
	t.Run("with markers", func(t *testing.T) { requireTsharkAgrees(t, true) })
}

// requireTsharkAgrees checks that tshark finds good CRCs, the same headers as package layers, and nothing malformed.
func requireTsharkAgrees(t *testing.T, markers bool) {
	var transcripts [][]frame
	record := func(test func(*peer)) {
		overTCP(markers)(t, func(p *peer) {
			test(p)
			transcripts = append(transcripts, legible(p.carrier.(*stream)))
		})
	}
	for _, conversation := range conversations {
		record(conversation)
	}
	for _, f := range faults {
		// tshark takes what a Terminate of type 2 quotes for an untagged header, and so reads past a tagged one.
		if !f.segment.Tagged || f.cause.Type != 2 {
			record(f.check)
		}
	}

	// rpcordma takes a short Send for an RPC, and then calls it malformed.
	tshark := proc.New(t, "tshark", "-n", "-r", "-", "-Y", "tcp.len > 0 && ip.src == "+nicIP.String(), "-V", "-O", "iwarp_mpa,iwarp_ddp_rdmap",
		"--disable-protocol", "rpcordma")
	tshark.Stdin = pcapOf(t, transcripts)
	decoded := strings.Split(strings.TrimSpace(tshark.Output()), "\n\nFrame ")

	sent := slices.DeleteFunc(slices.Concat(transcripts...), func(f frame) bool { return !f.fromNIC })
	require.Len(t, decoded, len(sent))
	for i, f := range sent {
		require.NotContains(t, decoded[i], "Malformed")
		for _, pattern := range tsharkPatterns(f.segment) {
			require.Regexp(t, pattern, decoded[i])
		}
	}
}

// legible returns a transcript up to the first FPDU that ends just where a marker is due. tshark counts that marker as part
// of it, and so loses its place.
func legible(s *stream) []frame {
	position := 0
	for i, f := range s.transcript {
		if s.in.Markers && f.fromNIC && f.segment != nil {
			if position += len(f.data); position%markerInterval == 0 {
				return s.transcript[:i]
			}
		}
	}
	return s.transcript
}

// tsharkPatterns returns what tshark must say of a segment's FPDU, or for nil of the request.
func tsharkPatterns(segment []byte) []string {
	if segment == nil {
		return []string{"Request frame header", "CRC flag: True"}
	}
	s := must(layers.DecodeSegment(segment))
	patterns := []string{`\(Good CRC32\)`, fmt.Sprintf("ULPDU length: %d bytes", len(segment)), fmt.Sprintf(`OpCode: .*\(%#x\)`, uint8(s.Opcode))}
	if s.Tagged {
		return append(patterns, fmt.Sprintf("Steering Tag: %#08x", s.STag), fmt.Sprintf("Tagged offset: %#016x", s.Offset))
	}
	if term := s.Terminate; term != nil {
		patterns = append(patterns, fmt.Sprintf(`Layer: .*\(%#x\)`, term.Layer), fmt.Sprintf(`Error Code.*\(%#02x\)`, term.Code))
	}
	return append(patterns, fmt.Sprintf("Queue number: %d\n.*sequence number: %d\n.*offset: %d\n", s.Queue, s.MSN, s.Offset))
}

var nicIP, peerIP = net.IP{192, 0, 2, 1}, net.IP{192, 0, 2, 2}

// pcapOf gives each transcript a TCP connection that the NIC dials, and each frame a TCP segment.
func pcapOf(t *testing.T, transcripts [][]frame) *bytes.Reader {
	var frames []captures.Frame
	for i, transcript := range transcripts {
		sent := map[bool]uint32{}
		for _, f := range transcript {
			ip := gplayers.IPv4{Version: 4, TTL: 64, Protocol: gplayers.IPProtocolTCP, SrcIP: nicIP, DstIP: peerIP}
			tcp := gplayers.TCP{SrcPort: gplayers.TCPPort(50000 + i), DstPort: port, Seq: sent[f.fromNIC], ACK: true, Ack: sent[!f.fromNIC], Window: 0xffff}
			if sent[f.fromNIC] += uint32(len(f.data)); !f.fromNIC {
				ip.SrcIP, ip.DstIP, tcp.SrcPort, tcp.DstPort = ip.DstIP, ip.SrcIP, tcp.DstPort, tcp.SrcPort
			}
			b := gopacket.NewSerializeBuffer()
			require.NoError(t, gopacket.SerializeLayers(b, gopacket.SerializeOptions{FixLengths: true}, &ip, &tcp, gopacket.Payload(f.data)))
			frames = append(frames, captures.Frame{Data: b.Bytes()})
		}
	}
	return bytes.NewReader(captures.Pcap(t, frames...))
}
