package coll

import (
	"fmt"

	"github.com/verbena-mpi/verbena/offload"
)

// Build returns the task list for c.
func Build(c Call) (*offload.List, error) {
	if err := c.check(); err != nil {
		return nil, fmt.Errorf("%w to %v: %w", ErrBadCall, c.Kind, err)
	}
	return build(c, choose(&c), defaultTuning)
}

// An algorithm adds one rank's part in a collective to a schedule.
type algorithm func(s *schedule)

func build(c Call, a algorithm, t tuning) (*offload.List, error) {
	s := &schedule{Call: c, tuning: t, sent: make(tags), received: make(tags)}
	a(s)
	return s.builder.Build()
}

// The rule and the tuning assume that a message costs 4 µs of CPU at each end and 8 µs of latency, that a link carries
// 2.5 GB/s, and that a message longer than eagerBytes takes a round trip more.
const (
	eagerBytes = 64 << 10

	// From bruckRanks on, the messages that Bruck's alltoall saves outweigh forwarding blocks of up to bruckBytes.
	bruckRanks = 8
	bruckBytes = 1 << 10
)

var defaultTuning = tuning{hopBytes: eagerBytes, bulkBytes: 256 << 10, windowBytes: 2 << 20}

// choose is the selection rule. It reads only what all ranks agree on.
func choose(c *Call) algorithm {
	large := c.bytes() > eagerBytes
	switch c.Kind {
	case Bcast:
		if chainPays(c) {
			return chainBcast
		}
		return binomialBcast
	case Reduce:
		if chainPays(c) {
			return chainReduce
		}
		return binomialReduce
	case Allreduce:
		if large {
			return rabenseifnerAllreduce
		}
		return doublingAllreduce
	case Allgather:
		if large {
			return ringAllgather
		}
		if isPowerOfTwo(c.Size) {
			return doublingAllgather
		}
		return bruckAllgather
	case Alltoall:
		if c.Size >= bruckRanks && c.bytes() <= bruckBytes {
			return bruckAlltoall
		}
		return pairwiseAlltoall
	default:
		return disseminationBarrier
	}
}

// chainPays compares a chain with a binomial tree by how many segments each sends in sequence. The chain's count half
// as much again, since each of them is a message.
func chainPays(c *Call) bool {
	segments := c.segmentCount(defaultTuning.hopBytes, maxSegments)
	return segments > 1 && 3*(c.Size-2+segments) < 2*ceilLog2(c.Size)*segments
}
