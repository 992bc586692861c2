package verbs

import "errors"

// The kinds of error that a device returns, for errors.Is. A broken connection's cause is a [Status].
var (
	ErrClosed    = errors.New("verbs: closed")
	ErrInvalid   = errors.New("verbs: invalid argument")
	ErrQueueFull = errors.New("verbs: the queue is full")
	ErrRejected  = errors.New("verbs: connection rejected")
)
