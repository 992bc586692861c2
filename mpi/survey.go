package mpi

import (
	"fmt"
	"slices"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/coll/slurm"
	"github.com/verbena-mpi/verbena/internal/pmi"
	"github.com/verbena-mpi/verbena/mpi/internal/reach"
	"github.com/verbena-mpi/verbena/mpi/settings"
)

// A member is what a rank tells rank 0 of itself.
type member struct {
	Build     build
	Terms     terms
	Place     place
	Interface settings.Interface `json:",omitempty"`
	FewPorts  bool               `json:",omitempty"`
}

func (c *config) member(p place) member {
	return member{thisBuild(p.Names[0]), c.terms(), p, c.Interface, c.Ports != settings.Ports{}}
}

// A survey is what rank 0 makes of the members and the files, and tells every rank.
type survey struct {
	Refusal *refusal `json:",omitempty"`
	Secret  string   `json:",omitempty"`
	// These give each rank a number, in the short form of [pmi.FormatMapping].
	Hosts, Stations, Pools string   `json:",omitempty"`
	Switches               []string `json:",omitempty"`
	Crowded                bool     `json:",omitempty"`
	Tuning                 string   `json:",omitempty"` // the text of the table, if there is a file
	// Hub is where rank 0 listens for probes, in a job on several hosts.
	Hub *reach.Offer `json:",omitempty"`
	// FewPorts says that some rank keeps to a range.
	FewPorts bool `json:",omitempty"`
}

// A refusal is why the job cannot run. Every rank gets it, so that none waits for another that has given up.
type refusal struct {
	Rank     int
	Reason   string
	Mismatch bool
}

func (r *refusal) Error() string {
	if r.Mismatch {
		return fmt.Sprintf("rank %d: %v: %s", r.Rank, ErrMismatch, r.Reason)
	}
	return fmt.Sprintf("rank %d: %s", r.Rank, r.Reason)
}

func (r *refusal) Is(target error) bool { return r.Mismatch && target == ErrMismatch }

func drawSurvey(members []member, files settings.Settings) survey {
	for rank, m := range members {
		if difference := m.Terms.difference(members[0].Terms); difference != "" {
			return survey{Refusal: &refusal{Rank: rank, Reason: difference, Mismatch: true}}
		}
	}
	table, network, err := files.ReadFiles()
	if err != nil {
		return survey{Refusal: &refusal{Reason: err.Error()}}
	}
	hosts := number(members, func(m member) string { return m.Place.Host })
	pools := poolsOf(members)
	s := survey{
		Hosts: pmi.FormatMapping(hosts), Stations: pmi.FormatMapping(stationsOf(members)), Pools: pmi.FormatMapping(pools),
		Crowded: mostAreCrowded(members, pools), FewPorts: slices.ContainsFunc(members, func(m member) bool { return m.FewPorts }),
	}
	if table != nil {
		s.Tuning = table.String()
	}
	if s.Switches, err = findSwitches(network, members, hosts); err != nil {
		return survey{Refusal: &refusal{Reason: err.Error()}}
	}
	return s
}

// stationsOf gives a number to the ranks that will listen at one address: those of a host that were told the same interface.
func stationsOf(members []member) []int32 {
	return number(members, func(m member) string { return m.Place.Host + string(m.Interface) })
}

// poolsOf gives a number to the ranks that compete for processors. Those with quotas of their own, as the pods of one node
// have, compete only if there are not processors enough for all.
func poolsOf(members []member) []int32 {
	ranks := map[string]int{}
	for _, m := range members {
		ranks[m.Place.Pool]++
	}
	return number(members, func(m member) string {
		if ranks[m.Place.Pool] > m.Place.Quota.PoolSize {
			return m.Place.Pool
		}
		return m.Place.Pool + m.Place.Quota.Group
	})
}

// number gives ranks the same number if they have the same key, counting up from rank 0.
func number(members []member, key func(member) string) (byRank []int32) {
	byKey := map[string]int32{}
	for _, m := range members {
		k := key(m)
		if _, seen := byKey[k]; !seen {
			byKey[k] = int32(len(byKey))
		}
		byRank = append(byRank, byKey[k])
	}
	return byRank
}

func tally(numbers []int32) map[int32]int {
	counts := map[int32]int{}
	for _, n := range numbers {
		counts[n]++
	}
	return counts
}

func mostAreCrowded(members []member, pools []int32) bool {
	sharing, crowded := tally(pools), 0
	for rank, m := range members {
		if sharing[pools[rank]] > max(m.Place.Processors, 1) {
			crowded++
		}
	}
	return 2*crowded > len(members)
}

// findSwitches does not look up the host of a job that has only one, which may be a login node.
func findSwitches(network *slurm.Topology, members []member, hosts []int32) (mappings []string, err error) {
	var names [][]string
	for rank, host := range hosts {
		if int(host) == len(names) {
			names = append(names, members[rank].Place.Names)
		}
	}
	if network == nil || len(names) == 1 {
		return nil, nil
	}
	levels, err := network.Switches(names)
	for _, byRank := range (coll.Topology{Switches: levels}).Of(hosts).Switches {
		mappings = append(mappings, pmi.FormatMapping(byRank))
	}
	return mappings, err
}

// A position is what the survey says of one rank.
type position struct {
	host, station int
	leads         bool    // it is the first of its station
	neighbours    int     // ranks that share its processors, itself included
	stations      []int32 // by rank
}

func (p position) stationCount() int { return int(slices.Max(p.stations)) + 1 }

func (p position) ranksOf(stations []int) (ranks []int) {
	for rank, station := range p.stations {
		if slices.Contains(stations, int(station)) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// apply completes a rank's configuration.
func (s survey) apply(c *config, rank, size int) (position, error) {
	if s.Refusal != nil {
		return position{}, s.Refusal
	}
	var numbers [][]int32
	for _, mapping := range append([]string{s.Pools, s.Stations, s.Hosts}, s.Switches...) {
		byRank, err := pmi.ParseMapping(mapping, size)
		if err != nil {
			return position{}, err
		}
		numbers = append(numbers, byRank)
	}
	pools, stations, hosts, switches := numbers[0], numbers[1], numbers[2], numbers[3:]
	c.onHost = tally(hosts)[hosts[rank]]
	if !c.placed {
		c.setting.Topology = coll.Topology{Hosts: hosts, Switches: switches, Crowded: s.Crowded}
	}
	var err error
	if s.Tuning != "" {
		c.setting.Table, err = coll.ParseTable("the tuning table of rank 0", []byte(s.Tuning))
	}
	return position{
		host: int(hosts[rank]), station: int(stations[rank]), leads: slices.Index(stations, stations[rank]) == rank,
		neighbours: tally(pools)[pools[rank]], stations: stations,
	}, err
}
