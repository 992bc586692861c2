package wire

import (
	"bytes"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/test/layers"
	"github.com/verbena-mpi/verbena/udp/sim"
)

const (
	ipOverhead = 20 + 8
	psnMask    = 1<<24 - 1
)

// A packet is a datagram that a NIC sent.
type packet struct {
	*layers.Datagram
	envelope layers.Envelope
	size     int
}

// A trace is packets in the order of sending.
type trace []packet

func (tr trace) where(keep func(packet) bool) (kept trace) {
	for _, p := range tr {
		if keep(p) {
			kept = append(kept, p)
		}
	}
	return kept
}

func (tr trace) from(addr netip.AddrPort) trace {
	return tr.where(func(p packet) bool { return p.envelope.Src == addr })
}

// column returns one field of each packet.
func column[T any](tr trace, field func(packet) T) (values []T) {
	for _, p := range tr {
		values = append(values, field(p))
	}
	return values
}

func opcode(p packet) layers.Opcode { return p.Opcode }
func psn(p packet) uint32           { return p.PSN }

// A capture records what NICs send, and checks what must hold for every packet.
type capture struct {
	t       *testing.T
	packets trace
	drop    func(packet) bool // if set, chooses packets to lose once they are recorded
	ignored netip.AddrPort    // a sender that is not a NIC
}

func (c *capture) tap(sent sim.Packet) bool {
	if sent.From == c.ignored {
		return true
	}
	data := bytes.Clone(sent.Data)
	d, err := layers.Decode(data)
	require.NoError(c.t, err)
	p := packet{d, layers.Envelope{Src: sent.From, Dst: sent.To, ID: sent.ID}, len(data)}

	require.NoError(c.t, p.envelope.Verify(data), "%v with IP ID %d", p.Opcode, sent.ID)
	require.Equal(c.t, uint16(0xffff), p.PKey)
	require.Zero(c.t, p.Version)
	require.Zero(c.t, p.Pad)
	// Encoding chooses the pad's length afresh, and clears the reserved bits.
	encoded, err := d.Encode(p.envelope)
	require.NoError(c.t, err)
	require.Equal(c.t, encoded, data, p.Opcode)

	c.packets = append(c.packets, p)
	return c.drop == nil || !c.drop(p)
}

// take returns the packets since the last call.
func (c *capture) take() trace {
	packets := c.packets
	c.packets = nil
	return packets
}

// lose drops the next packet with each of the PSNs.
func (c *capture) lose(psns ...uint32) {
	pending := map[uint32]bool{}
	for _, psn := range psns {
		pending[psn] = true
	}
	c.drop = func(p packet) bool {
		if p.Opcode == layers.Ack || !pending[p.PSN] {
			return false
		}
		delete(pending, p.PSN)
		return true
	}
}

// requireStandard checks that the packets show no sign of an extension.
func requireStandard(t *testing.T, tr trace, pathMTU int) {
	t.Helper()
	for _, p := range tr {
		require.False(t, p.HasAckTrailer, p.Opcode)
		switch p.Opcode {
		case layers.SendFirst, layers.SendMiddle, layers.WriteFirst, layers.WriteMiddle,
			layers.ReadResponseFirst, layers.ReadResponseMiddle:
			require.Len(t, p.Payload, pathMTU, p.Opcode)
		case layers.Ack, layers.ReadRequest:
			require.Empty(t, p.Payload, p.Opcode)
		default:
			require.LessOrEqual(t, len(p.Payload), pathMTU, p.Opcode)
		}
	}
}
