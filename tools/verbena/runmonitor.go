package main

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/verbena-mpi/verbena/tools/internal/launch"
	"github.com/verbena-mpi/verbena/tools/internal/monitor"
)

// monitorFlags are --monitor, --report and --trace.
type monitorFlags struct{ monitor.Config }

func (f *monitorFlags) addTo(set *pflag.FlagSet) {
	set.Func("monitor", "serve a live page and /metrics on loopback, at `PORT` if that is not 0", func(text string) error {
		port, err := strconv.ParseUint(text, 10, 16)
		if err != nil {
			return errors.New("it must be a port from 1 to 65535, or 0 for any")
		}
		f.Live, f.Port = true, uint16(port)
		return nil
	})
	set.Lookup("monitor").NoOptDefVal = "0"
	set.StringVar(&f.Report, "report", "", "save the page in `FILE` at the end, with message sizes and the time in each call")
	set.StringVar(&f.Trace, "trace", "", "write a timeline of calls and tasks to `FILE`, for Perfetto")
}

// addFeeds takes a job that has its apps.
func (f *monitorFlags) addFeeds(job *launch.Job, title string) error {
	if f.Report != "" && filepath.Clean(f.Report) == filepath.Clean(f.Trace) {
		return errors.New("--report and --trace name the same file")
	}
	ranks := 0
	for _, app := range job.Apps {
		ranks += len(app.Hosts)
	}
	f.Title, f.Notices = title, os.Stderr
	job.Feeds = append(job.Feeds, f.Feeds(ranks)...)
	return nil
}
