//go:build !linux || verbena_portable

package segment

import (
	"os"

	"golang.org/x/sys/unix"
)

// The file is a temporary one, which has a name only until every process has mapped it.

func create(n int64) (name string, file *os.File, hide func(), err error) {
	if file, err = os.CreateTemp("", "verbena-"); err != nil {
		return "", nil, nil, err
	}
	hide = func() { _, _ = file.Close(), os.Remove(file.Name()) }
	var disk unix.Statfs_t
	if unix.Fstatfs(int(file.Fd()), &disk) == nil && float64(n) > float64(disk.Bavail)*float64(disk.Bsize) {
		hide()
		return "", nil, nil, unix.ENOSPC // without filling the disk to find out
	}
	zeros := make([]byte, min(n, 1<<20))
	for ; n > 0; n -= int64(len(zeros)) {
		if _, err = file.Write(zeros[:min(n, int64(len(zeros)))]); err != nil {
			hide()
			return "", nil, nil, err
		}
	}
	return file.Name(), file, hide, nil
}

func open(name string) (*os.File, error) { return os.OpenFile(name, os.O_RDWR, 0) }
