package sim

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"
)

// patience is the real time that a goroutine gets to unwind. Its deferred calls may want a mutex that another goroutine
// died holding, and that must not hide the failure.
const patience = 3 * time.Second

// unwind ends the live goroutines of a failed network, and adds to the failure where they were waiting.
func (n *Network) unwind() {
	var stacks []string
	hosts := map[string][]string{} // by stack
	for _, g := range slices.Clone(n.live) {
		n.current = g
		if !g.end() {
			n.failure = fmt.Errorf("%w\n\na goroutine on %v is stuck in a deferred call", n.failure, g.host.addr)
			break
		}
		if g.stack == "" {
			continue // it never started
		}
		if hosts[g.stack] == nil {
			stacks = append(stacks, g.stack)
		}
		hosts[g.stack] = append(hosts[g.stack], g.host.addr.String())
	}
	n.live = nil
	for _, stack := range stacks {
		n.failure = fmt.Errorf("%w\n\nwaiting on %s:%s", n.failure, strings.Join(hosts[stack], ", "), stack)
	}
}

// end makes every wait of g call exit, and reports whether g then finished.
func (g *goroutine) end() bool {
	done := make(chan struct{})
	go func() { // stop passes the Goexit on to its caller
		defer close(done)
		g.stop()
	}()
	select {
	case <-done:
		return true
	case <-time.After(patience):
		return false
	}
}

// exit ends the calling goroutine. Unlike a panic, Goexit cannot be recovered; and a deferred call that waits again
// only comes back here, which moves on to the next deferred call.
func (g *goroutine) exit() {
	if g.stack == "" {
		g.stack = callers()
	}
	runtime.Goexit()
}

// callers lists the calls between the start of a simulated goroutine and its wait.
func callers() string {
	const skip = 4 // runtime.Callers, callers, exit and wait
	var pcs [64]uintptr
	var text strings.Builder
	frames := runtime.CallersFrames(pcs[:runtime.Callers(skip, pcs[:])])
	for {
		frame, more := frames.Next()
		if !more || strings.Contains(frame.Function, "(*Network).spawn") {
			return text.String()
		}
		fmt.Fprintf(&text, "\n\t%s\n\t\t%s:%d", frame.Function, frame.File, frame.Line)
	}
}
