package mpi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/verbena-mpi/verbena/mpi/internal/reach"
	"github.com/verbena-mpi/verbena/mpi/settings"
)

// probeLimit is how long hosts may take to answer each other, unless the patience is less.
const probeLimit = 20 * time.Second

// roundShares divides that time, in eighths, among rounds of probes. The usual job needs only the start of the first. In
// the second, a host that did not get through is the hub in place of rank 0's, which a NAT may hide. The last is for the slow.
var roundShares = [...]time.Duration{1, 1, 6}

// A round is one try to find addresses.
type round struct {
	number int
	hub    int // the station
	offer  reach.Offer
}

// swap turns a station into its number in the round's probes, where the hub is 0, and back.
func (r round) swap(station int) int {
	switch station {
	case r.hub:
		return 0
	case 0:
		return r.hub
	}
	return station
}

func (r round) offerKey() string { return fmt.Sprintf("verbena-offer-%d", r.number) }
func (r round) verdictKey(station int) string {
	return fmt.Sprintf("verbena-verdict-%d-%d", r.number, station)
}

// A prober is the hub or a spoke.
type prober interface{ Close() }

// A verdict is what the hub tells the ranks of a station: their address on each rail, a refusal, or else the next round's hub.
type verdict struct {
	Addrs      []netip.Addr `json:",omitempty"`
	Quick      []int        `json:",omitempty"` // rails
	Unused     []string     `json:",omitempty"` // networks
	Hidden     []int        `json:",omitempty"` // stations
	Translated bool         `json:",omitempty"`
	Refusal    *refusal     `json:",omitempty"`
	NextHub    int          `json:",omitempty"`
}

// Addr is where the rank's NIC listens. Its IP address is one that the other ranks can reach, so it also suits a socket or
// a device of the program's own.
func (c *Comm) Addr() netip.AddrPort { return c.process.nic.Addr() }

// localAddresses is where a rank listens if its job has no other host: on one rail, and beyond loopback only if it is told to.
func (c *config) localAddresses() ([]netip.Addr, error) {
	if c.Interface == "" {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1})}, nil
	}
	if addr, err := netip.ParseAddr(string(c.Interface)); err == nil && addr.IsLoopback() {
		return []netip.Addr{addr.Unmap()}, nil // loopback answers for more addresses than it lists
	}
	addr, err := reach.Local(c.Interface)
	return []netip.Addr{addr}, err
}

// openFirstHub adds to the survey where rank 0 listens for probes, if the job has other hosts.
func (j *joining) openFirstHub(ctx context.Context) error {
	if !slices.ContainsFunc(j.members, func(m member) bool { return m.Place.Host != j.self.Place.Host }) {
		return nil
	}
	offer, err := j.openHub(ctx, round{}, position{stations: stationsOf(j.members)})
	j.survey.Hub = &offer
	return err
}

func (j *joining) openHub(ctx context.Context, r round, at position) (reach.Offer, error) {
	config, err := j.probing(ctx, r, at)
	if err != nil {
		return reach.Offer{}, err
	}
	hub, err := reach.Listen(config, at.stationCount())
	if err != nil {
		return reach.Offer{}, j.onThisHost(err)
	}
	j.prober = hub
	return hub.Offer(), nil
}

func (j *joining) probing(ctx context.Context, r round, at position) (config reach.Config, err error) {
	if j.candidates == nil {
		if j.candidates, err = reach.Candidates(ctx, j.Interface, os.Getenv(settings.EnvHost)); err != nil {
			return config, j.onThisHost(err)
		}
	}
	return reach.Config{
		Secret: fmt.Append(nil, j.survey.Secret, r.number), TCP: j.Wire == IWARPTCP, Ports: j.Ports,
		Station: r.swap(at.station), Host: at.host, Candidates: j.candidates, Rails: int(j.Rails),
	}, nil
}

func (j *joining) stopProbing() {
	if j.prober != nil {
		j.prober.Close()
		j.prober = nil
	}
}

// chooseAddresses returns where the rank listens on each rail. It is collective.
func (j *joining) chooseAddresses(ctx context.Context, at position) ([]netip.Addr, error) {
	if j.survey.Hub == nil {
		return j.localAddresses()
	}
	for r := (round{offer: *j.survey.Hub}); ; {
		v, err := j.probe(ctx, r, at)
		switch {
		case err != nil:
			return nil, err
		case v.Refusal != nil:
			return nil, v.Refusal
		case v.Addrs != nil:
			j.hidden, j.AddressTranslation = at.ranksOf(v.Hidden), j.AddressTranslation || v.Translated
			if j.quickRails, j.unused = v.Quick, v.Unused; j.launcher.Rank() == 0 {
				j.reportShortfall(len(v.Addrs))
			}
			return v.Addrs, nil
		}
		if r, err = j.begin(ctx, round{number: r.number + 1, hub: v.NextHub}, at); err != nil {
			return nil, err
		}
	}
}

// begin completes a round after the first, whose offer the survey has.
func (j *joining) begin(ctx context.Context, r round, at position) (_ round, err error) {
	if at.leads && at.station == r.hub {
		if r.offer, err = j.openHub(ctx, r, at); err != nil {
			return r, err
		}
		if err := j.launcher.PutJSON(r.offerKey(), r.offer); err != nil {
			return r, err
		}
	}
	if err = j.launcher.Barrier(ctx); err == nil && at.leads {
		err = j.launcher.GetJSON(r.offerKey(), &r.offer)
	}
	return r, err
}

// probe plays a round. The spokes work while their ranks wait at the barrier for the hub's.
func (j *joining) probe(ctx context.Context, r round, at position) (v verdict, err error) {
	if hub, ok := j.prober.(*reach.Hub); ok {
		err = j.publishVerdicts(ctx, hub, r, at)
	} else if at.leads {
		err = j.knock(ctx, r, at)
	}
	if err == nil {
		err = j.launcher.Barrier(ctx)
	}
	j.stopProbing()
	if err == nil && j.survey.FewPorts { // the ranks may need those that the probes had
		err = j.launcher.Barrier(ctx)
	}
	if err == nil {
		err = j.launcher.GetJSON(r.verdictKey(at.station), &v)
	}
	return v, err
}

func (j *joining) knock(ctx context.Context, r round, at position) error {
	config, err := j.probing(ctx, r, at)
	if err != nil {
		return err
	}
	spoke, err := reach.Knock(config, r.offer)
	if err != nil {
		return j.onThisHost(err)
	}
	j.prober = spoke
	return nil
}

func (j *joining) publishVerdicts(ctx context.Context, hub *reach.Hub, r round, at position) error {
	var v verdict
	plan, err := hub.Choose(ctx, min(cmp.Or(j.Patience, probeLimit), probeLimit)/8*roundShares[r.number])
	switch cut, unreachable := errors.AsType[*reach.Unreachable](err); {
	case err == nil:
		v.Translated, v.Quick, v.Unused = plan.Translated, plan.Quick(), plan.Unused
		for _, station := range plan.Hidden {
			v.Hidden = append(v.Hidden, r.swap(station))
		}
	case !unreachable:
		return err
	case r.number == 0:
		v.NextHub = cut.Station
	case r.number == len(roundShares)-1:
		rank := slices.Index(at.stations, int32(cut.Station))
		v.Refusal = &refusal{Rank: rank, Reason: cut.Explain(j.describeHost(0), j.describeHost(rank))}
	}
	for station := range at.stationCount() {
		if plan != nil {
			v.Addrs = plan.AddrsOf(r.swap(station))
		}
		if err := j.launcher.PutJSON(r.verdictKey(station), v); err != nil {
			return err
		}
	}
	return nil
}

// describeHost adds the rank, as several hosts may have one name.
func (j *joining) describeHost(rank int) string {
	return fmt.Sprintf("the host %s of rank %d", j.members[rank].Build.Name, rank)
}

func (j *joining) onThisHost(err error) error { return fmt.Errorf("on %s: %w", j.self.Build.Name, err) }
