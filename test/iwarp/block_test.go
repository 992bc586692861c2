package iwarp

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/layers"
	"github.com/verbena-mpi/verbena/softnic/iwarp"
	"github.com/verbena-mpi/verbena/udp/tcp"
	"github.com/verbena-mpi/verbena/verbs"
)

const (
	peerPort = 50000 // where a Verbena peer says that it listens
	patience = 40 * time.Second
)

var (
	keyed    = iwarp.TCPConfig{Key: key}
	farewell = write(0x5652424e, 0x6661726577656c6c, nil)
)

// prove returns a start frame of a Verbena peer's.
func (s *stream) prove(frameKey string, version uint8, key []byte) start {
	block := layers.MPABlock{Version: version, Service: port, Port: peerPort}
	return proven(as(frameKey, revision1(), hello), block, key, s.conn.Local(), s.conn.Remote())
}

// befriend connects as a Verbena peer that has the key.
func (b *testbed) befriend() *stream {
	s := b.knock()
	return s.request(s.prove(layers.MPARequest, 1, key))
}

func TestBlock(t *testing.T) {
	t.Run("dialler", func(t *testing.T) {
		onTCP(t, iwarp.TCPConfig{Key: key, Revision1: true}, func(b *testbed) {
			s := b.beDialled(verbs.ConnParams{Service: 9, PrivateData: welcome})
			block := layers.MPABlock{Version: 1, Service: 9, Port: port}
			require.Equal(t, proven(as(layers.MPARequest, revision1(), welcome), block, key, s.conn.Remote(), s.conn.Local()), s.nic)
			s.answer(s.prove(layers.MPAReply, 1, key))
			require.Equal(t, hello, b.Event(verbs.Established).PrivateData)
		})
	})
	t.Run("listener", func(t *testing.T) {
		onTCP(t, keyed, func(b *testbed) {
			unheard := b.befriend()
			require.Equal(t, &layers.MPABlock{Version: 1, Reason: layers.Reason(verbs.RejectNoListener), Port: port}, unheard.nic.Verbena)

			requests := b.listen(verbs.ConnParams{PrivateData: welcome})
			s := b.befriend()
			block := layers.MPABlock{Version: 1, Port: port}
			require.Equal(t, proven(as(layers.MPAReply, revision1(), welcome), block, key, s.conn.Remote(), s.conn.Local()), s.nic)
			require.Equal(t, netip.AddrPortFrom(s.conn.Local().Addr(), peerPort), (*requests)[0].From)
			require.Equal(t, hello, (*requests)[0].PrivateData)
		})
	})
}

func TestDiallerRefusesAListenerThatProvesNoKey(t *testing.T) {
	for _, reply := range []func(*stream) start{
		func(*stream) start { return revision1() },
		func(s *stream) start { return s.prove(layers.MPAReply, 1, []byte("a guess")) },
	} {
		onTCP(t, keyed, func(b *testbed) {
			s := b.beDialled(verbs.ConnParams{})
			s.answer(reply(s))
			require.ErrorIs(t, b.Event(verbs.Failed).Err, verbs.ErrRejected)
			s.expectEnd()
		})
	}
}

// amongStrangers checks that what strangers do is counted, never reaches the program, and keeps no friend waiting.
func amongStrangers(t *testing.T, counted verbs.Counters, intrude func(*stream)) {
	onTCP(t, keyed, func(b *testbed) {
		requests, stranger := b.listen(verbs.ConnParams{}), b.knock()
		intrude(stranger)
		friend := b.befriend()
		friend.converse(1, 1)

		b.home.Sleep(patience)
		stranger.expect()
		require.Error(t, stranger.end)
		require.Len(t, *requests, 1)
		require.Equal(t, counted, b.refusals())
		friend.converse(2, 2)
	})
}

func TestJunkAndSilenceAreDropped(t *testing.T) {
	for name, test := range map[string]struct {
		data    string
		counted verbs.Counters
	}{
		"silence":               {"", verbs.Counters{}},
		"half a request":        {layers.MPARequest + "\x40\x01\x00\x20half", verbs.Counters{}},
		"one wrong byte":        {"G", malformed},
		"noise":                 {string(noise(10_000)), malformed},
		"a reply":               {layers.MPAReply + "\x40\x01\x00\x00", malformed},
		"revision 3":            {layers.MPARequest + "\x40\x03\x00\x00", malformed},
		"too much private data": {layers.MPARequest + "\x40\x01\x02\x01", malformed},
		"half a prefix":         {layers.MPARequest + "\x50\x02\x00\x02\x00\x01", malformed},
	} {
		t.Run(name, func(t *testing.T) { amongStrangers(t, test.counted, func(s *stream) { s.write([]byte(test.data)) }) })
	}
}

func TestSilentCrowdKeepsNoPeerOut(t *testing.T) {
	const room, crowd = 4096, 5000
	onTCP(t, keyed, func(b *testbed) {
		b.listen(verbs.ConnParams{})
		first, link := b.knock(), b.home.ListenTCP(0)
		for i := range tcp.Token(crowd - 1) {
			_, err := link.Dial(b.Addr(), token+i)
			require.NoError(t, err)
		}
		b.home.Sleep(time.Second)
		b.befriend().converse(1, 1)

		first.expect()
		require.Error(t, first.end)
		require.Equal(t, verbs.Counters{Refused: crowd + 1 - room}, b.refusals())
	})
}

func TestStrangersAreRejected(t *testing.T) {
	for name, request := range map[string]func(*stream) start{
		"no key":          func(*stream) start { return revision1() },
		"a wrong key":     func(s *stream) start { return s.prove(layers.MPARequest, 1, []byte("a guess")) },
		"another version": func(s *stream) start { return s.prove(layers.MPARequest, 2, key) },
		"a proof that was recorded on another connection": func(s *stream) start {
			other := s.knock()
			defer other.conn.Close()
			return other.prove(layers.MPARequest, 1, key)
		},
	} {
		t.Run(name, func(t *testing.T) {
			amongStrangers(t, verbs.Counters{Refused: 1}, func(s *stream) {
				s.request(request(s))
				require.True(t, s.nic.Reject)
				require.NotEmpty(t, s.nic.PrivateData, "it gives no reason")
				if block := s.nic.Verbena; block != nil {
					require.Zero(t, block.Proof)
				}
				s.tell(goodWrite)
				s.expectEnd()
				require.Empty(t, s.changed())
			})
		})
	}
}

// eachKindOfPeer runs a test on a connection with a standard peer, and on one with a Verbena peer.
func eachKindOfPeer(t *testing.T, test func(s *stream, standard bool)) {
	t.Run("standard", func(t *testing.T) { onStream(t, func(s *stream) { test(s, true) }) })
	t.Run("Verbena", func(t *testing.T) {
		onTCP(t, keyed, func(b *testbed) {
			s := b.beDialled(verbs.ConnParams{})
			s.answer(s.prove(layers.MPAReply, 1, key))
			test(s, false)
		})
	})
}

func TestOnlyAVerbenaPeerGetsAFarewell(t *testing.T) {
	eachKindOfPeer(t, func(s *stream, standard bool) {
		s.Inside(func(e verbs.Engine) { e.Disconnect(s.QP) })
		if standard {
			s.expectEnd()
		} else {
			s.expectEnd(farewell)
		}
		require.NoError(t, s.conn.Close())
		s.Event(verbs.Disconnected)
	})
}

func TestEndOfThePeersStream(t *testing.T) {
	const left, lost = verbs.Disconnected, verbs.Failed
	for name, test := range map[string]struct {
		last              func(*stream)
		standard, verbena verbs.EventKind
	}{
		"after a farewell": {func(s *stream) { s.tell(farewell) }, left, left},
		"between FPDUs":    {func(s *stream) { s.tell(goodWrite) }, left, lost},
		"inside an FPDU":   {func(s *stream) { s.write([]byte{0}) }, lost, lost},
	} {
		t.Run(name, func(t *testing.T) {
			eachKindOfPeer(t, func(s *stream, standard bool) {
				test.last(s)
				require.NoError(t, s.conn.CloseWrite())
				s.expectEnd()
				want := map[bool]verbs.EventKind{true: test.standard, false: test.verbena}[standard]
				require.Equal(t, []verbs.EventKind{verbs.Established, want}, s.Events())
			})
		})
	}
}
