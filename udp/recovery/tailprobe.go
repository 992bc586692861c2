package recovery

import (
	"fmt"
	"strings"
	"time"
)

// A TailProbe says whether a silence is probed after about two round trips. One above zero is off, and is the fixed timeout
// that takes the probe's place. Zero leaves it open. As text it is on, off or off:TIMEOUT, and a pointer to one is a flag.Value.
type TailProbe time.Duration

// The two settings that need no time.
const (
	ProbeOn  TailProbe = -1
	ProbeOff           = TailProbe(4 * time.Millisecond)
)

// Timeout is the fixed one, or zero if the probe is on.
func (p TailProbe) Timeout() time.Duration { return time.Duration(max(p, 0)) }

func (p TailProbe) String() string {
	if p <= 0 {
		return "on"
	}
	return "off:" + p.Timeout().String()
}

// Set parses the text of a setting.
func (p *TailProbe) Set(text string) error {
	text = strings.ToLower(strings.TrimSpace(text))
	after, off := strings.CutPrefix(text, "off:")
	switch timeout, err := time.ParseDuration(after); {
	case text == "on":
		*p = ProbeOn
	case text == "off":
		*p = ProbeOff
	case off && err == nil && minTimeout <= timeout && timeout <= 5*time.Second:
		*p = TailProbe(timeout)
	default:
		return fmt.Errorf("it must be on, off, or off:TIMEOUT with a time from %v to 5s", minTimeout)
	}
	return nil
}
