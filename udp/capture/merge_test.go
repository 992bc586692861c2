package capture

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/gopacket/gopacket/pcapgo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	ranks    = []netip.AddrPort{netip.MustParseAddrPort("192.0.2.1:1000"), netip.MustParseAddrPort("192.0.2.2:1001")}
	stranger = netip.MustParseAddrPort("192.0.2.9:1009")
	group    = netip.MustParseAddrPort("239.1.1.1:1000")
)

// A job feeds a merger as two ranks would.
type job struct {
	*Merger
	t *testing.T
}

func newJob(t *testing.T, out io.Writer) job {
	m := NewMerger(out, len(ranks))
	for rank, addr := range ranks {
		require.NoError(t, m.Add(rank, encodeLink([]netip.AddrPort{addr})))
	}
	return job{m, t}
}

func (j job) add(rank int, second int64, p Packet, data string) {
	p.Time = time.Unix(1000+second, 0)
	require.NoError(j.t, j.Add(rank, append(appendHead(nil, &p), data...)))
}

func (j job) send(rank int, second int64, to netip.AddrPort, data string) {
	j.add(rank, second, Packet{Src: ranks[rank], Dst: to}, data)
}

func (j job) receive(rank int, second int64, from netip.AddrPort, data, fate string) {
	j.add(rank, second, Packet{Inbound: true, Src: from, Dst: ranks[rank], Remark: fate}, data)
}

func (j job) advance(second int64) {
	for rank := range ranks {
		require.NoError(j.t, j.Advance(rank, time.Unix(1000+second, 0).UnixNano()))
	}
}

// read returns each packet's data and remark.
func read(t *testing.T, file []byte) (packets []string) {
	r, err := pcapgo.NewNgReader(bytes.NewReader(file), pcapgo.DefaultNgReaderOptions)
	require.NoError(t, err)
	for {
		frame, _, options, err := r.ReadPacketDataWithOptions()
		if errors.Is(err, io.EOF) {
			return packets
		}
		require.NoError(t, err)
		_, remark, _ := strings.Cut(strings.Join(options.Comments, ""), ";")
		packets = append(packets, string(frame[ipv4Len+udpLen:])+remark)
	}
}

func TestEachPacketAppearsOnceWithItsFate(t *testing.T) {
	var file bytes.Buffer
	j := newJob(t, &file)
	j.receive(1, 2, ranks[0], "twice", "dropped")
	j.receive(1, 4, ranks[0], "twice", "")
	j.send(1, 2, ranks[0], "vanished")
	j.receive(1, 5, stranger, "from outside", "")
	j.receive(1, 6, stranger, "through a NAT", "marked")
	j.receive(1, 7, ranks[0], "to all", "at 1")
	j.send(0, 1, ranks[1], "twice")
	j.send(0, 3, ranks[1], "twice")
	j.send(0, 5, stranger, "through a NAT")
	j.send(0, 7, group, "to all")
	j.receive(0, 7, ranks[0], "to all", "at 0")
	j.send(0, 8, stranger, "to outside")
	j.advance(100)
	assert.Equal(t, []string{
		"twice dropped", "vanished " + unreceived, "twice", "from outside", "through a NAT marked", "to all at 1; at 0", "to outside",
	}, read(t, file.Bytes()))
	counters, err := j.Close()
	require.NoError(t, err)
	assert.Equal(t, Counters{Packets: 7}, counters)
}

func TestASlowReceiverIsWaitedFor(t *testing.T) {
	var file bytes.Buffer
	j := newJob(t, &file)
	j.send(0, 0, ranks[1], "late")
	j.advance(10)
	assert.Empty(t, read(t, file.Bytes()))
	j.receive(1, 11, ranks[0], "late", "dropped")
	j.advance(11)
	assert.Equal(t, []string{"late dropped"}, read(t, file.Bytes()))
}

func TestAPacketIsHeldOnlyUntilItsPlaceAndFateAreKnown(t *testing.T) {
	var file bytes.Buffer
	j := newJob(t, &file)
	j.send(0, 5, ranks[1], "first")
	j.receive(1, 5, ranks[0], "first", "marked")
	j.advance(4)
	assert.Empty(t, read(t, file.Bytes()))
	j.advance(5)
	assert.Equal(t, []string{"first marked"}, read(t, file.Bytes()))
}

func TestNoPacketIsCalledLostWhenRecordsAre(t *testing.T) {
	var file bytes.Buffer
	j := newJob(t, &file)
	j.send(0, 0, ranks[1], "unknown")
	j.NoteGap()
	j.advance(100)
	assert.Equal(t, []string{"unknown"}, read(t, file.Bytes()))
}

func TestASilentRankCannotMakeMemoryGrow(t *testing.T) {
	j, data := newJob(t, io.Discard), strings.Repeat("x", 60000)
	const packets = maxHeld/60000 + 100
	for i := range packets {
		j.send(0, 5, ranks[1], fmt.Sprint(i, data))
	}
	assert.GreaterOrEqual(t, j.counters.Packets, 100)
	j.receive(1, 5, ranks[0], "0"+data, "dropped")
	j.send(1, 4, ranks[0], "overdue")
	counters, err := j.Close()
	require.NoError(t, err)
	assert.Equal(t, Counters{Packets: packets + 1, Disordered: 1, Unmarked: 1}, counters)
}

func TestMalformedRecordsAreRefused(t *testing.T) {
	j, record := newJob(t, io.Discard), appendHead(nil, &Packet{Remark: "lost"})
	for size := range record {
		assert.ErrorIs(t, j.Add(0, record[:size]), errRecord)
	}
}
