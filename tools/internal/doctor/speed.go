package doctor

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/settings"
)

// checkJob runs the trial job, which has the last word on whether the network will do.
func (d *doctor) checkJob(ctx context.Context) (works bool) {
	var ranks []string
	for _, h := range d.hosts {
		ranks = append(ranks, h.name)
	}
	if len(ranks) == 1 {
		ranks = append(ranks, ranks[0])
	}
	timings, err := d.try(ctx, ranks, d.Settings.Wire)
	if err == nil {
		d.report.line(good, "job", fmt.Sprintf("%d ranks ran on %s", len(ranks), plural(len(d.hosts), "host")))
		if d.udpFailed {
			d.report.line(note, "job", "its ranks got round the closed UDP paths, as they do behind a NAT")
		}
		if first := slices.IndexFunc(timings, func(t timing) bool { return t.Rank == 0 }); len(d.hosts) > 1 {
			d.reportRails(timings[first].Railing)
		}
		d.reportSpeed("latency", ranks, timings, func(t timing) time.Duration { return t.Small }, func(oneWay time.Duration) string {
			return fmt.Sprintf("%.1f µs", oneWay.Seconds()*1e6)
		})
		d.reportSpeed("bandwidth", ranks, timings, func(t timing) time.Duration { return t.Large }, func(oneWay time.Duration) string {
			return fmt.Sprintf("%.0f MB/s", largeMessage/oneWay.Seconds()/1e6)
		})
		return true
	}
	d.report.line(failure, "job", err.Error())
	if d.Settings.Wire != mpi.IWARPTCP {
		if _, err := d.try(ctx, ranks, mpi.IWARPTCP); err == nil {
			d.report.line("", "", "-> The same job works with --wire "+mpi.IWARPTCP.String())
		}
	}
	return false
}

// patience is that of the trial job, unless the user has chosen one. The usual would only delay the report.
const patience = 10 * time.Second

func (d *doctor) try(ctx context.Context, ranks []string, wire mpi.Wire) (timings []timing, err error) {
	j := d.newJob(ctx, ranks, TrialRole, settings.EnvWire+"="+wire.String(), settings.EnvKeepGoing+"=",
		settings.EnvPatience+"="+cmp.Or(d.Settings.Patience, patience).String())
	var output bytes.Buffer
	j.Stdout = &output
	defer j.limit(d.Wait).Stop()
	if err := j.Run(); err != nil {
		return nil, j.explain(err)
	}
	messages := listenTo(&output)
	timings = make([]timing, len(ranks)-1)
	for i := range timings {
		if err := messages.next(&timings[i]); err != nil {
			return nil, fmt.Errorf("the job ended without its results: %w", err)
		}
	}
	return timings, nil
}

// reportSpeed gives the median of the pairs, and names those that are far slower.
func (d *doctor) reportSpeed(check string, ranks []string, timings []timing, of func(timing) time.Duration, show func(time.Duration) string) {
	const farSlower = 3
	slices.SortFunc(timings, func(a, b timing) int { return cmp.Compare(of(b), of(a)) })
	median := of(timings[len(timings)/2])
	var found findings
	for _, t := range timings {
		if of(t) > farSlower*median {
			between := ranks[t.Rank] + " and " + ranks[t.Rank+1]
			found.add(between, fmt.Sprintf("%s between %s, where the median is %s", show(of(t)), between, show(median)),
				"Look for a slow link, errors in ip -s link, or other work on these hosts. A job goes at its slowest host's pace.")
		}
	}
	summary := show(median)
	if len(timings) > 1 {
		summary += fmt.Sprintf(" is the median of %d pairs, and %s the worst", len(timings), show(of(timings[0])))
	}
	d.report.conclude(check, warning, found, summary)
}
