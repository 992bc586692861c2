package mpi

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"reflect"
	"runtime/debug"
	"strings"

	"github.com/verbena-mpi/verbena/softnic/roce"
)

// protocol must go up whenever ranks of the old build and the new could not work together: for a change to how they join,
// to the messages of mpidev, or to the steps of a collective. It is a variable so that a test can link another build.
var protocol = "4"

// wireFormat is the same for builds that can work together. Elements travel as they lie in memory, so the machine counts too.
func wireFormat() string {
	format := fmt.Sprintf("%s.%d", protocol, roce.Version)
	if bits.UintSize == 32 {
		format += "+32-bit"
	}
	if binary.NativeEndian.Uint16([]byte{0, 1}) == 1 {
		format += "+big-endian"
	}
	return format
}

const formatRemedy = "build both with one version of Verbena, for machines of one word size and byte order"

// A build is the part of a member whose form no version may change, any more than that of a survey's refusal.
type build struct {
	Format string
	// Release is the version of the module, if the program knows it.
	Release string `json:",omitempty"`
	// Name is the host's.
	Name string
}

func thisBuild(hostName string) build {
	b := build{Format: wireFormat(), Name: hostName}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if strings.HasPrefix(reflect.TypeOf(b).PkgPath(), module.Path+"/") && strings.HasPrefix(module.Version, "v") {
				b.Release = module.Version
			}
		}
	}
	return b
}

func (b build) String() string {
	if b.Release == "" {
		return "wire format " + b.Format
	}
	return fmt.Sprintf("wire format %s (Verbena %s)", b.Format, b.Release)
}

// objection returns why a rank of this build cannot be in one job with rank 0, or nil.
func (b build) objection(rank int, first build) *refusal {
	if b.Format == first.Format {
		return nil
	}
	return &refusal{Rank: rank, Mismatch: true, Reason: fmt.Sprintf(
		"its program on %s has %v, and that of rank 0 on %s has %v: %s", b.Name, b, first.Name, first, formatRemedy)}
}
