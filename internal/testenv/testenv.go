// Package testenv holds the two switches that widen the test suite, and builds the programs that tests run.
package testenv

import (
	"os"
	"os/exec"
	"testing"
)

const (
	slowSwitch  = "VERBENA_TEST_SLOW"
	sweepSwitch = "VERBENA_TEST_SWEEP"
)

// Slow skips a test that takes many seconds or gigabytes, unless VERBENA_TEST_SLOW is set.
func Slow(t testing.TB) {
	t.Helper()
	if os.Getenv(slowSwitch) == "" {
		t.Skipf("slow: set %s=1 to run it", slowSwitch)
	}
}

// Heavy skips a test under -short, which is for the race detector: one that would take many seconds there, and show it nothing new.
func Heavy(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("too heavy for -short")
	}
}

// Scale returns the size of a test that has two: usual, or slow if VERBENA_TEST_SLOW or VERBENA_TEST_SWEEP is set.
func Scale[T any](usual, slow T) T {
	if os.Getenv(slowSwitch) != "" || os.Getenv(sweepSwitch) != "" {
		return slow
	}
	return usual
}

// Root skips a test that needs root and the given programs, unless VERBENA_TEST_SLOW is set. With it set, what is
// missing fails the test, so that CI cannot skip one unnoticed.
func Root(t testing.TB, programs ...string) {
	t.Helper()
	if os.Getenv(slowSwitch) == "" {
		t.Skipf("needs root and %v: set %s=1 to run it", programs, slowSwitch)
	}
	if os.Geteuid() != 0 {
		t.Fatalf("%s is set, but this test needs root", slowSwitch)
	}
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Fatalf("%s is set, but %v", slowSwitch, err)
		}
	}
}

// Seeds returns how many seeds a property test tries: quick, or full if VERBENA_TEST_SWEEP is set.
func Seeds(quick, full uint64) uint64 {
	if os.Getenv(sweepSwitch) != "" {
		return full
	}
	if testing.Short() {
		return min(quick, 3) // for the race detector, which finds little in the simulator and is slow there
	}
	return quick
}
