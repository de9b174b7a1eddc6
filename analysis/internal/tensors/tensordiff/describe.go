package tensordiff

import (
	"context"
	"math"
	"slices"

	"gpudiag/analysis/internal/tensors/tensor"
)

// Description is one tensor's statistics. Min, Max, Mean and Std are over the finite values.
type Description struct {
	Finite, NaNs, Infs, Zeros int64
	Min, Max, Mean, Std       float64
	// Head is the first elements as text. A complex one takes two entries.
	Head []string
	// deviations is the sum of the squared distances from Mean.
	deviations float64
}

// Describe reads each tensor once. Every error has a code.
func Describe(ctx context.Context, tensors []*tensor.Tensor, headElements int) ([]Description, error) {
	var parts []part
	for i, t := range tensors {
		parts = append(parts, partsOf(i, t.Shape.Count(), 1, t.Splittable())...)
	}
	described := make([]Description, len(parts))
	err := eachJob(ctx, len(parts), func(job int, buffers *scratch) error {
		p := parts[job]
		t := tensors[p.owner]
		return t.EachBlock(ctx, p.from, p.to, tensor.BlockElements, func(at int64, raw []byte) error {
			if at == 0 {
				described[job].Head = headText(t, raw, headElements)
			}
			described[job].merge(describeBlock(tensor.Decode(t.DType, raw, &buffers.reference64)))
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	descriptions := make([]Description, len(tensors))
	for job, p := range parts {
		descriptions[p.owner].merge(described[job])
	}
	return descriptions, nil
}

func headText(t *tensor.Tensor, raw []byte, count int) []string {
	if t.Complex {
		count *= 2
	}
	dtype := t.DType
	raw = raw[:min(len(raw), count*dtype.Width())]
	head := make([]string, 0, len(raw)/dtype.Width())
	for element := range slices.Chunk(raw, dtype.Width()) {
		head = append(head, dtype.Text(element))
	}
	return head
}

// describeBlock sums distances, not values, so that a large offset costs no precision. It overwrites values.
func describeBlock(values []float64) Description {
	d := Description{Min: math.Inf(1), Max: math.Inf(-1)}
	finite := values[:0]
	sum := 0.0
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
		return d
	}
	d.Finite = int64(len(finite))
	d.Mean = finite[0] + sum/float64(len(finite))
	for _, value := range finite {
		d.deviations += (value - d.Mean) * (value - d.Mean)
	}
	return d
}

func (d *Description) merge(part Description) {
	d.NaNs += part.NaNs
	d.Infs += part.Infs
	d.Zeros += part.Zeros
	d.Head = append(d.Head, part.Head...)
	if part.Finite == 0 {
		return
	}
	if d.Finite == 0 {
		d.Min = part.Min
		d.Max = part.Max
		d.Mean = part.Mean
	}
	before := float64(d.Finite)
	added := float64(part.Finite)
	shift := part.Mean - d.Mean
	d.Finite += part.Finite
	d.Min = min(d.Min, part.Min)
	d.Max = max(d.Max, part.Max)
	d.Mean += shift * added / (before + added)
	d.deviations += part.deviations + shift*shift*before*added/(before+added)
	d.Std = math.Sqrt(d.deviations / float64(d.Finite))
}
