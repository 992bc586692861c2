package coll

import (
	"iter"

	"github.com/verbena-mpi/verbena/offload"
)

// maxSegments bounds the length of a list: beyond it, segments grow instead.
const maxSegments = 256

// A tuning holds the sizes by which algorithms cut up their data.
type tuning struct {
	hopBytes    int // a segment that crosses many ranks in turn, so that its time is paid again at each
	bulkBytes   int // a message that is long enough to repay a rendezvous
	windowBytes int // how much of a vector has scratch at one time
}

// A segment is a range of bytes in a vector or block that holds whole elements.
type segment struct{ offset, len int }

func (g segment) of(ref offload.Ref) offload.Ref { return ref.Part(g.offset, g.len) }

// segmentCount is how many segments of up to size bytes the data makes: at least one, and no more than limit.
func (c *Call) segmentCount(size, limit int) int {
	perSegment := max(size/c.ElemSize, 1)
	return max(min((c.Count-1)/perSegment+1, limit), 1)
}

// segment returns the ith of n nearly equal segments.
func (c *Call) segment(i, n int) segment {
	count, longer := c.Count/n, c.Count%n
	offset := i*count + min(i, longer)
	if i < longer {
		count++
	}
	return segment{offset * c.ElemSize, count * c.ElemSize}
}

// pipeline yields the input and output of each segment of a vector, as steps that take turns with the scratch.
func (s *schedule) pipeline(segmentBytes int) iter.Seq2[offload.Ref, offload.Ref] {
	return func(yield func(in, out offload.Ref) bool) {
		n := s.segmentCount(segmentBytes, maxSegments)
		depth := pipelineDepth(s.windowBytes, s.segment(0, n).len)
		for i := range n {
			s.beginStep(i, depth)
			if g := s.segment(i, n); !yield(g.of(s.input(0)), g.of(s.output(0, 1))) {
				return
			}
		}
	}
}

// pipelineDepth is how many steps fit in a window: at least two, or none would overlap.
func pipelineDepth(windowBytes, stepBytes int) int { return max(windowBytes/max(stepBytes, 1), 2) }
