package transport

import (
	"cmp"
	"fmt"
	"net/netip"
	"time"

	"github.com/verbena-mpi/verbena/verbs"
)

// DefaultPatience outlasts a debugger's breakpoint or a long pause of the peer's host.
const DefaultPatience = 40 * time.Second

// Patience checks that of a transport's configuration, and returns the default for zero.
func Patience(configured time.Duration) (time.Duration, error) {
	if configured < 0 {
		return 0, fmt.Errorf("%w: the patience is negative: %v", verbs.ErrInvalid, configured)
	}
	return cmp.Or(configured, DefaultPatience), nil
}

// Silence is the error for a peer that does not answer.
func Silence(peer netip.AddrPort, waited time.Duration) error {
	return fmt.Errorf("%w from %v for %v", verbs.RetryExceeded, peer, waited)
}

// RefusedTooOften reports whether a message that has found no receive so many times has used up its retries.
func RefusedTooOften(times int, retries verbs.Retries) bool {
	const endless = 7
	return retries.Count() != endless && times > retries.Count()
}
