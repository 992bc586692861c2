package settings

import (
	"errors"
	"fmt"

	"github.com/verbena-mpi/verbena/softnic/iwarp"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/udp/fault"
	"github.com/verbena-mpi/verbena/udp/recovery"
)

// ConcernWire reports whether a setting says something of the network, which shared memory would then bypass.
func (s Settings) ConcernWire() bool {
	return s.Wire != "" || s.Link != "" || s.Capture != "" || s.datagramOption() != ""
}

// datagramOption names an option that is given and has no meaning for TCP, or is empty.
func (s Settings) datagramOption() string {
	switch {
	case s.Recovery != 0:
		return "recovery"
	case s.TailProbe != 0:
		return "tail-probe"
	case s.Controller != recovery.Choice{}:
		return "controller"
	case s.Faults != "":
		return "faults"
	}
	return ""
}

func (s Settings) checkProtocol() error {
	switch name := s.datagramOption(); {
	case s.Wire == IWARPTCP && name != "":
		return fmt.Errorf("the option %s acts on datagrams, and the wire %s leaves its packets to the kernel: choose another wire", name, IWARPTCP)
	case s.Wire == IWARPUDP && s.Recovery == recovery.GoBackN:
		return fmt.Errorf("the recovery %v needs the wire %s", recovery.GoBackN, RoCE)
	case s.Recovery == recovery.SelectiveRepeat && roce.Extensions(s.WithoutExtensions)&roce.SelectiveRepeat != 0:
		return errors.New("the recovery selective-repeat needs the extension of that name, which without-extensions switches off")
	}
	return nil
}

// disabled returns the extensions of RoCE that are off, by name or for the sake of go-back-N.
func (s Settings) disabled() roce.Extensions {
	if s.Recovery == recovery.GoBackN {
		return roce.Extensions(s.WithoutExtensions) | roce.SelectiveRepeat
	}
	return roce.Extensions(s.WithoutExtensions)
}

// RoCE returns a transport's configuration with the settings of the protocol filled in.
func (s Settings) RoCE(c roce.Config) roce.Config {
	c.Disable, c.Timeout, c.NewController = s.disabled(), s.TailProbe.Timeout(), s.Controller.Maker()
	return c
}

// IWARPUDP is [Settings.RoCE] for that wire.
func (s Settings) IWARPUDP(c iwarp.UDPConfig) iwarp.UDPConfig {
	c.Timeout, c.NewController = s.TailProbe.Timeout(), s.Controller.Maker()
	return c
}

func setFaults(spec *string, text string) error {
	if _, err := fault.Parse(text); err != nil {
		return err
	}
	*spec = text
	return nil
}
