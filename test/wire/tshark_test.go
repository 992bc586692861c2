package wire

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/layers"
	"github.com/verbena-mpi/verbena/test/captures"
	"github.com/verbena-mpi/verbena/test/internal/proc"
)

func TestTsharkDecodesEveryKindOfPacket(t *testing.T) {
	testenv.Root(t, "tshark")
	eachVariant(t, func(t *testing.T, v variant) { requireTsharkAgrees(t, tour(t, v)) })
}

func TestTsharkDecodesAJobUnderLoss(t *testing.T) {
	testenv.Root(t, "tshark")
	requireTsharkAgrees(t, captureJob(t))
}

// requireTsharkAgrees checks that tshark finds the same headers as package layers, and nothing malformed.
func requireTsharkAgrees(t *testing.T, packets trace) {
	args := []string{"-n", "-r", "-", "-T", "fields", "-E", "occurrence=f"}
	for _, field := range strings.Fields("bth.opcode bth.destqp bth.psn reth.dmalen aeth.syndrome mad.attributeid") {
		args = append(args, "-e", "infiniband."+field)
	}
	args = append(args, "-e", "_ws.malformed")
	// These take some payloads for RPC, for Ethernet or for what has an EtherType, and then call that malformed.
	args = append(args, "--disable-protocol", "rpcordma", "--disable-heuristic", "mellanox_eoib", "--disable-heuristic", "eth_over_ib")
	// Only the standard port is known to be RoCE.
	for _, port := range slices.Compact(slices.Sorted(slices.Values(column(packets, func(p packet) uint16 { return p.envelope.Dst.Port() })))) {
		if port != layers.Port {
			args = append(args, "-d", fmt.Sprintf("udp.port==%d,infiniband", port))
		}
	}
	tshark := proc.New(t, "tshark", args...)
	tshark.Stdin = pcapOf(t, packets)
	lines := slices.Collect(strings.Lines(tshark.Output()))
	require.Len(t, lines, len(packets))
	for i, p := range packets {
		require.Equal(t, tsharkLine(p), lines[i], "frame %d: %v with a payload of %d bytes", i+1, p.Opcode, len(p.Payload))
	}
}

func tsharkLine(p packet) string {
	var length, syndrome, attribute string
	if p.RETH != nil {
		length = fmt.Sprint(p.RETH.Length)
	}
	if p.AETH != nil {
		syndrome = fmt.Sprint(uint8(p.AETH.Syndrome))
	}
	if p.MAD != nil {
		attribute = fmt.Sprintf("0x%04x", uint16(p.MAD.Attribute))
	}
	return fmt.Sprintf("%d\t0x%06x\t%d\t%s\t%s\t%s\t\n", p.Opcode, p.DestQP, p.PSN, length, syndrome, attribute)
}

func pcapOf(t *testing.T, packets trace) *bytes.Reader {
	frames := make([]captures.Frame, len(packets))
	for i, p := range packets {
		frames[i] = captures.UDP(t, p.envelope, p.data)
		frames[i].Time = p.at
	}
	return bytes.NewReader(captures.Pcap(t, frames...))
}
