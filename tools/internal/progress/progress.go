// Package progress shows on a terminal how far a long command is.
package progress

import (
	"fmt"
	"io"
	"time"
)

const (
	delay    = time.Second // so that a short command shows none
	interval = 200 * time.Millisecond
	erase    = "\r\x1b[K"
)

// A Line is rewritten in place.
type Line struct {
	terminal io.Writer
	due      time.Time
	visible  bool
}

// NewLine returns that of a command which starts now.
func NewLine(terminal io.Writer) *Line { return &Line{terminal: terminal, due: time.Now().Add(delay)} }

// Printf replaces the text, unless it is too soon for that.
func (l *Line) Printf(format string, args ...any) {
	if now := time.Now(); !now.Before(l.due) {
		l.due, l.visible = now.Add(interval), true
		fmt.Fprintf(l.terminal, erase+format, args...)
	}
}

// Erase removes the line.
func (l *Line) Erase() {
	if l.visible {
		l.visible = false
		fmt.Fprint(l.terminal, erase)
	}
}

// Before returns a writer that erases the line before it writes to w, which may be the same terminal.
func (l *Line) Before(w io.Writer) io.Writer { return erasingWriter{l, w} }

type erasingWriter struct {
	line *Line
	w    io.Writer
}

func (e erasingWriter) Write(p []byte) (int, error) {
	e.line.Erase()
	return e.w.Write(p)
}
