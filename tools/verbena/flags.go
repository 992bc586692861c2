package main

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/verbena-mpi/verbena/tools/internal/nic"
	"github.com/verbena-mpi/verbena/verbs"
)

// addNICFlags adds the flags that say what kind of device rping and pingpong open.
func addNICFlags(cmd *cobra.Command, options *nic.Options) {
	cmd.Flags().Var(inRange(&options.Port, 0, 1, 1<<16-1), "udp-port", "use UDP port `N` in place of 4791; both sides must be verbena")
}

// A parsedFlag is a flag whose value is checked as it is parsed.
type parsedFlag[T comparable] struct {
	value *T
	parse func(string) (T, error)
}

func parsed[T comparable](value *T, initial T, parse func(string) (T, error)) parsedFlag[T] {
	*value = initial
	return parsedFlag[T]{value, parse}
}

func (f parsedFlag[T]) Set(text string) (err error) {
	*f.value, err = f.parse(text)
	return err
}

// String is empty for the zero value, so that the help names no default then.
func (f parsedFlag[T]) String() string {
	if *f.value == *new(T) {
		return ""
	}
	return fmt.Sprint(*f.value)
}

func (parsedFlag[T]) Type() string { return "value" }

// inRange is a number, in decimal or with 0x in hexadecimal.
func inRange[T ~int | ~uint16 | ~uint32 | ~uint64](value *T, initial, low, high T) parsedFlag[T] {
	return parsed(value, initial, func(text string) (T, error) {
		digits, base := text, 10 // a leading zero is padding, not octal
		if rest, ok := strings.CutPrefix(strings.ToLower(text), "0x"); ok {
			digits, base = rest, 16
		}
		n, err := strconv.ParseUint(digits, base, 64)
		if err != nil || n < uint64(low) || n > uint64(high) {
			return 0, fmt.Errorf("it must be a number from %d to %d (%#x)", low, high, high)
		}
		return T(n), nil
	})
}

// chosen is one of a few words.
func chosen[T comparable](value *T, initial T, choices map[string]T) parsedFlag[T] {
	return parsed(value, initial, func(text string) (T, error) { return choose(choices, text) })
}

func choose[T any](choices map[string]T, text string) (T, error) {
	value, ok := choices[strings.ToLower(text)]
	if !ok {
		return value, fmt.Errorf("it must be one of %s", strings.Join(keys(choices), ", "))
	}
	return value, nil
}

var qpTypes = map[string]verbs.QPType{"rc": verbs.RC, "uc": verbs.UC, "ud": verbs.UD}

func parseMTU(text string) (mtu int, err error) {
	if inRange(&mtu, 0, 256, 4096).Set(text) != nil || mtu&(mtu-1) != 0 {
		return 0, errors.New("it must be 256, 512, 1024, 2048 or 4096")
	}
	return mtu, nil
}

// parseHost takes an IP address or a name.
func parseHost(text string) (netip.Addr, error) {
	if addr, err := netip.ParseAddr(text); err == nil {
		return addr.Unmap(), nil
	}
	resolved, err := net.ResolveIPAddr("ip", text)
	if err != nil {
		return netip.Addr{}, err
	}
	addr, ok := netip.AddrFromSlice(resolved.IP)
	if !ok {
		return addr, errors.New("it must be an IP address or a host name")
	}
	return addr.Unmap(), nil
}

// parseHostPort is parseHost, but an IP address may have a port.
func parseHostPort(text string) (netip.AddrPort, error) {
	if addr, err := netip.ParseAddrPort(text); err == nil {
		return netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port()), nil
	}
	addr, err := parseHost(text)
	return netip.AddrPortFrom(addr, 0), err
}

func parsePositiveDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return 0, errors.New("it must be a positive time with a unit, such as 50ms")
	}
	return d, nil
}

func eachItem(add func(string) error) func(string) error {
	return func(list string) error {
		for item := range strings.SplitSeq(list, ",") {
			if err := add(item); err != nil {
				return err
			}
		}
		return nil
	}
}
