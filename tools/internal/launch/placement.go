package launch

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// localhost is the one host that is reached without a remote shell.
const localhost = "localhost"

// A Placement says which host runs each rank.
type Placement struct {
	hosts []string // distinct, each with at least one rank
	nodes []int    // for each rank, its index in hosts
}

// Place divides size ranks among the listed hosts in blocks, the first of which get one more if the division is uneven.
// A host that is listed twice gets two blocks. With no hosts, all ranks run on this one.
func Place(size int, hosts []string) (Placement, error) {
	if size < 1 {
		return Placement{}, fmt.Errorf("a job needs at least 1 rank, not %d", size)
	}
	if len(hosts) == 0 {
		hosts = []string{localhost}
	}
	var p Placement
	for i, host := range hosts {
		if err := checkHost(host); err != nil {
			return Placement{}, err
		}
		share := size / len(hosts)
		if i < size%len(hosts) {
			share++
		}
		if share > 0 {
			p.assign(host, share)
		}
	}
	return p, nil
}

func checkHost(host string) error {
	switch {
	case host == "":
		return errors.New("a host name is empty")
	case host[0] == '-':
		return fmt.Errorf("the host %q starts with '-', so the remote shell would take it for an option", host)
	case strings.ContainsFunc(host, unicode.IsSpace):
		return fmt.Errorf("the host %q contains a space", host)
	}
	return nil
}

// assign puts the next count ranks on host.
func (p *Placement) assign(host string, count int) {
	node := slices.Index(p.hosts, host)
	if node < 0 {
		node, p.hosts = len(p.hosts), append(p.hosts, host)
	}
	p.nodes = append(p.nodes, slices.Repeat([]int{node}, count)...)
}

// Remote reports whether any rank is reached through the remote shell.
func (p Placement) Remote() bool { return len(p.hosts) > 1 || p.hosts[0] != localhost }
