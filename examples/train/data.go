package main

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"
)

const features = 8

// A shard is a rank's share of each batch.
type shard struct {
	first            int
	samples, targets *mat.Dense
}

func newShard(batch, rank, size int) shard {
	first, end := rank*batch/size, (rank+1)*batch/size
	return shard{first, mat.NewDense(end-first, features, nil), mat.NewDense(end-first, 1, nil)}
}

// draw makes the samples of a step. Each has a seed of its own, so that the batch is the same however it is shared.
func (s shard) draw(step int) {
	for i := range s.samples.RawMatrix().Rows {
		random, x := rand.New(rand.NewPCG(uint64(step), uint64(s.first+i))), s.samples.RawRowView(i)
		for j := range x {
			x[j] = random.NormFloat64()
		}
		s.targets.Set(i, 0, math.Sin(x[0]+x[1])+math.Tanh(x[2]-2*x[3])+x[4]/2) // the other features are noise
	}
}
