package mpidev

import "cmp"

// An exchange is a send and a receive with one request.
type exchange struct {
	request *op
	parts   [2]*op // that have not ended
	spare   []byte // a copy of what is sent
}

// Sendrecv starts a send and a receive, and ends when both have, with the status of the receive. If an argument is bad, it
// starts neither. With replace, it first copies what it sends, so that both may have the same memory.
func (c *Context) Sendrecv(out Data, dest, sendTag int, in Data, source, recvTag int, replace bool) Request {
	d := c.d
	defer d.enter().leave()
	if err := cmp.Or(c.check("destination", dest, sendTag), c.check("source", orZero(source), orZero(recvTag))); err != nil {
		return d.ended(err)
	}
	x, request := d.exchanges.get(), d.newOp()
	if replace {
		out = x.copyOf(d, &out)
	}
	x.request, request.state, request.whole = request, running, x
	// The send comes first, since the peer may be waiting for it. Nothing can arrive while this holds the engine.
	x.parts[0] = c.startSend(&out, dest, sendTag, Standard)
	x.parts[1] = c.startRecv(d.opFor(&in), source, recvTag)
	for _, part := range x.parts {
		part.adopt(x)
	}
	return request.request()
}

func (x *exchange) copyOf(d *Device, data *Data) Data {
	switch n := data.Len(); {
	case n <= maxBundle:
		x.spare = d.buffers.get(n)[:n]
	case n <= cap(d.largeCopy):
		x.spare, d.largeCopy = d.largeCopy[:n], nil
	default:
		x.spare = make([]byte, n)
	}
	data.Layout.Pack(x.spare, data.Buf, 0)
	return Data{Buf: x.spare, Type: data.Type}
}

func (x *exchange) free(d *Device) {
	switch n := cap(x.spare); {
	case n <= maxBundle:
		d.buffers.put(x.spare)
	case n <= maxSpareBytes && n > cap(d.largeCopy):
		d.largeCopy = x.spare
	}
	*x = exchange{}
	d.exchanges.put(x)
}

func (x *exchange) partEnded(o *op) {
	request := x.request
	if request.err = cmp.Or(request.err, o.err); o == x.parts[0] {
		x.parts[0] = nil
	} else {
		x.parts[1], request.status = nil, o.status
	}
	if o.free(); x.parts == [2]*op{} {
		x.free(request.d)
		request.finish(nil)
	}
}

func (x *exchange) cancel(why error) {
	send, recv := x.parts[0], x.parts[1]
	for _, part := range [...]*op{send, recv} {
		if part != nil {
			part.cancel(why)
		}
	}
}
