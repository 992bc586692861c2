package dump_test

import (
	"encoding/xml"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/layers"
	"github.com/verbena-mpi/verbena/test/captures"
	"github.com/verbena-mpi/verbena/tools/internal/dump"
)

// recovery is a packet each millisecond, of a flow that wraps, loses a packet and goes back.
func recovery(t *testing.T) []byte {
	const last = 1<<24 - 1
	send := func(psn uint32) *layers.Datagram { return request(layers.SendOnly, psn, 1000) }
	frames := framesOf(t,
		send(last), answer(layers.Ack, last, layers.AckNoCredits, 0),
		send(1), answer(layers.Ack, 0, layers.NakSequence, 0),
		send(0), send(1), answer(layers.Ack, 1, layers.NakRNR, 0),
		send(2), answer(layers.CNP, 0, 0, 16), answer(layers.CNP, 0, 0, 16), answer(layers.Ack, 2, layers.AckNoCredits, 0),
	)
	for i := range frames {
		frames[i].Time = time.Duration(i) * time.Millisecond
	}
	return captures.Pcap(t, frames...)
}

func TestFlowCountsItsRecovery(t *testing.T) {
	file := recovery(t)
	assert.Equal(t, []string{"", "", "after a gap", "", "late", "retransmitted", "", "", "", "", ""}, column(packetsOf(t, file), order))
	want := flow{
		Service: "RC", QP: serverQP, Packets: 5, Bytes: 4000, Goodput: 4000 * 8 / 0.010,
		Gaps: 1, Late: 1, Retransmitted: 1, NAKs: 1, RNRs: 1, CNPs: 2,
	}
	want.RoundTrips.Count, want.RoundTrips.Min, want.RoundTrips.Mean, want.RoundTrips.Max = 2, 0.001, 0.002, 0.003
	assert.Equal(t, []flow{want, {Service: "RC", QP: clientQP, Packets: 6}}, flowsOf(t, file))
	assert.Regexp(t, `qp=0x12 +5 +4000 +3.20 +1000.0/2000.0/3000.0 +1 +1 +1 +1 +1 +2 +0 +0\n`, mustRun(t, file, dump.Config{Summary: true}))
}

func TestReadTakesANumberForEachResponse(t *testing.T) {
	read := request(layers.ReadRequest, 10, 0)
	read.RETH.Length = 3000
	packets := packetsOf(t, captures.Pcap(t, framesOf(t, read,
		answer(layers.ReadResponseFirst, 10, 0, 1024), answer(layers.ReadResponseLast, 12, 0, 952), answer(layers.ReadResponseMiddle, 11, 0, 1024),
		request(layers.SendOnly, 13, 0), request(layers.SendOnly, 15, 0),
	)...))
	assert.Equal(t, []string{"", "", "after a gap", "late", "", "after a gap"}, column(packets, order))
}

func TestRoCEBreaches(t *testing.T) {
	with := func(d *layers.Datagram, change func(*layers.Datagram)) *layers.Datagram {
		change(d)
		return d
	}
	only := request(layers.SendOnly, 0, 8)
	for want, packets := range map[string][]*layers.Datagram{
		"a message starts inside another":                   {request(layers.SendFirst, 0, 256), request(layers.SendOnly, 1, 8)},
		"it continues no message of its kind":               {only, request(layers.SendLast, 1, 8)},
		"an empty last packet":                              {request(layers.SendFirst, 0, 256), request(layers.SendLast, 1, 0)},
		"9 bytes in a packet that must be full":             {request(layers.SendFirst, 0, 9)},
		"a WRITE differs from its stated length by 8 bytes": {request(layers.WriteFirst, 0, 256), request(layers.WriteLast, 1, 8)},
		"8 bytes of data in a packet that has none":         {request(layers.ReadRequest, 0, 8)},
		"an unknown opcode":                                 {only, request(0x1f, 1, 8)},
		"16 bytes are too few for its headers":              {only, request(layers.FetchAdd, 1, 0)},
		"the reserved syndrome 0x7f":                        {answer(layers.Ack, 0, 0x7f, 0)},
		"transport version 1":                               {with(request(layers.SendOnly, 0, 8), func(d *layers.Datagram) { d.Version = 1 })},
		"a misaligned atomic":                               {with(request(layers.FetchAdd, 0, 0), func(d *layers.Datagram) { d.AtomicETH = &layers.AtomicETH{Address: 4} })},
	} {
		file := captures.Pcap(t, framesOf(t, packets...)...)
		assert.Equal(t, []string{want}, packetsOf(t, file)[len(packets)-1].Breaches)
		assert.Contains(t, mustRun(t, file, dump.Config{Summary: true}), ": "+want+"\n")
	}
}

func TestOtherLawfulTransportsAreNoBreach(t *testing.T) {
	const rd, xrc, manufacturers = 0x40, 0xa0, 0xc0
	packets := packetsOf(t, captures.Pcap(t, framesOf(t, request(rd, 0, 8), request(xrc|layers.SendOnly, 0, 8), request(manufacturers, 0, 8))...))
	assert.Equal(t, make([][]string, 3), column(packets, func(p packet) []string { return p.Breaches }))
}

func TestLineHasNumbersOfEveryLength(t *testing.T) {
	for n := uint64(1); n < 1<<31; n *= 10 {
		for _, n := range []uint64{n - 1, n, n + n/7} {
			read := request(layers.ReadRequest, 0, 0)
			read.RETH = &layers.RETH{Address: n * n, Length: uint32(n)}
			frames := framesOf(t, read, read)
			frames[1].Time = time.Duration(n)
			line := strings.Split(mustRun(t, captures.Pcap(t, frames...), dump.Config{}), "\n")[1]
			assert.Regexp(t, fmt.Sprintf(`^2 %d\.%09d .* addr=%#x rkey=0x0 total=%d `, n/1e9, n%1e9, n*n, n), line)
		}
	}
}

func TestFilters(t *testing.T) {
	other := request(layers.WriteOnly, 5000, 8)
	other.DestQP = 0x99
	file := captures.Pcap(t, framesOf(t, request(layers.SendOnly, 0, 8), other, answer(layers.Ack, 0, layers.NakRNR, 0), layers.NewCM(1, new(layers.REQ)))...)
	for _, c := range []struct {
		qps     []uint32
		opcodes []string
		want    []int
	}{
		{[]uint32{serverQP}, nil, []int{1, 3}},
		{[]uint32{0x99, 1}, nil, []int{2, 4}},
		{nil, []string{"write", "req"}, []int{2, 4}},
		{nil, []string{"RC_SEND_ONLY"}, []int{1}},
		{nil, []string{"nak"}, []int{3}},
		{nil, []string{"0x0a", "4"}, []int{1, 2}},
		{[]uint32{serverQP}, []string{"ack"}, []int{3}},
	} {
		filter := dump.Filter{QueuePairs: c.qps}
		for _, opcode := range c.opcodes {
			require.NoError(t, filter.AddOpcode(opcode))
		}
		packets := parse[packet](t, mustRun(t, file, dump.Config{JSON: true, Filter: filter}))
		assert.Equal(t, c.want, column(packets, func(p packet) int { return p.Frame }), "%+v", c)
	}
	assert.Len(t, parse[flow](t, mustRun(t, file, dump.Config{JSON: true, Summary: true, Filter: dump.Filter{QueuePairs: []uint32{0x99}}})), 1)
	assert.ErrorContains(t, new(dump.Filter).AddOpcode("wrte"), `no packet is named "wrte"`)
}

func TestPlotHasAPointForEachStep(t *testing.T) {
	var svg strings.Builder
	mustRun(t, recovery(t), dump.Config{Plot: &svg})
	var picture struct {
		Panels []struct {
			Texts []string `xml:"text"`
			Paths []struct {
				D string `xml:"d,attr"`
			} `xml:"path"`
		} `xml:"g"`
	}
	require.NoError(t, xml.Unmarshal([]byte(svg.String()), &picture))
	require.Len(t, picture.Panels, 1)
	panel := picture.Panels[0]
	assert.Equal(t, "192.0.2.1:50001 > 192.0.2.2:50002 roce RC qp=0x12", panel.Texts[0])
	var points []int
	for _, series := range panel.Paths[len(panel.Paths)-5:] {
		points = append(points, strings.Count(series.D, "M"))
	}
	assert.Equal(t, []int{3, 2, 2, 2, 0}, points, "sent, acknowledged, repeated, refused and lost")
}
