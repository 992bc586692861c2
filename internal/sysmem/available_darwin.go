package sysmem

import "golang.org/x/sys/unix"

// Available counts all of the machine's memory. The system adds swap as it is needed.
func Available() Room {
	room := unknown
	if size, err := unix.SysctlUint64("hw.memsize"); err == nil {
		room.Resident = int64(size)
	}
	return room
}
