// Package usage is what the ranks of the soak test tell it after each round.
package usage

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
)

// A Sample is what a rank holds between two rounds.
type Sample struct {
	Rank, PID int
	// Heap is the bytes of the live Objects, and Resident those of all the process's private memory.
	Heap, Objects, Resident int
	// Mappings counts those of shared memory.
	Goroutines, Descriptors, Mappings int
	// Checked is the bytes that it has compared so far.
	Checked int
}

// Measure collects the garbage, and fills in what the process holds then. It needs Linux's /proc.
func (s *Sample) Measure() error {
	debug.FreeOSMemory()
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/objects:objects"}}
	metrics.Read(live)
	s.Heap, s.Objects = int(live[0].Value.Uint64()), int(live[1].Value.Uint64())
	s.PID, s.Goroutines = os.Getpid(), runtime.NumGoroutine()

	descriptors, err1 := os.ReadDir("/proc/self/fd")
	mappings, err2 := os.ReadFile("/proc/self/maps")
	pages, err3 := os.ReadFile("/proc/self/statm")
	var size, resident, shared int
	_, err4 := fmt.Sscan(string(pages), &size, &resident, &shared)
	s.Descriptors, s.Mappings = len(descriptors), strings.Count(string(mappings), " rw-s ")
	s.Resident = (resident - shared) * os.Getpagesize()
	return errors.Join(err1, err2, err3, err4)
}
