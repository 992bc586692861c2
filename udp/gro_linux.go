//go:build linux && !verbena_portable

package udp

import "golang.org/x/sys/unix"

const (
	// bulkDatagram is the size from which a datagram is likely to be one of a run.
	bulkDatagram = 1024
	// groPatience is how many reads without bulk data turn offload off.
	groPatience = 256
)

// A groSwitch keeps receive offload on only while bulk data flows. Merged runs need recvmsg, to learn their segment size,
// and that costs more than recvfrom on every poll.
type groSwitch struct {
	supported bool
	on        bool
	quiet     int // reads since the last one of bulk data
}

// init tries the option, which also gets its first and slow use out of the way.
func (g *groSwitch) init(fd int) {
	g.supported = true
	g.set(fd, true)
	g.supported, g.quiet = g.on, groPatience
}

// read notes a successful read.
func (g *groSwitch) read(fd int, bulk bool) {
	if !bulk {
		g.quiet = min(g.quiet+1, groPatience)
		return
	}
	g.quiet = 0
	g.set(fd, true)
}

// idle notes that the socket was empty, which is the time to turn offload off.
func (g *groSwitch) idle(fd int) {
	if !g.on || g.quiet < groPatience {
		return
	}
	g.set(fd, false)
	// A run that came just now would lose its boundaries. One that another processor is queueing at this instant can
	// still slip past; it is then read as one datagram, which fails its checksum like any other damage.
	if _, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd), 0, 0, unix.MSG_PEEK, 0, 0); errno != unix.EAGAIN {
		g.read(fd, true)
	}
}

func (g *groSwitch) set(fd int, on bool) {
	if !g.supported || g.on == on {
		return
	}
	value := 0
	if on {
		value = 1
	}
	if unix.SetsockoptInt(fd, unix.SOL_UDP, unix.UDP_GRO, value) == nil {
		g.on = on
	}
}
