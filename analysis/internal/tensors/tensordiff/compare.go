package tensordiff

import (
	"context"
	"fmt"
	"slices"

	"gpudiag/analysis/internal/tensors/tensor"
	"gpudiag/internal/progress"
)

// Pair is one tensor on both sides.
type Pair struct{ Reference, Candidate *tensor.Tensor }

// Compare measures every pair. Every error has a code.
func Compare(ctx context.Context, pairs []Pair, tolerance Tolerance) ([]Stats, error) {
	results := make([]Stats, len(pairs))
	var parts []part
	for i, pair := range pairs {
		reference := pair.Reference
		candidate := pair.Candidate
		count := reference.Shape.Count()
		results[i] = Stats{
			Count: count, ShapesDiffer: !slices.Equal(reference.Shape, candidate.Shape), Integer: reference.DType.Integer() || candidate.DType.Integer(),
			ReferencePrecision: precisionOf(reference, nil), CandidatePrecision: precisionOf(candidate, nil),
		}
		if !results[i].ShapesDiffer {
			parts = append(parts, partsOf(i, count, 1, reference.Splittable() && candidate.Splittable())...)
		}
	}
	progress.Report(ctx, fmt.Sprintf("comparing %d tensors", len(pairs)))
	measured := make([]Stats, len(parts))
	err := eachJob(ctx, len(parts), func(w *worker, job int) error {
		return w.compare(pairs[parts[job].pair], parts[job], tolerance, &measured[job])
	})
	for job, p := range parts {
		results[p.pair].merge(measured[job])
		if p.from == 0 {
			results[p.pair].ReferencePrecision = measured[job].ReferencePrecision
			results[p.pair].CandidatePrecision = measured[job].CandidatePrecision
		}
	}
	shareNarrowTypes(results, func(s *Stats) *Precision { return &s.ReferencePrecision })
	shareNarrowTypes(results, func(s *Stats) *Precision { return &s.CandidatePrecision })
	return results, err
}

func (w *worker) compare(pair Pair, p part, tolerance Tolerance, stats *Stats) error {
	a := pair.Reference.DType
	b := pair.Candidate.DType
	if a.Integer() || b.Integer() {
		tolerance = Tolerance{}
	}
	return tensor.EachBlockPair(w.ctx, pair.Reference, pair.Candidate, p.from, p.to, tensor.BlockElements, func(at int64, rawA, rawB []byte) {
		if at == 0 {
			stats.ReferencePrecision, stats.CandidatePrecision = precisionOf(pair.Reference, rawA), precisionOf(pair.Candidate, rawB)
		}
		if a.FitsFloat32() && b.FitsFloat32() {
			stats.merge(measure(tensor.Decode(a, rawA, &w.narrow[0]), tensor.Decode(b, rawB, &w.narrow[1]), tolerance, measureFloat32))
			return
		}
		block := measure(tensor.Decode(a, rawA, &w.wide[0]), tensor.Decode(b, rawB, &w.wide[1]), tolerance, measureFinite)
		if a.Integer() && b.Integer() {
			block.Outside = countUnequal(a, b, rawA, rawB)
		}
		stats.merge(block)
	})
}
