package xdp

import (
	"net"
	"net/netip"
	"slices"
	"testing"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/verbena-mpi/verbena/test/internal/proc"
	"github.com/verbena-mpi/verbena/test/internal/testnet"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/xdp"
)

const (
	tapQueues = 4
	capable   = 0b10
	congested = 0b11
)

var linkMAC, peerMAC = net.HardwareAddr{2, 0, 0, 0, 0, 1}, net.HardwareAddr{2, 0, 0, 0, 0, 2}

// A tap is an interface with a link on it, whose cable the test holds. Its driver runs XDP programs, as a card's does.
type tap struct {
	*testing.T
	net    *testnet.Network
	link   *xdp.Link
	queues []int
	peer   netip.AddrPort
}

func newTap(t *testing.T, ip family) *tap {
	n := testnet.New(t, 1)
	w := &tap{T: t, net: n, peer: netip.AddrPortFrom(ip(2), 4791)}
	do(t, n, 1, "ip link delete eth0")
	for range tapQueues {
		fd, err := on(t, n, 1, func() (int, error) { return unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0) })
		require.NoError(t, err)
		t.Cleanup(func() { unix.Close(fd) })
		request, err := unix.NewIfreq("tap0")
		require.NoError(t, err)
		request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI | unix.IFF_MULTI_QUEUE)
		require.NoError(t, unix.IoctlIfreq(fd, unix.TUNSETIFF, request))
		w.queues = append(w.queues, fd)
	}
	do(t, n, 1, "ip link set tap0 address %s up", linkMAC)
	addAddress(t, n, 1, netip.PrefixFrom(ip(1), ip(1).BitLen()-8).String(), "tap0")
	do(t, n, 1, "ip neighbour add %s dev tap0 lladdr %s", ip(2), peerMAC)
	w.link = openXDP(t, n, 1, ip(1))
	return w
}

// A packet is a frame as gopacket builds it, which is the second opinion on lengths and checksums.
type packet struct {
	from, to netip.AddrPort
	class    uint8
	id       uint16
	data     []byte
	alter    func(*layers.IPv4)
}

func (w *tap) encode(p packet) []byte {
	ethernet := &layers.Ethernet{SrcMAC: peerMAC, DstMAC: linkMAC, EthernetType: layers.EthernetTypeIPv6}
	if p.to == w.peer {
		ethernet.SrcMAC, ethernet.DstMAC = linkMAC, peerMAC
	}
	from, to := p.from.Addr().AsSlice(), p.to.Addr().AsSlice()
	var ip interface {
		gopacket.NetworkLayer
		gopacket.SerializableLayer
	} = &layers.IPv6{Version: 6, TrafficClass: p.class, HopLimit: 64, NextHeader: layers.IPProtocolUDP, SrcIP: from, DstIP: to}
	if p.to.Addr().Is4() {
		ipv4 := &layers.IPv4{
			Version: 4, TOS: p.class, Id: p.id, Flags: layers.IPv4DontFragment, TTL: 64, Protocol: layers.IPProtocolUDP, SrcIP: from, DstIP: to,
		}
		if p.alter != nil {
			p.alter(ipv4)
		}
		ip, ethernet.EthernetType = ipv4, layers.EthernetTypeIPv4
	}
	header := &layers.UDP{SrcPort: layers.UDPPort(p.from.Port()), DstPort: layers.UDPPort(p.to.Port())}
	require.NoError(w, header.SetNetworkLayerForChecksum(ip))
	frame := gopacket.NewSerializeBuffer()
	options := gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true}
	require.NoError(w, gopacket.SerializeLayers(frame, options, ethernet, ip, header, gopacket.Payload(p.data)))
	return frame.Bytes()
}

// inbound returns a packet for the link.
func (w *tap) inbound(size int) packet {
	return packet{from: w.peer, to: w.link.Addr(), data: noise[size:][:size]}
}

func (w *tap) write(queue int, frame []byte) {
	_, err := unix.Write(w.queues[queue], frame)
	require.NoError(w, err)
}

// deliver requires a frame to reach the link as p.
func (w *tap) deliver(queue int, frame []byte, p packet) udp.Run {
	w.Helper()
	w.write(queue, frame)
	return expect(w, w.link, w.peer, udp.Run{Data: p.data})[0]
}

// udpAt is the place of the UDP header in a frame.
func (w *tap) udpAt() int {
	if w.peer.Addr().Is4() {
		return 14 + 20
	}
	return 14 + 40
}

// read returns the next frame that the link's ring has sent to a port.
func (w *tap) read(port uint16) []byte {
	for {
		frame := make([]byte, 2000)
		if ready, err := unix.Poll([]unix.PollFd{{Fd: int32(w.queues[0]), Events: unix.POLLIN}}, int(proc.HangLimit.Milliseconds())); err == nil {
			require.NotZero(w, ready, "no frame came")
		}
		n, _ := unix.Read(w.queues[0], frame)
		header, ok := gopacket.NewPacket(frame[:max(n, 0)], layers.LayerTypeEthernet, gopacket.Default).TransportLayer().(*layers.UDP)
		if ok && uint16(header.DstPort) == port {
			return frame[:n]
		}
	}
}

func TestFramesLeaveAsTheContractSays(t *testing.T) {
	t.Parallel()
	eachFamily(t, func(t *testing.T, ip family) {
		w := newTap(t, ip)
		sent := since(w.link)
		// The interface's own announcements may undo the first look-up.
		for i := 0; i < 100; {
			run := runTo(w.peer, min(1+i%3, w.link.Limits().Segments)*(1+13*i), 1+13*i)
			run.DSCP = uint8(i % 64)
			eventually(t, "the ring", func() bool {
				before := sent().RingSent
				send(t, w.link, runTo(netip.AddrPortFrom(ip(2), 1), 8, 8))
				return sent().RingSent > before
			})
			before := sent().RingSent
			if send(t, w.link, run); sent().RingSent == before {
				w.peer = netip.AddrPortFrom(ip(2), w.peer.Port()+1)
				continue
			}
			for id, datagram := range run.Datagrams() {
				want := w.encode(packet{from: w.link.Addr(), to: w.peer, class: run.DSCP<<2 | capable, id: uint16(id), data: datagram})
				if ip(1).Is4() {
					clear(want[w.udpAt()+6:][:2])
				}
				require.Equal(t, want, w.read(w.peer.Port()))
			}
			i++
		}
	})
}

func TestEveryQueueReachesTheRings(t *testing.T) {
	t.Parallel()
	eachFamily(t, func(t *testing.T, ip family) {
		w := newTap(t, ip)
		assert.Equal(t, xdp.Copy, w.link.Mode())
		for i := range 10 * tapQueues {
			p := w.inbound(1 + 35*i)
			p.class = uint8(7 * i)
			assert.Equal(t, p.class&congested == congested, w.deliver(i%tapQueues, w.encode(p), p).Congested)
		}
		assert.Equal(t, xdp.Counters{RingReceived: 10 * tapQueues}, w.link.Counters())
	})
}

func TestDamagedFramesAreDropped(t *testing.T) {
	t.Parallel()
	eachFamily(t, func(t *testing.T, ip family) {
		w := newTap(t, ip)
		p := w.inbound(100)
		good := w.encode(p)
		flipped := func(at int) []byte {
			frame := slices.Clone(good)
			frame[at] ^= 1
			return frame
		}
		damaged := [][]byte{
			flipped(len(good) - 1), flipped(w.udpAt()), flipped(w.udpAt() + 4), flipped(w.udpAt() + 6),
			good[:len(good)-1], good[:w.udpAt()+4], w.encode(w.inbound(0)),
		}
		if ip(1).Is4() {
			damaged = append(damaged, flipped(14+4)) // only the header's checksum covers the ID
		}
		next := w.inbound(50)
		for _, frame := range damaged {
			w.write(0, frame)
			w.deliver(0, w.encode(next), next)
		}

		clear(good[w.udpAt()+6:][:2]) // a RoCE card sends no checksum, even over IPv6
		w.deliver(0, good, p)
	})
}

func TestAllElseGoesToTheKernel(t *testing.T) {
	t.Parallel()
	eachFamily(t, func(t *testing.T, ip family) {
		w := newTap(t, ip)
		addAddress(t, w.net, 1, ip(3).String(), "tap0")
		samePort, err := on(t, w.net, 1, func() (*udp.Socket, error) { return udp.Listen(netip.AddrPortFrom(ip(3), w.link.Addr().Port())) })
		require.NoError(t, err)
		closeAtEnd(t, samePort)
		for _, socket := range []udp.Link{samePort, openSocket(t, w.net, 1, ip(1))} {
			p := w.inbound(100)
			p.to = socket.Addr()
			w.write(0, w.encode(p))
			expect(t, socket, w.peer, udp.Run{Data: p.data})
		}
		assert.Zero(t, w.link.Counters())
	})
}

func TestOptionsAndFragmentsComeByTheSocket(t *testing.T) {
	t.Parallel()
	w := newTap(t, testnet.IPv4)
	p := w.inbound(104)
	p.alter = func(ip *layers.IPv4) { ip.Options = slices.Repeat([]layers.IPv4Option{{OptionType: 1}}, 4) }
	w.deliver(0, w.encode(p), p)

	p.alter = nil
	whole := gopacket.NewPacket(w.encode(p), layers.LayerTypeEthernet, gopacket.Default)
	ip := *whole.NetworkLayer().(*layers.IPv4)
	for i, flags := range []layers.IPv4Flag{layers.IPv4MoreFragments, 0} {
		const half = (8 + 104) / 2
		ip.Flags, ip.FragOffset = flags, uint16(i*half/8)
		frame := gopacket.NewSerializeBuffer()
		require.NoError(t, gopacket.SerializeLayers(frame, gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true},
			whole.LinkLayer().(*layers.Ethernet), &ip, gopacket.Payload(ip.Payload[i*half:][:half])))
		w.write(0, frame.Bytes())
	}
	expect(t, w.link, w.peer, udp.Run{Data: p.data})
	assert.Equal(t, xdp.Counters{SocketReceived: 2}, w.link.Counters())
}

func TestMarksOfASwitchReachEitherKindOfLink(t *testing.T) {
	t.Parallel()
	n := testnet.New(t, 2, "nft")
	a, b := openXDP(t, n, 1, testnet.IPv4(1)), openXDP(t, n, 2, testnet.IPv4(2))
	socket := openSocket(t, n, 2, testnet.IPv4(2))
	for _, link := range []udp.Link{a, b, socket} {
		link.WatchCongestion()
	}
	awaitRing(t, a, b)
	n.Do(t, testnet.Switch, "nft add table bridge marks")
	n.Do(t, testnet.Switch, "nft add chain bridge marks mark46 { type filter hook forward priority 0 ; }")
	n.Do(t, testnet.Switch, "nft add rule bridge marks mark46 ip dscp 46 ip ecn ect0 ip ecn set ce")
	for _, ends := range [][2]udp.Link{{a, b}, {a, socket}, {socket, a}} {
		for _, dscp := range []uint8{46, 0} {
			run := runTo(ends[1].Addr(), 8, 8)
			run.DSCP = dscp
			assert.Equal(t, dscp == 46, carry(t, ends[0], ends[1], run)[0].Congested)
		}
	}
}
