package mpi

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strconv"

	"github.com/verbena-mpi/verbena/mpi/settings"
	"github.com/verbena-mpi/verbena/udp/recovery"
)

// settle fills in what the options have left open. A job that the caller has arranged owes nothing to the environment.
func (c *config) settle() error {
	if err := c.checkOptions(); err != nil {
		return err
	}
	if c.job == nil {
		env, err := settings.FromEnv()
		if err != nil {
			return err
		}
		if c.tuned {
			env.TuningFile = ""
		}
		if c.placed {
			env.TopologyFile = ""
		}
		c.Settings = c.Or(env)
	}
	if err := c.Check(); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	c.NetworkOnly = c.NetworkOnly || c.ConcernWire()
	c.Wire = cmp.Or(c.Wire, RoCE) // only now, as to name a wire turns shared memory off
	c.setting.Reproducible, c.setting.Forced = c.Reproducible, c.Algorithms
	return nil
}

// checkOptions holds what a program has given to the rules for the same option as text.
func (c *config) checkOptions() error {
	given := c.Settings
	given.Controller = recovery.Choice{} // a program's own has no text, and the others cannot be made wrong
	for _, o := range settings.Options() {
		if text := o.In(&given).String(); text != "" {
			if err := o.In(new(settings.Settings)).Set(text); err != nil {
				return fmt.Errorf("%w: the option %s is %s: %w", ErrInvalid, o.Name, text, err)
			}
		}
	}
	return nil
}

// terms are what all ranks must have alike, or they would wait for messages that never come.
type terms [len(termNames)]string

var termNames = [...]string{
	"wire", "multicast setting", "reproducible setting", "keep-going setting", "list of forced algorithms",
	"WithTuning option", "WithTopology option", "number of rails",
}

func (c *config) terms() terms {
	return terms{
		c.Wire.String(), strconv.FormatBool(c.Multicast), strconv.FormatBool(c.Reproducible), strconv.FormatBool(c.KeepGoing),
		cmp.Or(c.Algorithms.String(), "empty"), digest(c.tuned, c.setting.Table), digest(c.placed, c.setting.Topology),
		c.Rails.String(),
	}
}

// digest stands for an option's value, which may be long.
func digest(given bool, value any) string {
	if !given {
		return "absent"
	}
	return fmt.Sprintf("one with the hash %.6x", sha256.Sum256(fmt.Append(nil, value)))
}

// difference describes the first term in which a rank differs from rank 0, or is empty.
func (t terms) difference(first terms) string {
	for i, name := range termNames {
		if t[i] != first[i] {
			return fmt.Sprintf("its %s is %s, and that of rank 0 is %s", name, t[i], first[i])
		}
	}
	return ""
}
