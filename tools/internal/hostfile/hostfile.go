// Package hostfile finds the hosts of a job: in a list, in a file, or in the scheduler's allocation.
//
// Hosts come in the order given, and one that is listed twice comes twice, as in Hydra.
package hostfile

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/verbena-mpi/verbena/coll/slurm"
)

// A Host is a name as the user gave it, and how many ranks it takes.
type Host struct {
	Name  string // may start with "user@"; an IPv6 address has no brackets
	Slots int    // at least 1
}

const (
	maxSlots = 1 << 20 // of all hosts together
	maxEntry = 4096    // bytes
	maxUser  = 255     // bytes, which each host of a range repeats
)

var errTooManySlots = fmt.Errorf("the hosts have more than %d slots", maxSlots)

// Neither may start with '-', which the remote shell would take for an option.
var (
	hostName = regexp.MustCompile(`^\w[\w.+-]*$`)
	userName = regexp.MustCompile(`^\w[\w.@\\-]*$`)
)

// An entry is [USER@]HOST[:SLOTS], where HOST may hold ranges such as [01-16].
type entry struct {
	user, host string
	slots      int // 0 if not given
}

func parseEntry(text string) (e entry, err error) {
	if len(text) > maxEntry {
		return e, fmt.Errorf("%.40q... is too long for a host", text)
	}
	if at := strings.LastIndex(text, "@"); at >= 0 {
		if err := e.setUser(text[:at]); err != nil {
			return e, err
		}
		text = text[at+1:]
	}
	e.host = text
	if colon := strings.LastIndex(text, ":"); colon >= 0 && !isIPv6(unbracket(text)) {
		e.host = text[:colon]
		if strings.Contains(e.host, ":") && !isIPv6(unbracket(e.host)) {
			return e, fmt.Errorf("%.60q is neither HOST:SLOTS nor an IPv6 address", text)
		}
		e.slots, err = parseSlots(text[colon+1:])
	}
	return e, err
}

func (e *entry) setUser(name string) error {
	switch {
	case e.user != "":
		return errors.New("the user is given twice")
	case len(name) > maxUser || !userName.MatchString(name):
		return fmt.Errorf("%.60q is not a user name", name)
	}
	e.user = name
	return nil
}

func (e entry) names() ([]string, error) {
	if addr := unbracket(e.host); isIPv6(addr) {
		return []string{addr}, nil
	}
	if e.host == "" {
		return nil, errors.New("a host name is empty")
	}
	// Ranges apart, the name is checked whole, as Expand would split it at a comma or a space.
	switch plain := ranges.ReplaceAllString(e.host, "0"); {
	case plain[0] == '-':
		return nil, fmt.Errorf("the host %.60q starts with '-', so the remote shell would take it for an option", e.host)
	case !hostName.MatchString(plain):
		return nil, fmt.Errorf("%.60q is not a host name", e.host)
	}
	return slurm.Expand(e.host)
}

var ranges = regexp.MustCompile(`\[[^\[\]]*\]`)

func unbracket(text string) string {
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		return text[1 : len(text)-1]
	}
	return text
}

func isIPv6(text string) bool {
	addr, err := netip.ParseAddr(text)
	return err == nil && addr.Is6() && (addr.Zone() == "" || hostName.MatchString(addr.Zone()))
}

func parseSlots(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > maxSlots {
		return 0, fmt.Errorf("the slots must be a number from 1 to %d, not %.60q", maxSlots, text)
	}
	return n, nil
}

// A roll collects hosts, and keeps their slots within bounds.
type roll struct {
	hosts []Host
	slots int
}

func (r *roll) add(e entry) error {
	names, err := e.names()
	if err != nil {
		return err
	}
	slots := cmp.Or(e.slots, 1)
	if len(names) > (maxSlots-r.slots)/slots {
		return errTooManySlots
	}
	r.slots += len(names) * slots
	for _, name := range names {
		if e.user != "" {
			name = e.user + "@" + name
		}
		r.hosts = append(r.hosts, Host{name, slots})
	}
	return nil
}
