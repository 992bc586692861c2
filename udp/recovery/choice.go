package recovery

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/verbena-mpi/verbena/internal/units"
)

// A Choice is a kind of [Controller]. Zero leaves it open, and makes the default one. As text it is default, dcqcn[:RATE] or
// fixed:PACKETS, and a pointer to one is a flag.Value.
type Choice struct {
	name  string
	value int64
	own   *func() Controller // a pointer keeps choices comparable
}

const (
	defaultName = "default"
	dcqcnName   = "dcqcn"
	fixedName   = "fixed"
)

// Fixed chooses a window of so many packets, up to [MaxWindow], that nothing changes.
func Fixed(packets int) Choice {
	return Choice{name: fixedName, value: int64(min(max(packets, 1), MaxWindow))}
}

// Custom chooses a controller of the caller's own. The name is for reports.
func Custom(name string, newController func() Controller) Choice {
	return Choice{name: name, own: &newController}
}

// OnLink gives a choice that needs the link's bits a second that rate, unless it has one.
func (c Choice) OnLink(rate int64) Choice {
	if c.own == nil && c.name == dcqcnName {
		c.value = cmp.Or(c.value, rate)
	}
	return c
}

// New makes the controller of one connection.
func (c Choice) New() Controller {
	switch {
	case c.own != nil:
		return (*c.own)()
	case c.name == dcqcnName:
		return DCQCN{LineRate: float64(c.value)}.New()
	case c.name == fixedName:
		return fixedWindow(c.value)
	}
	return NewController()
}

// Maker is New as a transport's configuration takes it: nil for the default.
func (c Choice) Maker() func() Controller {
	if c.own == nil && c.String() == defaultName {
		return nil
	}
	return c.New
}

func (c Choice) String() string {
	switch {
	case c.value == 0:
		return cmp.Or(c.name, defaultName)
	case c.name == dcqcnName:
		return c.name + ":" + units.FormatRate(c.value)
	}
	return fmt.Sprint(c.name, ":", c.value)
}

// Set parses the text of a choice.
func (c *Choice) Set(text string) (err error) {
	name, argument, argued := strings.Cut(strings.TrimSpace(text), ":")
	name = strings.ToLower(name)
	next := Choice{name: name}
	switch {
	case !argued && (name == defaultName || name == dcqcnName):
	case name == dcqcnName:
		if next.value, err = units.ParseRate(argument); err != nil {
			return err
		}
	case name == fixedName:
		if next.value, err = strconv.ParseInt(argument, 10, 64); err != nil || next.value < 1 || next.value > MaxWindow {
			return fmt.Errorf("a fixed window must be from 1 to %d packets, such as fixed:64", MaxWindow)
		}
	default:
		return errors.New("it must be default, dcqcn, dcqcn:RATE or fixed:PACKETS")
	}
	*c = next
	return nil
}

// A fixedWindow heeds no report.
type fixedWindow int

func (w fixedWindow) Window() int   { return int(w) }
func (fixedWindow) OnDelivered(int) {}
func (fixedWindow) OnLoss(Loss)     {}
func (fixedWindow) OnMark()         {}
