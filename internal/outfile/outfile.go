// Package outfile opens the files that users name for results.
package outfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
)

// Create empties an earlier file only if that has one of the starts that its kind may have. A command line that forgets the
// file's name gives the program's in its place. It refuses a file that another Create has open, by whatever name and in
// whatever process.
func Create(path string, starts ...string) (io.WriteCloser, error) {
	return create(path, starts, 0o666)
}

// CreatePrivate is Create, but only its owner can read a file that it makes.
func CreatePrivate(path string, starts ...string) (io.WriteCloser, error) {
	return create(path, starts, 0o600)
}

func create(path string, starts []string, mode os.FileMode) (io.WriteCloser, error) {
	// Only for writing, or a pipe would never tell that its reader has gone.
	opened, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, mode)
	if err != nil {
		return nil, err
	}
	f := file{opened}
	if err := f.claim(starts); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// A file is locked while it is open, unless its file system has no locks.
type file struct{ *os.File }

func (f file) claim(starts []string) error {
	info, err := f.Stat()
	if err != nil || info.Mode()&os.ModeDevice != 0 { // any number may write to /dev/null
		return err
	}
	if errors.Is(f.flock(syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		return fmt.Errorf("%s is named twice, or another job is writing it; choose another name", f.Name())
	}
	if !info.Mode().IsRegular() || info.Size() == 0 {
		return nil
	}
	if err := checkStart(f.Name(), starts); err != nil {
		return err
	}
	return f.Truncate(0)
}

func (f file) Close() error {
	_ = f.flock(syscall.LOCK_UN) // a child that is yet to exec would keep the lock
	return f.File.Close()
}

// flock does without Fd, after which Close could not end a write to a full pipe.
func (f file) flock(how int) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Control(func(fd uintptr) { err = syscall.Flock(int(fd), how) })
	return errors.Join(closed, err)
}

func checkStart(path string, starts []string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	in := bufio.NewReader(file)
	for _, want := range starts {
		start, err := in.Peek(len(want))
		if string(start) == want {
			return nil
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	return fmt.Errorf("%s exists and is another kind of file; remove it, or choose another name", path)
}
