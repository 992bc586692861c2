package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/verbena-mpi/verbena/internal/outfile"
	"github.com/verbena-mpi/verbena/tools/internal/simulate"
	"github.com/verbena-mpi/verbena/udp/capture"
)

// run makes its files only once the rest is known to be sound, so that a mistake does not empty them.
func (f *simFlags) run(cmd *cobra.Command) (err error) {
	run, err := simulate.New(f.Config)
	if err != nil {
		return err
	}
	if run.Report = cmd.OutOrStdout(); f.progress {
		run.Terminal = cmd.ErrOrStderr()
	}
	for _, out := range []struct {
		name   string
		writer *io.Writer
		create func(string) (io.WriteCloser, error)
	}{{f.csvFile, &run.CSV, createCSV}, {f.captureFile, &run.Capture, capture.CreateFile}} {
		switch {
		case out.name == "":
		case out.name == "-" && f.csvFile != f.captureFile:
			*out.writer, run.Report = cmd.OutOrStdout(), cmd.ErrOrStderr()
		case out.name == "-" || sameFile(out.name, f.flowFile):
			return fmt.Errorf("%s is named twice, and one use would overwrite the other", out.name)
		default:
			file, createErr := out.create(out.name)
			if createErr != nil {
				return createErr
			}
			defer func() { err = errors.Join(err, file.Close()) }()
			*out.writer = file
		}
	}
	debug.SetMemoryLimit(f.Memory + f.Memory/8) // garbage may otherwise double the heap
	return run.Run(untilStopped(cmd).Done())
}

// createCSV replaces only the times of flows or of ranks.
func createCSV(path string) (io.WriteCloser, error) {
	return outfile.Create(path, "flow,src,dst,bytes,start_us,ideal_us,", "rank,simulated_time_us")
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && first.Mode().IsRegular() && os.SameFile(first, second)
}
