package capture

import (
	"io"

	"github.com/verbena-mpi/verbena/internal/outfile"
)

// sectionType starts every pcapng file, in either byte order.
const sectionType = "\n\r\r\n"

// CreateFile opens a file for a new capture. It empties an earlier capture, but refuses to destroy anything else, or a
// capture that is still being written. A new file is for its owner alone, as it will hold data and memory keys.
func CreateFile(path string) (io.WriteCloser, error) { return outfile.CreatePrivate(path, sectionType) }
