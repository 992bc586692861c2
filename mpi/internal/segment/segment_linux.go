//go:build linux && !verbena_portable

package segment

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// The file is a memfd, which no limit on /dev/shm affects. Its name is the creator's descriptor in /proc, and a random
// label, which shows that the path means the same to the process that opens it.

func create(n int64) (name string, file *os.File, hide func(), err error) {
	label := "verbena-" + rand.Text()
	fd, err := unix.MemfdCreate(label, unix.MFD_CLOEXEC)
	if err != nil {
		return "", nil, nil, err
	}
	file = os.NewFile(uintptr(fd), label)
	hide = func() { _ = file.Close() }
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = allocate(fd, n)
	}
	if err != nil {
		hide()
		return "", nil, nil, err
	}
	return fmt.Sprintf("/proc/%d/fd/%d %s", os.Getpid(), fd, label), file, hide, nil
}

// allocate goes in steps, since a signal undoes the whole of a call, and the runtime sends many.
func allocate(fd int, n int64) error {
	const step = 4 << 20
	var stat unix.Stat_t
	err := unix.Fstat(fd, &stat)
	for at := stat.Size; at < n && err == nil; at += step {
		err = unix.Fallocate(fd, 0, at, min(step, n-at))
	}
	return err
}

func open(name string) (*os.File, error) {
	path, label, _ := strings.Cut(name, " ")
	if target, err := os.Readlink(path); err != nil {
		return nil, err
	} else if !strings.HasPrefix(target, "/memfd:"+label) {
		return nil, errors.New("it belongs to a process on another host, or in another container")
	}
	return os.OpenFile(path, os.O_RDWR, 0)
}
