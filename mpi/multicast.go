package mpi

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"net/netip"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/mpi/settings"
	"github.com/verbena-mpi/verbena/verbs"
)

// probes is how often rank 0 tries to reach everyone. A switch may take a moment to learn of a group's members.
const probes = 3

// multicastGroup derives a job's multicast group from its secret, so that jobs on one network keep apart.
func multicastGroup(secret []byte, local netip.Addr, ports settings.Ports) (netip.AddrPort, verbs.QKey) {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte("verbena multicast"))
	sum := mac.Sum(nil)
	// Both are scoped to the organisation. Without a range, the port is below those that Linux gives out by itself.
	addr := netip.AddrFrom4([4]byte{239, 192 | sum[0]&3, sum[1], sum[2]})
	if local.Is6() {
		addr = netip.AddrFrom16([16]byte{0xff, 0x18, 12: 0x80 | sum[0], sum[1], sum[2], sum[3]})
	}
	port := cmp.Or(ports, settings.Ports{Low: 16384, High: 32767}).Pick(uint(binary.BigEndian.Uint16(sum[4:])))
	return netip.AddrPortFrom(addr, port), verbs.QKey(binary.BigEndian.Uint32(sum[8:]) >> 1)
}

// probeMulticast lets the world's collectives use multicast, if it reaches every rank. It is collective.
func (c *Comm) probeMulticast(ctx context.Context, ports settings.Ports) error {
	defer c.context.Shelter()()
	p := c.process
	joined := p.device.JoinGroup(multicastGroup(p.job.Key, p.nic.Addr().Addr(), ports)) == nil
	probe, err := c.WithContext(ctx).with(func(s *coll.Setting) error {
		*s = coll.Setting{Topology: s.Topology}
		s.Forced[coll.Bcast] = coll.Choice{Algorithm: coll.Multicast}
		return nil
	})
	if err != nil {
		return err
	}
	window := []int{0}
	for try := 0; try < probes && window[0] == 0; try++ {
		if err := Bcast(probe, make([]byte, 16<<10), 0); err != nil {
			return err
		}
		if window[0] = 0; joined && (p.device.Fragments() > 0 || c.Rank() == 0) {
			window[0] = p.multicastWindow
		}
		if err := Allreduce(probe, window, window, Min); err != nil {
			return err
		}
	}
	if window[0] == 0 {
		p.device.LeaveGroup()
		return nil
	}
	setting := c.group.Setting()
	setting.MulticastWindow = window[0]
	c.group, err = coll.NewGroup(c.Rank(), c.Size(), setting)
	return err
}
