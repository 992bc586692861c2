package verbs

import "net/netip"

// MaxPrivateData is the most bytes that either side can pass to the other while connecting.
const MaxPrivateData = 28

// ConnParams is what a dialler asks for.
type ConnParams struct {
	Service     uint16
	PrivateData []byte
}

// A ConnRequest is a dialler's wish to connect. The device has already checked its proof of the key.
type ConnRequest struct {
	From netip.AddrPort
	// PrivateData is valid until the [AcceptFunc] returns.
	PrivateData []byte
}

// An AcceptFunc answers a request, inside the engine: with a queue pair to connect and private data for the dialler, or
// with an error, whose text the dialler gets.
//
// The queue pair may itself be dialling the requester. The two devices then agree on one connection between their two
// queue pairs, so that peers may dial each other at once.
type AcceptFunc func(Engine, ConnRequest) (qp QP, privateData []byte, err error)

// An EventKind is a change to a connection.
type EventKind uint8

// A queue pair has at most one Established event, and then at most one of the others.
const (
	// Established means that the connection carries traffic.
	Established EventKind = iota
	// Disconnected means that one side ended the connection on purpose.
	Disconnected
	// Failed means that the connection broke, or was never made.
	Failed
)

// An Event reports a change to a connection. It follows the completions that the change caused.
type Event struct {
	Kind EventKind
	// PrivateData is the peer's, if Established.
	PrivateData []byte
	// Err is the cause, if Failed.
	Err error
}
