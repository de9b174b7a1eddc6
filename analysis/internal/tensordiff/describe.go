package tensordiff

import (
	"context"
	"math"
	"slices"

	"gpudiag/analysis/internal/tensor"
)

// Description is one tensor's statistics. Min, Max, Mean and Std are over the finite values.
type Description struct {
	Finite, NaNs, Infs, Zeros int64
	Min, Max, Mean, Std       float64
	// Head is the first elements as text.
	Head []string
}

// Describe reads each tensor once. Every error has a code.
func Describe(ctx context.Context, tensors []*tensor.Tensor, headElements int) ([]Description, error) {
	descriptions := make([]Description, len(tensors))
	return descriptions, eachJob(ctx, len(tensors), func(w *worker, job int) error {
		t, d := tensors[job], &descriptions[job]
		d.Min, d.Max = math.Inf(1), math.Inf(-1)
		var deviations float64
		err := t.EachBlock(w.Work, 0, t.Shape.Count(), tensor.BlockElements, func(at int64, raw []byte) error {
			if width := t.DType.Width(); at == 0 {
				for element := range slices.Chunk(raw[:min(len(raw), headElements*width)], width) {
					d.Head = append(d.Head, t.DType.Text(element))
				}
			}
			deviations += d.add(tensor.Decode(t.DType, raw, &w.wide[0]))
			return nil
		})
		d.Std = math.Sqrt(deviations / float64(d.Finite))
		return err
	})
}

// add takes in a block, and returns what it adds to the squared deviations. Working around means keeps a large offset from drowning them.
func (d *Description) add(values []float64) (deviations float64) {
	finite, sum := values[:0], 0.0
	for _, value := range values {
		switch {
		case isFinite(value):
			finite = append(finite, value)
			sum += value - finite[0]
			d.Zeros += oneIf(value == 0)
			if value < d.Min {
				d.Min = value
			}
			if value > d.Max {
				d.Max = value
			}
		case math.IsNaN(value):
			d.NaNs++
		default:
			d.Infs++
		}
	}
	if len(finite) == 0 {
		return 0
	}
	before, added := float64(d.Finite), float64(len(finite))
	mean := finite[0] + sum/added
	for _, value := range finite {
		deviations += (value - mean) * (value - mean)
	}
	shift := mean - d.Mean
	d.Finite, d.Mean = d.Finite+int64(len(finite)), d.Mean+shift*added/(before+added)
	return deviations + shift*shift*before*added/(before+added)
}
