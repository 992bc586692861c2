package main

import (
	"fmt"
	"math"

	"github.com/verbena-mpi/verbena/mpi"
)

// A wave is half a sine each way. It keeps its shape as it cools, by a known factor a step, so the answer can be checked.
type wave struct{ angle float64 }

func newWave(n int) wave { return wave{math.Pi / float64(n+1)} }

func (w wave) at(x, y int) float64 {
	return math.Sin(w.angle*float64(x)) * math.Sin(w.angle*float64(y))
}

// left returns the part of the heat that remains after some steps.
func (w wave) left(steps int) float64 { return math.Pow(math.Cos(w.angle), float64(steps)) }

func (w wave) fill(s *strip) {
	for x, y := range s.points {
		s.now[y][x] = w.at(x, s.first+y)
	}
}

// check returns the largest error of a temperature on the plate, and fails if rounding does not explain it.
func (w wave) check(s *strip, steps int) (float64, error) {
	worst, left := []float64{0}, w.left(steps)
	for x, y := range s.points {
		worst[0] = max(worst[0], math.Abs(s.now[y][x]-left*w.at(x, s.first+y)))
	}
	if err := mpi.Allreduce(s.comm, worst, worst, mpi.Max); err != nil {
		return 0, err
	}
	// The bound shrinks with the heat that the last step began with, or else any plate that had cooled would pass.
	const underflow = 1e-300
	if rounding := 1e-15*float64(steps+1)*w.left(max(steps-1, 0)) + underflow; !(worst[0] <= rounding) {
		return 0, fmt.Errorf("a temperature is off by %.3g", worst[0])
	}
	return worst[0], nil
}
