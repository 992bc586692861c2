package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/spf13/cobra"

	"github.com/verbena-mpi/verbena/internal/outfile"
	"github.com/verbena-mpi/verbena/tools/internal/dump"
	"github.com/verbena-mpi/verbena/tools/internal/progress"
)

const dumpHelp = `Dump prints a line for each RDMA packet in a capture: RoCEv2 on any port, iWARP
over TCP or UDP, and what MPI ranks say over them. It verifies each ICRC and
CRC32c. FILE is pcap or pcapng, gzipped or not; - is the standard input.

Each filter takes a list with commas, and a packet must pass all that are given.
A damaged file gives its good packets, then names the damage and exits with 1.`

const dumpExample = `  verbena dump job.pcapng
  verbena dump --rank 2 --opcode write,nak job.pcapng
  verbena dump --summary --plot flows.svg job.pcapng
  tcpdump -i eth0 -U -w - | verbena dump --json -
  verbena dump --dissector > verbena.lua`

func dumpCommand() *cobra.Command {
	var config dump.Config
	var plot string
	var dissector bool
	cmd := &cobra.Command{
		Use:               "dump [flags] FILE",
		Short:             "Decode, check and sum up the RDMA packets in a capture",
		Long:              dumpHelp,
		Example:           dumpExample,
		ValidArgsFunction: onlyFirst(anyFile),
		RunE: func(cmd *cobra.Command, args []string) error {
			config.Out, config.Notes = cmd.OutOrStdout(), cmd.ErrOrStderr()
			switch {
			case dissector && len(args) == 0:
				_, err := io.WriteString(config.Out, dump.Dissector)
				return err
			case dissector:
				return errors.New("--dissector takes no file")
			case len(args) != 1:
				return errors.New("give one capture file, or - for the standard input")
			}
			return dumpFile(args[0], plot, config)
		},
	}
	set, filter := cmd.Flags(), &config.Filter
	set.SortFlags = false
	set.BoolVarP(&config.Verbose, "verbose", "v", false, "show every field of each packet")
	set.BoolVar(&config.JSON, "json", false, "print each packet, or each flow, as a line of JSON")
	set.BoolVar(&config.Summary, "summary", false, "print the flows in place of the packets")
	set.StringVar(&plot, "plot", "", "draw the busiest flows' sequence numbers over time in the SVG `FILE`")
	set.Func("qp", "keep the packets to or from these queue pairs' `NUMBERS`", eachItem(appendNumber(&filter.QueuePairs, max24)))
	set.Func("rank", "keep the packets to or from these `RANKS`", eachItem(appendNumber(&filter.Ranks, math.MaxInt32)))
	set.Func("opcode", "keep the packets with these `NAMES`, such as read-response or nak, or numbers", eachItem(filter.AddOpcode))
	set.BoolVar(&dissector, "dissector", false, "print a Wireshark plug-in for what is Verbena's own")
	return cmd
}

func appendNumber[T int | uint32](numbers *[]T, high T) func(string) error {
	return func(text string) error {
		var n T
		err := inRange(&n, 0, 0, high).Set(text)
		*numbers = append(*numbers, n)
		return err
	}
}

func dumpFile(name, plot string, config dump.Config) (err error) {
	file := os.Stdin
	if name == "-" {
		name = "the standard input"
	} else if file, err = os.Open(name); err != nil {
		return err
	}
	defer file.Close()

	// Packets that scroll by show progress well enough.
	scrolls := isTerminal(os.Stdout) && !config.Summary && config.Filter.IsEmpty()
	if info, err := file.Stat(); err == nil && isTerminal(os.Stderr) && !scrolls {
		line := progress.NewLine(os.Stderr)
		defer line.Erase()
		if config.Progress, config.Notes = showRead(line, info.Size()), line.Before(config.Notes); isTerminal(os.Stdout) {
			config.Out = line.Before(config.Out)
		}
	}
	// The picture waits in memory, so that a mistake in the command does not empty the file that it names.
	var picture bytes.Buffer
	if plot != "" {
		config.Plot = &picture
	}
	if err = dump.Run(file, config); err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	if picture.Len() > 0 {
		err = errors.Join(err, savePlot(plot, picture.Bytes()))
	}
	return err
}

// showRead returns the progress of a file whose size is zero if it is not known.
func showRead(line *progress.Line, size int64) func(read int64) {
	if size == 0 {
		return func(read int64) { line.Printf("read %d MB", read/1e6) }
	}
	return func(read int64) { line.Printf("read %d MB of %d (%d%%)", read/1e6, size/1e6, 100*read/size) }
}

// savePlot replaces only a picture, as --plot *.pcap names a capture.
func savePlot(path string, svg []byte) error {
	file, err := outfile.Create(path, "<svg")
	if err != nil {
		return err
	}
	_, err = file.Write(svg)
	return errors.Join(err, file.Close())
}
