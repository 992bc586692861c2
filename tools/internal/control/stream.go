package control

import (
	"bufio"
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
)

// An agent's output starts with a line of the banner and the version. Raise the version when a message changes.
const (
	banner  = "verbena agent, protocol "
	version = "1"
)

// ErrVersion means that the agent is another release of the command.
var ErrVersion = errors.New("its verbena differs from this one")

// Announce marks the place in an agent's output where the protocol starts.
func Announce(w io.Writer) error {
	_, err := io.WriteString(w, "\n"+banner+version+"\n") // what came before may lack its newline
	return err
}

// AwaitAgent reads up to the mark of [Announce]. It copies the lines before it, such as a login shell's greeting, to
// noise.
func AwaitAgent(r *bufio.Reader, noise io.Writer) error {
	for {
		line, err := r.ReadSlice('\n')
		text := bytes.TrimSpace(line)
		if theirs, ok := bytes.CutPrefix(text, []byte(banner)); ok {
			if string(theirs) != version {
				return fmt.Errorf("%w: it speaks protocol %s, not %s", ErrVersion, theirs, version)
			}
			return nil
		}
		if len(text) > 0 {
			_, _ = noise.Write(line)
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

// A Sender writes messages of type M, which is [Order] or [Report]. It is safe for concurrent use.
type Sender[M any] struct{ encoder *gob.Encoder }

// NewSender returns a Sender that writes to w.
func NewSender[M any](w io.Writer) *Sender[M] { return &Sender[M]{encoder: gob.NewEncoder(w)} }

// Send blocks while the other side is behind. It drops the message if the other side is gone, which the reader of the
// opposite direction finds out and deals with.
func (s *Sender[M]) Send(message M) { _ = s.encoder.Encode(&message) }

// Receive hands each message of r to handle, and returns the error that ends them: [io.EOF] at a clean end.
func Receive[M any](r io.Reader, handle func(M)) error {
	decoder := gob.NewDecoder(r)
	for {
		var message M
		if err := decoder.Decode(&message); err != nil {
			return err
		}
		handle(message)
	}
}
