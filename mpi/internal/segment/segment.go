// Package segment is memory that the processes of one host map together. All of it is allocated when it is made, so no
// access faults, and nothing is left of it when they have ended.
package segment

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/verbena-mpi/verbena/internal/sysmem"
)

// A Name is all that another process needs to map a segment. It has no pointers, so it can be sent as it is.
type Name [256]byte

func (n *Name) String() string { return string(bytes.TrimRight(n[:], "\x00")) }

// Fits returns an error if the process cannot have n more bytes of any kind. It is the only warning: Go ends a program whose
// allocation fails, and Linux fills memory with a file that is too large, and then kills something.
func Fits(n int) error {
	const trifle = 1 << 20
	if n <= trifle {
		return nil
	}
	if room := sysmem.Available().WithSwap; int64(n) > room {
		return fmt.Errorf("cannot allocate %d bytes, since %d are available: %w", n, room, unix.ENOMEM)
	}
	trial, err := unix.Mmap(-1, 0, n, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return fmt.Errorf("cannot allocate %d bytes: %w", n, err)
	}
	Unmap(trial)
	return nil
}

// Create returns a new segment of n bytes. Others can open it until hide is called.
func Create(n int) (memory []byte, name Name, hide func(), err error) {
	if err := Fits(n); err != nil {
		return nil, name, nil, err
	}
	text, file, hide, err := create(int64(n))
	if err != nil {
		return nil, name, nil, fmt.Errorf("cannot allocate %d bytes of shared memory: %w", n, err)
	}
	if copy(name[:], text) < len(text) {
		err = fmt.Errorf("the name %q is too long", text)
	} else {
		memory, err = mapFile(file, n)
	}
	if err != nil {
		hide()
		return nil, Name{}, nil, err
	}
	return memory, name, hide, nil
}

// Open maps the segment of another process.
func Open(name Name, n int) ([]byte, error) {
	file, err := open(name.String())
	if err != nil {
		return nil, fmt.Errorf("cannot open the shared memory: %w", err)
	}
	defer file.Close()
	return mapFile(file, n)
}

func mapFile(file *os.File, n int) ([]byte, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() != int64(n) {
		return nil, errors.New("the shared memory has another length")
	}
	memory, err := unix.Mmap(int(file.Fd()), 0, n, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return memory, os.NewSyscallError("mmap", err)
}

// Unmap ends this process's use of a segment, which may be nil.
func Unmap(memory []byte) {
	_ = unix.Munmap(memory) // it fails only for what is not mapped
}
