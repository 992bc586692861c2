package main

import (
	"fmt"
	"net"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
)

// A rig is the flags of two peers that face each other. Flags that come later replace these.
type rig struct {
	t                      *testing.T
	target, client         string
	targetAddr, clientAddr string
}

func newRig(t *testing.T, kind string) rig {
	t.Parallel()
	address := func() string { return fmt.Sprint("127.0.0.1:", testenv.FreePort(t, "127.0.0.1")) }
	r := rig{t: t, targetAddr: address(), clientAddr: address()}
	const side = "peer --type %s --qkey 0x77 --local %s --qpn %s --psn %s --remote %s --remote-qpn %s --remote-psn %s"
	r.target = fmt.Sprintf(side, kind, r.targetAddr, "0x12", "7", r.clientAddr, "0x11", "0xfffffe") + " --rkey 0xabc --addr 0x1000"
	r.client = fmt.Sprintf(side, kind, r.clientAddr, "0x11", "0xfffffe", r.targetAddr, "0x12", "7") + " --remote-rkey 0xabc --remote-addr 0x1008"
	return r
}

func (r rig) serve(flags string) *server { return startServer(r.t, "%s %s", r.target, flags) }
func (r rig) send(flags string) outcome  { return newTool(r.t, "%s %s", r.client, flags).run() }

func (s *server) interrupt() outcome {
	require.NoError(s.t, s.Process.Signal(os.Interrupt))
	return s.wait()
}

func TestPeerSendsAndServesEachOperation(t *testing.T) {
	const word = "0xf0e0d0c0b0a0908" // the region's second, on a little-endian machine
	for _, c := range []struct{ kind, request, sent, served string }{
		{"rc", "send --data c0ffee --solicited", "SEND 0: 3 bytes", "RECV 0: 3 bytes, c0ffee, solicited\n"},
		{"rc", "send --size 5000 --count 9 --outstanding 4", "SEND 8: 5000 bytes", "RECV 8: 5000 bytes, 000102"},
		{"rc", "send-imm --size 0 --imm 0xbeef", "0 bytes", "RECV 0: 0 bytes, immediate 0x0000beef\n"},
		{"rc", "write --data ffee --size 3", "RDMA WRITE 0: 3 bytes", "changed: address 0x1008, 3 bytes, ffeeff\n"},
		{"rc", "write-imm --size 4 --imm 1", "4 bytes", "RECV of an RDMA WRITE 0: 4 bytes, immediate 0x00000001\n"},
		{"rc", "read --size 4", "RDMA READ 0: 4 bytes, 08090a0b\n", "PacketsSent"},
		{"rc", "fetch-add --operand 0x10 --count 2", "fetch-add 1: found 0xf0e0d0c0b0a0918\n", "changed: address 0x1008, 1 bytes, 28\n"},
		{"rc", "compare-swap --operand 0 --compare " + word, "found " + word, "8 bytes, 0000000000000000\n"},
		{"uc", "send --size 3000", "SEND 0: 3000 bytes", "RECV 0: 3000 bytes"},
		{"uc", "write-imm --data ff", "1 bytes", "RECV of an RDMA WRITE 0: 1 bytes"},
		{"ud", "send-imm --data 01 --imm 2", "1 bytes", "RECV 0: 1 bytes, 01, immediate 0x00000002, from 127.0.0.1:"},
	} {
		t.Run(c.kind+" "+c.request, func(t *testing.T) {
			r := newRig(t, c.kind)
			target := r.serve("")
			r.send(c.request).expect(t, 0, c.sent)
			if c.kind != "rc" {
				target.await("RECV") // no acknowledgement has shown that it arrived
			}
			target.interrupt().expect(t, 0, "QP 0x000012, PSN 0x000007", c.served)
		})
	}
}

func TestPeerServesAnInvalidationAndEndsAtItsCount(t *testing.T) {
	r := newRig(t, "rc")
	target := r.serve("--count 1")
	key := regexp.MustCompile(`window: .* R_Key (\w+)`).FindStringSubmatch(target.stdout.String())[1]
	r.send("send-inv --remote-rkey "+key).expect(t, 0)
	target.wait().expect(t, 0, "invalidated "+key)
}

func TestPeerReportsAWrongKeyOnBothSides(t *testing.T) {
	r := newRig(t, "rc")
	target := r.serve("")
	r.send("write --remote-rkey 0xbad").expect(t, 2, "RDMA WRITE 0: status 10, remote access error", "event: failed")
	target.wait().expect(t, 2, "dropped: ", "event: failed", "AccessErrors")
}

func TestPeerSaysWhyItDroppedAPacket(t *testing.T) {
	r := newRig(t, "rc")
	target := r.serve("")
	r.send("send --remote-qpn 0x13 --timeout 10ms --retries 0").expect(t, 2, "status 12, no answer")
	target.await("dropped: ")
	target.interrupt().expect(t, 3, "to QP 0x000013, PSN 0xfffffe", "Strays")
}

func TestPeerWithoutReceivesSendsRNR(t *testing.T) {
	r := newRig(t, "rc")
	target := r.serve("--receives 0")
	r.send("send --rnr-retries 2").expect(t, 2, "status 13")
	target.interrupt().expect(t, 0, "RNRsSent")
}

func TestPeerFailsShortOfItsCount(t *testing.T) {
	newRig(t, "rc").serve("--count 1 --duration 1ms").wait().expect(t, 2, "the time is up, after 0 of 1")
}

func TestPeerServesWhileNobodyReadsItsOutput(t *testing.T) {
	r := newRig(t, "rc")
	target := r.serve("")
	conn, err := net.Dial("udp", r.targetAddr)
	require.NoError(t, err)
	defer conn.Close()
	for range 20000 { // more lines than the pipe and the backlog hold
		_, err := conn.Write([]byte("junk"))
		require.NoError(t, err)
	}
	r.send("read").expect(t, 0)
	target.interrupt().expect(t, 3, "dropped: 4 bytes from")
}

func TestPeerRefusesBadInput(t *testing.T) {
	refuses(t, "peer", map[string]string{
		"":                   "--remote",
		"--remote 127.0.0.1": "--remote-qpn",
		"--type ud":          "--local",
	})
	refuses(t, "peer --remote 127.0.0.1 --remote-qpn 2", map[string]string{
		"poke":                      "one of compare-swap, fetch-add",
		"write":                     "--remote-rkey",
		"read --type uc":            "a UC queue pair cannot read",
		"--psn 0x1000000":           "from 0 to 16777215",
		"--retries 8":               "from 0 to 7",
		"--timeout 14":              "with a unit",
		"--data abc":                "pairs of hexadecimal digits",
		"--join 239.1.2.3":          "--type ud",
		"--local ::1":               "another IP version",
		"--receive-size 0x40000000": "must not exceed",
	})
}
