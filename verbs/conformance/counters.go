package conformance

import (
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/verbs"
)

func (t *suite) TestEachQueuePairCountsItsOwnTraffic() {
	t.eachSureType(func(kind verbs.QPType) {
		a, b := t.pairOf(kind)
		idle, _ := t.pairOf(kind)
		a.Transfer(b, t.limits.MTU)
		t.settle()
		sender, receiver := a.QP.Counters(), b.QP.Counters()
		local := t.Shared && kind == verbs.RC
		a.Inside(func(e verbs.Engine) {
			info, err := e.Inspect(a.QP)
			assert.NoError(t, err)
			assert.Equal(t, local, info.Local)
			inside := e.Counters(a.QP)
			assert.GreaterOrEqual(t, inside.BytesSent+inside.SharedBytesSent, uint64(t.limits.MTU))
			assert.Zero(t, e.Counters(b.QP), "it is another device's")
		})
		if local {
			assert.Equal(t, verbs.Counters{SharedBytesSent: uint64(t.limits.MTU)}, sender)
			assert.Equal(t, verbs.Counters{SharedBytesReceived: uint64(t.limits.MTU)}, receiver)
			assert.Zero(t, idle.QP.Counters())
			return
		}
		assert.Zero(t, sender.SharedBytesSent)
		assert.Positive(t, sender.PacketsSent)
		assert.Positive(t, receiver.PacketsReceived)
		assert.GreaterOrEqual(t, sender.BytesSent, uint64(t.limits.MTU))
		assert.GreaterOrEqual(t, receiver.BytesReceived, uint64(t.limits.MTU))
		if t.has(verbs.HasManualConnect) {
			assert.Zero(t, idle.QP.Counters(), "the connection manager's traffic is the device's")
		} else {
			assert.LessOrEqual(t, idle.QP.Counters().PacketsSent, uint64(1), "a stream may open with an empty message")
		}
		if t.exact() {
			assert.Equal(t, sender.PacketsSent, receiver.PacketsReceived)
			assert.Equal(t, sender.BytesSent, receiver.BytesReceived)
			assert.Equal(t, receiver.PacketsSent, sender.PacketsReceived)
		}
	})
}

func (t *suite) TestDeviceCountsQueuePairsOpenAndClosed() {
	const size = 30_000
	var sum verbs.Counters
	for i := range 3 {
		a, b := t.pair()
		a.Transfer(b, size)
		counters := a.QP.Counters()
		sum.Add(&counters)
		if i > 0 {
			require.NoError(t, a.QP.Close())
		}
	}
	device := t.near.Counters()
	assert.GreaterOrEqual(t, device.PacketsSent, sum.PacketsSent)
	assert.GreaterOrEqual(t, device.PacketsReceived, sum.PacketsReceived)
	assert.GreaterOrEqual(t, device.BytesSent, sum.BytesSent)
	assert.Equal(t, sum.SharedBytesSent, device.SharedBytesSent)
	if t.exact() {
		assert.Less(t, device.BytesSent, sum.BytesSent+size, "nothing is counted twice")
		assert.Zero(t, device.BadCRC+device.Malformed+device.Refused+device.SendErrors+device.OutOfOrder)
	}
}
