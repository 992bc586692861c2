// Package lines keeps the output of many processes readable on one stream.
package lines

import "bytes"

// Max is the length from which a line is passed on in pieces.
const Max = 64 << 10

// A Writer passes on what is written to it in batches of whole lines.
type Writer struct {
	emit    func(batch []byte)
	partial []byte
}

// NewWriter returns a Writer that calls emit, which must not keep its argument.
func NewWriter(emit func(batch []byte)) *Writer { return &Writer{emit: emit} }

// Write never fails, and holds back fewer than [Max] bytes.
func (w *Writer) Write(p []byte) (int, error) {
	end := bytes.LastIndexByte(p, '\n') + 1
	if end > 0 {
		w.partial = append(w.partial, p[:end]...)
		w.Flush()
	}
	w.partial = append(w.partial, p[end:]...)
	if len(w.partial) >= Max {
		w.Flush()
	}
	return len(p), nil
}

// Flush passes on a line that has no end yet.
func (w *Writer) Flush() {
	if len(w.partial) > 0 {
		w.emit(w.partial)
		w.partial = w.partial[:0]
	}
}
