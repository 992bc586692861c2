package recovery_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/udp/recovery"
)

const rtt = 20 * time.Microsecond

// newSender returns a sender that sent the packets 0 to n-1 at time zero.
func newSender(n int) *recovery.Sender {
	s := recovery.NewSender(recovery.SenderConfig{Window: 100, Controller: recovery.NewController(), Patience: time.Second})
	for range n {
		s.Send(true)
	}
	s.Stamp(0)
	return &s
}

// resend sends again all that the sender takes for lost, and returns it.
func resend(s *recovery.Sender, now time.Duration) (lost []recovery.Seq) {
	s.Update(now)
	for seq, ok := s.NextLost(); ok; seq, ok = s.NextLost() {
		s.Resend(now, seq, seq+1)
		lost = append(lost, seq)
	}
	return lost
}

func TestPacketIsLostOnceALaterOneArrives(t *testing.T) {
	s := newSender(8)
	s.Ack(rtt, 1, []byte{0b10110})
	assert.Equal(t, []recovery.Seq{1, 4}, resend(s, rtt))
	s.Ack(rtt+1, 1, []byte{0b1110110})
	assert.Empty(t, resend(s, rtt+1), "these were sent before the repairs")
	s.Ack(2*rtt, 1, []byte{0b1111110})
	assert.Equal(t, []recovery.Seq{1}, resend(s, 2*rtt))
}

func TestResponsesToAHeldRequestAreNotLateUntilTheGapCloses(t *testing.T) {
	s := newSender(1)
	s.Request(2)
	s.Send(true)
	s.Stamp(0)
	s.Ack(rtt, 0, []byte{0b1010})
	assert.Equal(t, []recovery.Seq{0}, resend(s, rtt))
	s.Answered(2*rtt, 1)
	assert.Empty(t, resend(s, 2*rtt))
	s.Ack(2*rtt, 4, nil)
	assert.Equal(t, []recovery.Seq{2}, resend(s, 2*rtt))
}

func TestAcknowledgementOfUnsentPacketsIsIgnored(t *testing.T) {
	s := newSender(2)
	s.Ack(rtt, 3, nil)
	s.Ack(rtt, 0, []byte{0b11111100, 0xff})
	assert.EqualValues(t, 0, s.Oldest())
	assert.Empty(t, resend(s, rtt))
}

// A receiver with no room for what follows a gap would ignore the newest packet for ever.
func TestProbesFallBackToTheOldestPacketAndThenGiveUp(t *testing.T) {
	s := newSender(5)
	for want := recovery.Seq(4); ; want = 0 {
		now := s.Deadline()
		action, seq := s.Update(now)
		if action == recovery.GiveUp {
			assert.InDelta(t, 1.125, now.Seconds(), 0.125)
			return
		}
		require.Equal(t, recovery.Probe, action)
		require.Equal(t, want, seq)
		s.Resend(now, seq, seq+1)
	}
}

func TestSlowPeerCostsOnlyProbes(t *testing.T) {
	s := newSender(5)
	var now time.Duration
	for range 3 {
		now = s.Deadline()
		_, seq := s.Update(now)
		s.Resend(now, seq, seq+1)
	}
	s.Ack(now+rtt, 2, nil)
	assert.Empty(t, resend(s, now+rtt), "the peer has woken, and is working through the first transmissions")
}

func TestSenderThatWasStoppedDoesNotBlameItsPeer(t *testing.T) {
	action, _ := newSender(1).Update(time.Hour)
	assert.Equal(t, recovery.Probe, action)
}

func TestSenderThatWasStoppedGivesUpInTimeThoughItKeepsSending(t *testing.T) {
	const pause, gap = time.Minute, 100 * time.Millisecond
	s := recovery.NewSender(recovery.SenderConfig{Window: 1000, Controller: recovery.NewController(), Patience: 4 * time.Second})
	s.Send(true)
	s.Stamp(0)
	s.Ack(pause, 1, nil)
	probes := 0
	for now := pause; now < pause+5*time.Second; now += gap {
		switch action, _ := s.Update(now); action {
		case recovery.GiveUp:
			assert.Equal(t, 3, probes)
			return
		case recovery.Probe:
			probes++
		default:
			s.Send(true)
			s.Stamp(now)
		}
	}
	t.Fatal("it is still waiting")
}

func TestOnlyALossBehindAQueueCutsTheWindow(t *testing.T) {
	c := recovery.NewController()
	c.OnDelivered(101 - c.Window())
	c.OnLoss(recovery.Loss{Packets: 1, Fresh: true})
	assert.Equal(t, 100, c.Window())
	c.OnLoss(recovery.Loss{Packets: 1, Fresh: true, Queueing: 5 * time.Millisecond})
	assert.Equal(t, 70, c.Window())
	c.OnDelivered(70)
	assert.Equal(t, 71, c.Window())
	c.OnLoss(recovery.Loss{Packets: 1000})
	assert.Positive(t, c.Window())
}

func TestReceiverHoldsPacketsUntilTheirTurn(t *testing.T) {
	r := recovery.NewReceiver(recovery.NewBudget(udp.Limits{Datagram: 100}), 10)
	assert.Equal(t, host.Never, r.Due())
	r.Hold(rtt, 19, []byte("later"))
	r.Hold(rtt, 11, []byte("next"))
	r.Hold(rtt, 10+recovery.MaxWindow, []byte("beyond the window"))
	assert.LessOrEqual(t, r.Due(), rtt)
	assert.Equal(t, []byte{0b10, 0b10}, r.AppendBitmap(nil))
	assert.Nil(t, r.Held())
	r.Advance(rtt, 1)
	assert.Equal(t, "next", string(r.Held()))
	r.Advance(rtt, 8)
	assert.Equal(t, "later", string(r.Held()))
	r.Advance(rtt, 1)
	assert.False(t, r.HasGap())
}

func TestReceiversShareABoundOnHeldPackets(t *testing.T) {
	budget := recovery.NewBudget(udp.Limits{Datagram: 9000})
	greedy, other := recovery.NewReceiver(budget, 0), recovery.NewReceiver(budget, 0)
	for seq := recovery.Seq(1); seq < recovery.MaxWindow; seq++ {
		greedy.Hold(0, seq, []byte{1})
	}
	other.Hold(0, 1, []byte{1})
	assert.False(t, other.HasGap())
	greedy.Discard()
	other.Hold(0, 1, []byte{1})
	assert.True(t, other.HasGap())
}

// Otherwise each packet would need a probe of its own, with ever longer waits between them.
func TestOneProbeRevealsLostRepairsThoughThePathIsNowMuchQuicker(t *testing.T) {
	const slow = time.Millisecond
	s := newSender(8)
	s.Ack(slow, 0, []byte{0b10000000})
	require.Len(t, resend(s, slow), 7)

	now := s.Deadline()
	action, seq := s.Update(now)
	require.Equal(t, recovery.Probe, action)
	require.EqualValues(t, 6, seq)
	s.Resend(now, seq, seq+1)
	s.Ack(now+rtt, 0, []byte{0b11000000})
	assert.Equal(t, []recovery.Seq{0, 1, 2, 3, 4, 5}, resend(s, now+rtt))
}

func TestMovedSenderRepeatsWhatIsOutstandingAndKeepsItsSilence(t *testing.T) {
	s := newSender(4)
	s.Ack(rtt, 1, nil)
	var now time.Duration
	for range 10 {
		now = s.Deadline()
		_, seq := s.Update(now)
		s.Resend(now, seq, seq+1)
	}
	silence, fresh := s.Silence(), recovery.NewController()
	window := fresh.Window()
	s.Moved(now+rtt, fresh)
	assert.Equal(t, []recovery.Seq{1, 2, 3}, resend(s, now+rtt))
	assert.Equal(t, silence+rtt, s.Silence())
	assert.Equal(t, window, s.Window())
	assert.Equal(t, now+rtt+newSender(1).Deadline(), s.Deadline(), "it waits as long as a new sender")
}

// Many senders that each repaired a whole burst at once would overflow the same queue again.
func TestRepairsKeepToAReceiveWindowThatHasShrunk(t *testing.T) {
	s := newSender(8)
	s.SetWindow(2)
	s.Ack(rtt, 0, []byte{0b10000000})
	assert.Equal(t, []recovery.Seq{0, 1}, resend(s, rtt))
	s.Ack(2*rtt, 2, []byte{0b100000})
	assert.Equal(t, []recovery.Seq{2, 3}, resend(s, 2*rtt))
}

func TestAnAnsweredRepairUndoesNeedlessBackingOff(t *testing.T) {
	first := newSender(1).Deadline()
	for trip, want := range map[time.Duration]time.Duration{rtt: first, 3 * first: 8 * first} {
		s := newSender(4)
		var now time.Duration
		for range 6 {
			now = s.Deadline()
			_, seq := s.Update(now)
			s.Resend(now, seq, seq+1)
		}
		now += trip
		s.Ack(now, 1, []byte{0b100})
		require.Equal(t, []recovery.Seq{1, 2}, resend(s, now))
		require.Equal(t, now+64*first, s.Deadline(), "the answer to a probe may be a slow one to the first transmission")
		now += trip
		s.Ack(now, 2, []byte{0b10})
		assert.Equal(t, now+want, s.Deadline())
	}
}
