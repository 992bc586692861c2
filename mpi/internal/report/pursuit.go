package report

import (
	"runtime"
	"slices"
	"strings"
)

// A Pursuit is what a goroutine is doing. The greater, the likelier it is to go on by itself.
type Pursuit int

// The pursuits.
const (
	Waiting   Pursuit = iota // for the library, or for other goroutines to end
	Listening                // on a channel or a lock, behind which there may be a timer
	Working                  // computing, asleep or in a system call
)

// ProgramMayAct reports whether any goroutine of the process that the library did not start is more than [Waiting].
func ProgramMayAct() bool {
	records := make([]runtime.StackRecord, 2*runtime.NumGoroutine())
	n, complete := runtime.GoroutineProfile(records)
	return !complete || slices.ContainsFunc(records[:n], func(r runtime.StackRecord) bool {
		cut := len(r.Stack()) == len(r.Stack0)
		return (cut || isPrograms(r.Stack())) && PursuitOf(r.Stack()) != Waiting
	})
}

// servingTrees start goroutines only to serve the program's calls.
var servingTrees = []string{"mpi", "mpidev", "softnic", "iwarp", "udp", "internal"}

// isPrograms goes by the function that a goroutine was started with.
func isPrograms(pcs []uintptr) (is bool) {
	for frames, more := runtime.CallersFrames(pcs), len(pcs) > 0; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if name := frame.Function; !strings.HasPrefix(name, "runtime.") && !strings.HasPrefix(name, "sync.") {
			inner, ours := strings.CutPrefix(name, library)
			tree := inner[:max(0, strings.IndexAny(inner, "./"))]
			is = name != "os/signal.loop" && (!ours || !slices.Contains(servingTrees, tree))
		}
	}
	return is
}

// PursuitOf judges a goroutine by its stack.
func PursuitOf(pcs []uintptr) Pursuit {
	p, inNIC := Working, false
	for frames, more := runtime.CallersFrames(pcs), len(pcs) > 0; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		switch name := frame.Function; {
		case inNIC && (strings.HasPrefix(name, library+"mpidev.") || strings.HasPrefix(name, library+"mpi.")),
			name == library+"softnic.(*engine).runBackground", strings.HasPrefix(name, library+"udp/tcp.(*poller)"),
			name == "sync.(*WaitGroup).Wait":
			return Waiting
		case strings.HasPrefix(name, library+"softnic."):
			inNIC = true
		case name == "runtime.chanrecv", name == "runtime.chansend", name == "runtime.selectgo", name == "runtime.block",
			name == "runtime.semacquire1", name == "sync.(*Cond).Wait":
			p = Listening
		}
	}
	if inNIC {
		return Working // on a device of the program's own, whose progress the job's devices do not show
	}
	return p
}
