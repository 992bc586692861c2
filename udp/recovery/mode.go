package recovery

import (
	"fmt"
	"strings"
)

// A Mode is what a receiver does with the packets that follow a gap. Zero leaves it open. A pointer to one is a flag.Value.
type Mode uint8

// The modes.
const (
	// SelectiveRepeat keeps them, so that only the lost ones go again.
	SelectiveRepeat Mode = iota + 1
	// GoBackN drops them, as standard RoCE does.
	GoBackN
)

func (m Mode) String() string {
	if m == GoBackN {
		return "go-back-n"
	}
	return "selective-repeat"
}

// Set parses the name of a mode.
func (m *Mode) Set(text string) error {
	for _, mode := range [...]Mode{SelectiveRepeat, GoBackN} {
		if strings.EqualFold(strings.TrimSpace(text), mode.String()) {
			*m = mode
			return nil
		}
	}
	return fmt.Errorf("it must be %v or %v", SelectiveRepeat, GoBackN)
}
