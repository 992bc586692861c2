// Package recovery makes a stream of numbered packets reliable over a network that loses, repeats and reorders them.
// It knows sequence numbers but no headers, does no I/O and reads no clock, so any transport can use it.
//
// A [Sender] decides what to send again, and when. It declares a packet lost once a packet sent after it has arrived
// (the rule of RFC 8985), and probes when the tail goes unanswered. A [Controller] sets its congestion window, and a
// [RateController] its pace. A [Receiver] keeps packets that come after a gap, and decides when to acknowledge. The
// receivers on one socket share a [Budget], which sets their receive windows. A [Pacer] slows traffic that is not
// acknowledged.
package recovery

// A Seq numbers a packet. It never wraps; a transport puts its low bits on the wire.
type Seq int64

// MaxWindow is the most packets between the oldest unacknowledged one and the newest.
const MaxWindow = 1024
