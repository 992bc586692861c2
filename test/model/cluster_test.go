package model

import (
	"fmt"
	"slices"
	"time"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/udp/recovery"
	"github.com/verbena-mpi/verbena/udp/sim"
)

// A cluster is a network, the ranks' places on it, and their options.
type cluster struct {
	network  *sim.Network
	machines []*sim.Host
	hosts    []*sim.Host // by rank

	wire       mpi.Wire
	rails      int
	patience   time.Duration
	limit      struct{ messages, bytes int }
	multicast  bool
	without    roce.Extensions
	controller recovery.Choice
	probe      recovery.TailProbe
}

func drawCluster(d dice, seed uint64) *cluster {
	c := &cluster{
		wire:       pick(d, mpi.RoCE, mpi.RoCE, mpi.IWARPUDP, mpi.IWARPTCP),
		rails:      1,
		patience:   pick[time.Duration](d, 4, 4, 4, 10, 40) * time.Second,
		multicast:  d.oneIn(8),
		without:    pick(d, 0, 0, roce.Extensions(d.IntN(8))),
		controller: pick(d, recovery.Choice{}, recovery.Choice{}, recovery.Choice{}, recovery.Fixed(1+d.IntN(64))),
		probe:      pick(d, 0, 0, 0, 0, 0, recovery.TailProbe(4*time.Millisecond)),
	}
	if d.oneIn(2) {
		c.limit.messages, c.limit.bytes = pick(d, 0, 1, 2, 5, 16), pick(d, 0, 1, 500, 8*kib, 8*kib)
	}
	if c.wire != mpi.IWARPTCP {
		c.rails = pick(d, 1, 1, 1, 1, 2, 3)
	}
	config := drawNetwork(d)
	if config.Faults.Loss > 0.05 {
		c.patience = max(c.patience, 10*time.Second) // so that chance alone never exhausts it
	}
	config.Seed, config.Limit = seed, 100*c.patience
	c.network = sim.New(config)
	c.place(d, 1+d.IntN(pick(d, 3, 4, 4, 5, 5, 6, 6, 8)))
	return c
}

func drawNetwork(d dice) sim.Config {
	config := sim.Config{
		IPv6:          d.oneIn(8),
		MTU:           pick(d, 1280, 1500, 1500, 9000, 9000),
		Delay:         pick[time.Duration](d, 5, 5, 5, 50, 500) * time.Microsecond,
		Queue:         pick(d, 0, 0, 0, 32*kib),
		ReceiveBuffer: pick(d, 0, 0, 0, 64*kib),
		SendBuffer:    pick(d, 0, 0, 0, 32*kib),
	}
	if d.oneIn(6) {
		config.Racks = sim.Racks{Hosts: 2, Spines: 2, Spray: d.oneIn(2)}
	}
	if !d.oneIn(4) {
		config.Faults = sim.Faults{
			Loss:      pick(d, 0, 0.01, 0.05, 0.2),
			Duplicate: pick(d, 0, 0.05),
			Reorder:   pick(d, 0, 0.02, 0.2),
			Corrupt:   pick(d, 0, 0.02),
			Mark:      pick(d, 0, 0, 0.05),
			Jitter:    pick(d, 0, 50*time.Microsecond),
		}
	}
	return config
}

// place gives each rank a host, which some may share. A few jobs are larger than was asked for.
func (c *cluster) place(d dice, size int) {
	if size == 1 && !d.oneIn(8) {
		size = 2 + d.IntN(3)
	} else if d.oneIn(100) {
		size = 9 + d.IntN(25)
	}
	for crowded := d.oneIn(4); len(c.hosts) < size; {
		if crowded && len(c.machines) > 0 && d.oneIn(2) {
			c.hosts = append(c.hosts, pick(d, c.machines...))
			continue
		}
		h := c.network.NewHost()
		for range c.rails - 1 {
			h.AddInterface(pick[int64](d, 0, 0, 1e9))
		}
		c.machines, c.hosts = append(c.machines, h), append(c.hosts, h)
	}
}

func (c *cluster) options() []mpi.Option {
	topology := coll.Topology{Switches: make([][]int32, 1)}
	for _, h := range c.hosts {
		topology.Hosts = append(topology.Hosts, int32(slices.Index(c.machines, h)))
		topology.Switches[0] = append(topology.Switches[0], int32(h.Rack()))
	}
	options := []mpi.Option{
		mpi.WithWire(c.wire), mpi.WithTopology(topology), mpi.WithPatience(c.patience),
		mpi.WithUnexpectedLimit(c.limit.messages, c.limit.bytes),
	}
	if c.wire != mpi.IWARPTCP {
		options = append(options, mpi.WithoutExtensions(c.without), mpi.WithController(c.controller), mpi.WithTailProbe(c.probe))
	}
	if c.multicast {
		options = append(options, mpi.WithMulticast())
	}
	return options
}

func (c *cluster) String() string {
	return fmt.Sprintf("%d ranks on %d hosts, %v, %d rails, patience %v, limit %+v, multicast %v, without %d, controller %v, probe %v\n%+v",
		len(c.hosts), len(c.machines), c.wire, c.rails, c.patience, c.limit, c.multicast, c.without, c.controller, c.probe,
		c.network.Config())
}

// census counts what the cluster had, and what its network did.
func (c *cluster) census(seen tally) {
	s := c.network.Counters()
	seen[c.wire.String()]++
	for name, happened := range map[string]bool{
		"rails": c.rails > 1, "shared host": len(c.machines) < len(c.hosts), "tight limit": c.limit.messages == 1,
		"go-back-N": c.wire == mpi.RoCE && c.without&roce.SelectiveRepeat != 0 && s.Lost > 0, "multicast": s.Copied > 0,
		"loss": s.Lost > 0, "duplication": s.Duplicated > 0, "reordering": s.Reordered > 0, "corruption": s.Corrupted > 0,
		"overflow": s.QueueDrops+s.BufferDrops > 0,
	} {
		seen.note(name, happened)
	}
}
