package main

import (
	"fmt"
	"math"
	"math/cmplx"
	"math/rand/v2"

	"gonum.org/v1/gonum/cmplxs"
	"gonum.org/v1/gonum/dsp/fourier"

	"github.com/verbena-mpi/verbena/examples/internal/meter"
	"github.com/verbena-mpi/verbena/mpi"
)

const (
	// tolerance bounds the norm of a field's error, relative to that of its transform.
	tolerance = 1e-11
	// maxSerial is the most points that a rank transforms alone for the check, which takes about a second.
	maxSerial = 1 << 24
)

// noise is a point on the unit circle that any rank can compute from the same two numbers.
func noise(stream, i int) complex128 {
	bits := rand.NewPCG(uint64(stream), uint64(i)).Uint64()
	x, y := float64(int32(bits))+0.5, float64(int32(bits>>32))+0.5
	scale := 1 / (x*x + y*y) // the square of x+iy over that of its modulus: a sine would cost more than the transform
	return complex((x*x-y*y)*scale, 2*x*y*scale)
}

// sample returns a box of a field's input.
func (s size) sample(field int, b box) []complex128 {
	data := make([]complex128, 0, b.points())
	for x := b.x.lo; x < b.x.hi; x++ {
		for y := b.y.lo; y < b.y.hi; y++ {
			for z := b.z.lo; z < b.z.hi; z++ {
				data = append(data, noise(field, (x*s.y+y)*s.z+z))
			}
		}
	}
	return data
}

func (p *plan) newField(i int) field {
	return field{p.size.sample(i, p.in), resident(p.out.points())}
}

// check returns the largest relative error that it finds, and fails if that is above the tolerance. It probes every field,
// and compares the first with a serial transform unless that would take long.
func (p *plan) check(world *mpi.Comm, fields []field, m *meter.Meter) (worst float64, err error) {
	norm := float64(p.size.points()) // of any field's transform, by Parseval's theorem
	probe := newProbe(p.size)
	for i, f := range fields {
		m.Progress("checking field %d of %d", i+1, len(fields))
		sums := []complex128{probe.weights.sum(f.out, p.out) - probe.transformed.sum(f.in, p.in), 0}
		if i == 0 && p.size.points() <= maxSerial {
			distance := cmplxs.Distance(f.out, p.size.serial(i, p.out), 2)
			sums[1] = complex(distance*distance, 0)
		}
		if err := mpi.Allreduce(world, sums, sums, mpi.Sum); err != nil {
			return 0, err
		}
		probed, compared := cmplx.Abs(sums[0])/norm, math.Sqrt(real(sums[1]))/norm
		switch {
		case !(compared <= tolerance):
			return 0, fmt.Errorf("field %d differs from its serial transform by %.3g", i+1, compared)
		case !(probed <= tolerance):
			return 0, fmt.Errorf("field %d is wrong: a probe of its transform is off by %.3g", i+1, probed)
		}
		worst = max(worst, probed, compared)
	}
	return worst, nil
}

// serial transforms a whole field with no help, and returns a box of the result. It makes the input a plane at a time, and
// drops what lies outside the box as soon as it can, so it needs little more memory than that.
func (s size) serial(field int, b box) []complex128 {
	alongX, alongY, alongZ := fourier.NewCmplxFFT(s.x), fourier.NewCmplxFFT(s.y), fourier.NewCmplxFFT(s.z)
	var planes []complex128
	for x := range s.x {
		plane := s.sample(field, box{span{x, x + 1}, span{0, s.y}, span{0, s.z}})
		planes = append(planes, transformAndCrop(alongY, transformAndCrop(alongZ, plane, 1, b.z), b.z.len(), b.y)...)
	}
	return transformAndCrop(alongX, planes, b.y.len()*b.z.len(), b.x)
}

// transformAndCrop takes data as [][fft.Len()][inner], and returns a part of its transform along the middle axis.
func transformAndCrop(fft *fourier.CmplxFFT, data []complex128, inner int, keep span) []complex128 {
	line := make([]complex128, fft.Len())
	result := make([]complex128, len(data)/len(line)*keep.len())
	for i := range len(data) / len(line) {
		for k := range line {
			line[k] = data[(i/inner*len(line)+k)*inner+i%inner]
		}
		for k, value := range fft.Coefficients(line, line)[keep.lo:keep.hi] {
			result[(i/inner*keep.len()+k)*inner+i%inner] = value
		}
	}
	return result
}

// A probe checks a transform of any size, in one pass over the data where it lies. The matrix F of the transform is
// symmetric, so w·(Fa) = (Fw)·a for any weights w. Random ones of modulus 1 make every wrong or misplaced point count in
// full. They are a product of one factor for each axis, so Fw takes only three serial transforms of a line.
type probe struct{ weights, transformed factors }

type factors [3][]complex128

func newProbe(s size) (p probe) {
	for axis, n := range []int{s.x, s.y, s.z} {
		for i := range n {
			p.weights[axis] = append(p.weights[axis], noise(-1-axis, i))
		}
		p.transformed[axis] = fourier.NewCmplxFFT(n).Coefficients(nil, p.weights[axis])
	}
	return p
}

// sum adds up a box of an array, each point times its weight.
func (f factors) sum(data []complex128, b box) (sum complex128) {
	for _, wx := range f[0][b.x.lo:b.x.hi] {
		for _, wy := range f[1][b.y.lo:b.y.hi] {
			var line complex128
			for k, wz := range f[2][b.z.lo:b.z.hi] {
				line += wz * data[k]
			}
			sum, data = sum+wx*wy*line, data[b.z.len():]
		}
	}
	return sum
}
