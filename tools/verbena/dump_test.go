package main

import (
	"bufio"
	"cmp"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/layers"
)

// recording returns the path of one of Soft-RoCE's.
func recording(t *testing.T) string {
	path, err := filepath.Abs("../../test/testdata/rxe-rping.pcap")
	require.NoError(t, err)
	return path
}

func TestDumpFiltersAndPlots(t *testing.T) {
	t.Parallel()
	plot := filepath.Join(t.TempDir(), "plot.svg")
	o := newCommand(t, "dump", "--qp", "0x11,5", "--opcode", "read-request,write-first", "--plot", plot, recording(t)).run()
	o.expect(t, 0, "6 0.031083000 198.18.0.101:52504 > 198.18.0.102:4791 roce RC READ Request qp=0x11")
	assert.Equal(t, 6, strings.Count(o.stdout, "\n"))
	svg, err := os.ReadFile(plot)
	require.NoError(t, err)
	assert.Contains(t, string(svg), "1 of 1 numbered flows")

	require.NoError(t, os.WriteFile(plot, []byte("another capture"), 0o600))
	newCommand(t, "dump", "--plot", plot, recording(t)).run().expect(t, 1, "is another kind of file")
}

func TestDumpGivesGoodPacketsAndThenTheDamage(t *testing.T) {
	t.Parallel()
	file, err := os.ReadFile(recording(t))
	require.NoError(t, err)
	cmd := newCommand(t, "dump", "--json", "-")
	cmd.Stdin = strings.NewReader(string(file[:len(file)-1]))
	o := cmd.run()
	o.expect(t, 1, "the standard input: damaged after 52 records")
	assert.Equal(t, 52, strings.Count(o.stdout, "\n"))
}

func TestDumpRefusesMistakes(t *testing.T) {
	t.Parallel()
	refuses(t, "dump", map[string]string{
		"":                  "give one capture file",
		"/dev/null":         "not a capture",
		"/no/such/file":     "no such file",
		"--qp 0x1000000 -":  "it must be a number from 0 to 16777215",
		"--opcode wrte -":   `no packet is named "wrte"`,
		"--dissector x.lua": "takes no file",
	})
}

func TestPeerRawSendsCraftedPacketsAndShowsTheAnswers(t *testing.T) {
	r := newRig(t, "rc")
	target := r.serve("")
	var write layers.Datagram
	write.BTH = layers.BTH{Opcode: layers.WriteOnly, PKey: 0xffff, DestQP: 0x12, AckReq: true, PSN: 0xfffffe}
	write.RETH, write.Payload = &layers.RETH{Address: 0x1000, RKey: 0xabc, Length: 2}, []byte("hi")
	anywhere := netip.MustParseAddrPort("192.0.2.1:1")
	payload, err := write.Encode(layers.Envelope{Src: anywhere, Dst: anywhere})
	require.NoError(t, err)

	exchange := func(flags string, from *server, answer string) (string, outcome) {
		raw := &server{job: newTool(t, "peer raw --wait 1h --local %s --remote %s %s", r.clientAddr, r.targetAddr, flags)}
		raw.Stdin = strings.NewReader(fmt.Sprintf("# a WRITE\n\n% x\n", payload))
		raw.unread = bufio.NewReader(raw.startPiped())
		return cmp.Or(from, raw).await(answer), raw.interrupt()
	}
	drop, o := exchange("--verbatim", target, "dropped")
	assert.Contains(t, drop, "CRC")
	o.expect(t, 0, "RC WRITE Only")
	_, o = exchange("", nil, "2 ")
	o.expect(t, 0, "RC WRITE Only qp=0x12 psn=16777214 ackreq addr=0x1000 rkey=0xabc total=2 len=2\n", "RC ACK qp=0x11 psn=16777214 msn=1")
	target.interrupt().expect(t, 3, "changed: address 0x1000, 2 bytes, 6869")
}

func TestPeerRawRefusesMistakes(t *testing.T) {
	t.Parallel()
	refuses(t, "peer raw", map[string]string{"": "--remote"})
	for input, want := range map[string]string{"\nxyz\n": "line 2: a packet must be pairs", "0102": "--verbatim"} {
		port := testenv.FreePort(t, "127.0.0.1")
		cmd := newTool(t, "peer raw --local 127.0.0.1:%d --remote 127.0.0.1:%d", port, port)
		cmd.Stdin = strings.NewReader(input)
		cmd.run().expect(t, 1, want)
	}
}
