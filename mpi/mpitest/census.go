package mpitest

import (
	"bytes"
	"context"
	"fmt"
	"runtime/pprof"
	"strconv"
	"strings"

	"github.com/verbena-mpi/verbena/mpi/internal/report"
)

// A rank with one goroutine in a blocking call may have another that computes. A profiler label passes to every goroutine
// that a rank starts, so the goroutine profile shows what they all are doing.

const labelKey = "mpitest"

// enlist labels the calling goroutine as the rank's.
func (j *job) enlist(self int) {
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels(labelKey, fmt.Sprintf("%p/%d", j, self))))
}

// census returns the greatest pursuit among the job's goroutines, and for each rank a place where it is in a call.
func (j *job) census() (most report.Pursuit, sites []string) {
	var profile bytes.Buffer
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // a buffer cannot fail
	sites = make([]string, len(j.ranks))
	label := fmt.Sprintf(`%q:"%p/`, labelKey, j)
	// A record begins "COUNT @ PC PC ...", and its next line has the labels.
	for record := range strings.SplitSeq(profile.String(), "\n\n") {
		head, rest, ours := strings.Cut(record, label)
		if !ours {
			continue
		}
		pcs := parseStack(head)
		most = max(most, report.PursuitOf(pcs))
		number, _, _ := strings.Cut(rest, `"`)
		if self, err := strconv.Atoi(number); err == nil && sites[self] == "" {
			sites[self] = report.CallSite(pcs)
		}
	}
	return most, sites
}

func parseStack(head string) (pcs []uintptr) {
	_, list, _ := strings.Cut(head, "@")
	for word := range strings.FieldsSeq(list) {
		if pc, err := strconv.ParseUint(word, 0, 64); err == nil {
			pcs = append(pcs, uintptr(pc))
		}
	}
	return pcs
}
