package rpc

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"reflect"
	"time"
	"unsafe"

	"github.com/verbena-mpi/verbena/mpidev"
)

// A request is the hash of the method's types, the nanoseconds that the caller will wait or zero, and the arguments.
const headerLen = 16

// A reply is a status, and then the value or a text.
const (
	statusOK = iota
	statusNoMethod
	statusMismatch
	statusEncoding
)

// A Method is a name, and the types of its arguments and reply. Client and server each make the same one.
type Method[Args, Reply any] struct {
	name, types   string
	id, signature uint64
	args, reply   codec
}

// NewMethod describes a method. Types agree if they have the same structure and field names, whatever they are called.
func NewMethod[Args, Reply any](name string) *Method[Args, Reply] {
	args, reply := newCodec(reflect.TypeFor[Args](), nil), newCodec(reflect.TypeFor[Reply](), nil)
	types := fmt.Sprintf("func(%s) %s", args.shape, reply.shape)
	if binary.NativeEndian.Uint16([]byte{0, 1}) == 1 {
		types += ", big-endian"
	}
	return &Method[Args, Reply]{name, types, hash(name), hash(types), args, reply}
}

func hash(s string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(s))
	return h.Sum64()
}

// Handle makes f serve the method, in place of any other handler of its name. Calls run concurrently, and f may keep its
// arguments. Its context ends at the caller's deadline, when the caller gives up or goes, when the server closes, and when f
// has returned.
func (m *Method[Args, Reply]) Handle(s *Server, f func(context.Context, Args) (Reply, error)) {
	s.handlers.Store(m.id, mpidev.Handler(func(i *mpidev.Invocation) ([]byte, error) {
		if len(i.Args) < headerLen || binary.BigEndian.Uint64(i.Args) != m.signature {
			return append([]byte{statusMismatch}, m.types...), nil
		}
		var call struct { // one allocation
			message
			args  Args
			reply Reply
		}
		call.message = message{data: i.Args[headerLen:], ctx: i.Context, device: s.device, peer: i.Peer}
		if timeout := time.Duration(binary.BigEndian.Uint64(i.Args[8:])); timeout != 0 {
			var cancel context.CancelFunc
			call.ctx, cancel = context.WithTimeout(i.Context, timeout)
			defer cancel()
		}
		err := call.decode(&m.args, unsafe.Pointer(&call.args))
		if err == nil {
			if call.reply, err = f(call.ctx, call.args); err != nil {
				return nil, err
			}
			call.message = message{data: append(i.Args[:0], statusOK)}
			err = call.encode(&m.reply, unsafe.Pointer(&call.reply))
		}
		if err != nil {
			return fmt.Appendf([]byte{statusEncoding}, "at the server: %v", err), nil
		}
		return call.data, nil
	}))
}

// Call runs the method at the client's server, at most once. If ctx ends first, so does the handler's context. When Call
// returns, nothing touches the memory of any [Bulk] in the arguments.
func (m *Method[Args, Reply]) Call(ctx context.Context, c *Client, args Args) (Reply, error) {
	call := struct {
		args  Args
		reply Reply
	}{args: args}
	msg := c.newMessage(ctx)
	defer msg.free()
	if err := m.call(msg, c, unsafe.Pointer(&call.args), unsafe.Pointer(&call.reply)); err != nil {
		return *new(Reply), fmt.Errorf("rpc: %s: %w", m.name, err)
	}
	return call.reply, nil
}

func (m *Method[Args, Reply]) call(msg *message, c *Client, args, reply unsafe.Pointer) (err error) {
	if msg.peer, err = c.connect(); err != nil {
		return err
	}
	var timeout time.Duration
	deadline, limited := msg.ctx.Deadline()
	if limited {
		timeout = max(time.Until(deadline), 1)
	}
	msg.data = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(msg.data, m.signature), uint64(timeout))
	defer func() {
		if failed := msg.revoke(c.grace); err == nil && failed != nil {
			err = fmt.Errorf("%w: %w", ErrBulk, failed)
		}
	}()
	if err := msg.encode(&m.args, args); err != nil {
		return c.explain(msg.ctx, err, ErrEncoding)
	}
	// The request has been copied before the reply can come, so the two share a buffer.
	data, err := c.device.Call(msg.ctx, msg.peer, callService, m.id, msg.data, msg.data[:0])
	switch msg.buffer = data; {
	case err != nil && limited && !time.Now().Before(deadline):
		<-msg.ctx.Done() // the handler's timer may have beaten ours
		return context.Cause(msg.ctx)
	case err != nil:
		return c.explain(msg.ctx, err, ErrUnavailable)
	case len(data) == 0 || data[0] > statusEncoding:
		return fmt.Errorf("%w: %w", ErrEncoding, errMalformed)
	case data[0] == statusNoMethod:
		return ErrNoMethod
	case data[0] == statusMismatch:
		return fmt.Errorf("%w: the client has %s, and the server %s", ErrMismatch, m.types, data[1:])
	case data[0] == statusEncoding:
		return fmt.Errorf("%w: %s", ErrEncoding, data[1:])
	}
	msg.data = data[1:]
	if err := msg.decode(&m.reply, reply); err != nil {
		return fmt.Errorf("%w: %w", ErrEncoding, err)
	}
	return nil
}
