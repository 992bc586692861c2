package main

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// A layer multiplies by its weights and adds its biases. All but the last then apply tanh.
type layer struct {
	// Each has a row for every input and then one of biases, so that one reduction serves a layer.
	parameters, gradient *mat.Dense
	// With a row for each sample: the outputs, and the loss's derivative by what they were before tanh.
	output, delta mat.Dense
}

// A network is a multilayer perceptron with one output.
type network []*layer

// newNetwork gives every rank the same weights, so none have to be sent.
func newNetwork(width, hidden int) (n network) {
	random := rand.New(rand.NewPCG(1, 1))
	for inputs := features; len(n) <= hidden; inputs = width {
		outputs := width
		if len(n) == hidden {
			outputs = 1
		}
		l := &layer{parameters: mat.NewDense(inputs+1, outputs, nil), gradient: mat.NewDense(inputs+1, outputs, nil)}
		weights, _ := split(l.parameters)
		weights.Apply(func(int, int, float64) float64 { return random.NormFloat64() / math.Sqrt(float64(inputs)) }, weights)
		n = append(n, l)
	}
	return n
}

func split(m *mat.Dense) (weights *mat.Dense, biases []float64) {
	rows, columns := m.Dims()
	return m.Slice(0, rows-1, 0, columns).(*mat.Dense), m.RawRowView(rows - 1)
}

func elements(m *mat.Dense) []float64 { return m.RawMatrix().Data }

// input returns what layer i reads.
func (n network) input(i int, samples *mat.Dense) *mat.Dense {
	if i == 0 {
		return samples
	}
	return &n[i-1].output
}

// forward computes the outputs of layer i.
func (n network) forward(i int, samples *mat.Dense) {
	l := n[i]
	weights, biases := split(l.parameters)
	l.output.Mul(n.input(i, samples), weights)
	l.output.Apply(func(_, column int, v float64) float64 {
		if i == len(n)-1 {
			return v + biases[column]
		}
		return math.Tanh(v + biases[column])
	}, &l.output)
}

// loss returns these samples' part of a batch's mean squared error, and starts the backward pass.
func (n network) loss(targets *mat.Dense, batch int) float64 {
	last := n[len(n)-1]
	last.delta.Sub(&last.output, targets)
	loss := floats.Dot(elements(&last.delta), elements(&last.delta)) / float64(batch)
	last.delta.Scale(2/float64(batch), &last.delta)
	return loss
}

// backward computes the gradient of layer i, once that of the next layer has been.
func (n network) backward(i int, samples *mat.Dense) {
	l := n[i]
	if i < len(n)-1 {
		weights, _ := split(n[i+1].parameters)
		l.delta.Mul(&n[i+1].delta, weights.T())
		delta := elements(&l.delta)
		for j, y := range elements(&l.output) {
			delta[j] *= 1 - y*y
		}
	}
	weights, biases := split(l.gradient)
	weights.Mul(n.input(i, samples).T(), &l.delta)
	clear(biases)
	for sample := range l.delta.RawMatrix().Rows {
		floats.Add(biases, l.delta.RawRowView(sample))
	}
}

// parameters returns a copy of them all.
func (n network) parameters() (all []float64) {
	for _, l := range n {
		all = append(all, elements(l.parameters)...)
	}
	return all
}
