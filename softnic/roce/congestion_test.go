package roce_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/verbena-mpi/verbena/softnic/internal/nictest"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/softnic/roce/internal/wire"
	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/verbs"
)

// An incast is what came of several senders writing to one receiver at once.
type incast struct {
	drops    int
	took     time.Duration
	senders  []verbs.Counters
	receiver verbs.Counters
}

func runIncast(t *testing.T, kind verbs.QPType, config roce.Config, markAbove int) (result incast) {
	const senders, messages, size = 4, 100, 32 << 10
	// Only the switch is short of room, and a sender queues little, so that it can react.
	fabric := sim.Config{Queue: 256 << 10, MarkAbove: markAbove, ReceiveBuffer: 16 << 20, SendBuffer: 64 << 10}
	nictest.Simulate(t, fabric, func(net *network) {
		hub := net.Node(config)
		write := verbs.SendWR{Opcode: verbs.Write, Buf: make([]byte, size), RKey: hub.Register(make([]byte, size), verbs.RemoteWrite)}
		var ends []*end
		var work []func()
		for range senders {
			a := net.Node(config).NewEnd(verbs.QPConfig{Type: kind})
			a.Connect(hub.NewEnd(verbs.QPConfig{Type: kind}))
			ends, work = append(ends, a), append(work, func() {
				a.Post(slices.Repeat([]verbs.SendWR{write}, messages)...)
				for range messages {
					a.Expect(a.SendCQ, verbs.Success)
				}
			})
		}
		net.Sleep(10 * time.Millisecond) // until the hub's background watches its link
		start := net.Now()
		net.Together(work...)
		result = incast{drops: net.Counters().QueueDrops, took: net.Now() - start, receiver: hub.Counters()}
		for _, a := range ends {
			result.senders = append(result.senders, a.QP.Counters())
		}
	})
	return result
}

func TestSendersObeyCongestionNotices(t *testing.T) {
	for _, kind := range []verbs.QPType{verbs.RC, verbs.UC} {
		for name, disable := range map[string]roce.Extensions{"extensions": 0, "plain": roce.AllExtensions} {
			t.Run(kind.String()+","+name, func(t *testing.T) {
				config := roce.Config{Disable: disable}
				blind, warned := runIncast(t, kind, config, 0), runIncast(t, kind, config, 32<<10)
				t.Logf("%d drops in %v, and with marking %d in %v", blind.drops, blind.took, warned.drops, warned.took)
				assert.Zero(t, blind.receiver.Marked+blind.receiver.CNPsSent)
				assert.Less(t, warned.receiver.CNPsSent, warned.receiver.Marked, "one notice stands for many marks")
				for _, sender := range warned.senders {
					assert.NotZero(t, sender.CNPsReceived)
				}
				assert.Less(t, warned.drops, blind.drops/2)

				full := time.Duration(warned.receiver.BytesReceived * 8 / 10) // at the simulator's 10 bits a nanosecond
				assert.Less(t, warned.took, 2*full, "the receiver's link stays busy")
			})
		}
	}
}

func TestMarksReachTheControllerAsCNPs(t *testing.T) {
	simulate(t, func(net *network) {
		controller := &fixedWindow{window: 64}
		a, b := warmPair(net, 0, controller)
		var notices uint64
		net.Tap = func(p sim.Packet) bool {
			if packet := decode(t, p.Data); packet.Opcode == wire.CNP && p.To == a.Addr() {
				assert.EqualValues(t, a.QP.Num(), packet.DestQP)
				notices++
			}
			return true
		}
		net.SetFaults(sim.Faults{Mark: 1})
		a.Transfer(b, 500*fullPayload)
		net.Sleep(10 * time.Millisecond)
		assert.NotZero(t, controller.marks)
		assert.Zero(t, controller.lost)
		assert.Equal(t, notices, b.QP.Counters().CNPsSent)
		assert.Equal(t, notices, a.QP.Counters().CNPsReceived)
		assert.Less(t, notices, uint64(100), "notices do not cause notices")
	})
}
