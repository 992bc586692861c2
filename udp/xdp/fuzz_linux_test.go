package xdp

import (
	"net"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzFrame takes a datagram, which must come out of its frame again. With one byte of the frame changed, nothing longer may,
// and over IPv6, which has a checksum, no changed data.
func FuzzFrame(f *testing.F) {
	f.Add([]byte("an odd datagram that is over 32 bytes"), false, uint16(ipv4Class), byte(1))
	f.Add([]byte("even"), true, uint16(ipv6UDP+udpLen), byte(0x80))
	f.Fuzz(func(t *testing.T, datagram []byte, ipv6 bool, at uint16, change byte) {
		from, mac := netip.MustParseAddrPort("192.0.2.1:7"), make(net.HardwareAddr, macLen)
		if ipv6 {
			from = netip.MustParseAddrPort("[2001:db8::1]:7")
		}
		datagram = datagram[:min(len(datagram), 4000)]
		template := newTemplate(mac, mac, from, from.Addr().Next(), 64)
		var headers [64]byte
		template.write(&headers, 9, 0, 0, datagram)
		frame := slices.Concat(headers[:template.payload()], datagram)
		source, got, _ := template.parse(frame)
		require.Equal(t, from, source)
		require.Equal(t, string(datagram), string(got))

		frame[int(at)%len(frame)] ^= change
		if be.Uint16(frame[template.udp+udpLength:]) < udpLen { // the program lets no such frame through
			return
		}
		_, got, _ = template.parse(frame)
		require.LessOrEqual(t, len(got), len(datagram))
		if ipv6 && int(at)%len(frame) >= template.payload() && change != 0 {
			require.Nil(t, got)
		}
	})
}
