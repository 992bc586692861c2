package softnic

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/verbena-mpi/verbena/verbs"
)

func (q *qp) AttachMulticast(group netip.AddrPort) error { return q.regroup(group, q.conn.Attach) }
func (q *qp) DetachMulticast(group netip.AddrPort) error { return q.regroup(group, q.conn.Detach) }

func (q *qp) regroup(group netip.AddrPort, change func(netip.AddrPort) error) error {
	e := q.e
	defer e.enter().Leave()
	group, err := e.hub.Reachable(group)
	switch err = errors.Join(err, e.require(verbs.HasMulticast, "multicast")); {
	case q.gone():
		return verbs.ErrClosed
	case err != nil:
		return err
	case q.Type != verbs.UD:
		return fmt.Errorf("%w: multicast on a %v queue pair", verbs.ErrInvalid, q.Type)
	case !group.Addr().IsMulticast():
		return fmt.Errorf("%w: %v is not a multicast group", verbs.ErrInvalid, group)
	}
	defer e.rewatch()
	return change(group)
}
