package launch

import (
	"fmt"
	"slices"

	"github.com/verbena-mpi/verbena/tools/internal/hostfile"
)

// Localhost is reached without a remote shell.
const Localhost = "localhost"

// These are far beyond what one launcher or one host can serve, and keep a slip of the finger from using up its memory or its
// processes.
const (
	maxRanks     = 1 << 20
	maxHostRanks = 1 << 12
)

func checkSize(size int) error {
	switch {
	case size < 1:
		return fmt.Errorf("a job needs at least 1 rank, not %d", size)
	case size > maxRanks:
		return fmt.Errorf("a job may have at most %d ranks, not %d", maxRanks, size)
	}
	return nil
}

// A Mapping is the order in which ranks take slots.
type Mapping int

// The mappings.
const (
	BySlot Mapping = iota // fill each host before the next
	ByHost                // round robin
)

// Slots returns how many ranks the hosts take.
func Slots(hosts []hostfile.Host) (total int) {
	for _, host := range hosts {
		total += host.Slots
	}
	return total
}

// Place returns the host of each of size ranks. If those outnumber the slots, the hosts share the surplus in proportion.
func Place(size int, hosts []hostfile.Host, mapping Mapping) ([]string, error) {
	if err := checkSize(size); err != nil {
		return nil, err
	}
	turns := deal(size, hosts)
	switch {
	case mapping == ByHost:
	case size > Slots(hosts):
		slices.Sort(turns)
	default:
		turns = turns[:0]
		for i, host := range hosts {
			turns = append(turns, slices.Repeat([]int{i}, min(host.Slots, size-len(turns)))...)
		}
	}
	names := make([]string, size)
	for rank, i := range turns {
		names[rank] = hosts[i].Name
	}
	return names, nil
}

func (l *launcher) checkPlacement() error {
	if err := checkSize(len(l.ranks)); err != nil {
		return err
	}
	for _, h := range l.hosts {
		if len(h.ranks) > maxHostRanks {
			return fmt.Errorf("a host may have at most %d ranks, and %s would have %d", maxHostRanks, h.name, len(h.ranks))
		}
	}
	return nil
}

// deal goes round the hosts that have a slot left, and starts afresh when none has. It returns indexes of hosts.
func deal(size int, hosts []hostfile.Host) (turns []int) {
	for len(turns) < size {
		round := make([]int, len(hosts))
		for i := range round {
			round[i] = i
		}
		for taken := 1; len(round) > 0 && len(turns) < size; taken++ {
			turns = append(turns, round...)
			round = slices.DeleteFunc(round, func(i int) bool { return hosts[i].Slots <= taken })
		}
	}
	return turns[:size]
}
