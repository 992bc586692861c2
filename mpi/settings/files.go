package settings

import (
	"fmt"
	"os"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/coll/slurm"
	"github.com/verbena-mpi/verbena/internal/textfile"
)

// The MiB that a file may have. Every rank is sent the whole table, but only its own job's part of the topology.
const (
	maxTuning   = 1
	maxTopology = 16
)

// ReadFiles returns the tuning table and the switches. Each is nil if no file is named.
func (s Settings) ReadFiles() (coll.Table, *slurm.Topology, error) {
	table, err := read(s.TuningFile, maxTuning, coll.ParseTable)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot use the tuning table: %w", err)
	}
	switches, err := read(s.TopologyFile, maxTopology, slurm.Parse)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot use the topology: %w", err)
	}
	return table, switches, nil
}

func read[T any](path string, mebibytes int64, parse func(name string, text []byte) (T, error)) (none T, err error) {
	if path == "" {
		return none, nil
	}
	// A pipe would be empty by the time that rank 0 reads it, after the launcher.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return none, fmt.Errorf("%s is not a regular file", path)
	}
	text, err := textfile.Read(path, mebibytes)
	if err != nil {
		return none, err
	}
	return parse(path, text)
}
