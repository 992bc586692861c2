package capture

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzRecord(f *testing.F) {
	addr := netip.MustParseAddrPort("192.0.2.1:4791")
	f.Add(append(appendHead(nil, &Packet{Src: addr, Dst: addr, Remark: "lost"}), "data"...))
	f.Add(encodeLink([]netip.AddrPort{addr, addr}))
	f.Fuzz(func(t *testing.T, record []byte) {
		if p, err := parsePacket(record); err == nil {
			again, err := parsePacket(append(appendHead(nil, &p), p.Data...))
			require.NoError(t, err)
			p.Remark = clip(p.Remark)
			require.Equal(t, p, again)
		} else if len(record) > 0 && record[0] == linkRecord {
			whole := len(record) - (len(record)-1)%addrLen
			require.Equal(t, record[:whole], encodeLink(parseLink(record)))
		}
	})
}
