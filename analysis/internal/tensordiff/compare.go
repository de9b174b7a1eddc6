package tensordiff

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"

	"gpudiag/analysis/internal/tensor"
	"gpudiag/internal/guard"
	"gpudiag/internal/progress"
)

const (
	// partElements is how much of a large tensor one core takes at a time. It is fixed, so that sums do not depend on the cores.
	partElements = 128 * tensor.BlockElements
	// maxWorkers is where reading from the page cache stops scaling. It also bounds the memory on a large host.
	maxWorkers = 32
)

// Pair is one tensor on both sides.
type Pair struct{ Reference, Candidate *tensor.Tensor }

// A worker holds one goroutine's buffers.
type worker struct {
	*tensor.Work
	narrow [2][]float32
	wide   [2][]float64
}

// eachJob runs the jobs on every core. It returns the failure of the earliest job that failed, as one core would.
func eachJob(ctx context.Context, jobs int, run func(w *worker, job int) error) error {
	var next atomic.Int64
	var failed atomic.Bool
	failures := make([]error, jobs)
	loop := func() error {
		w := &worker{Work: tensor.NewWork(ctx)}
		for !failed.Load() {
			job := int(next.Add(1) - 1)
			if job >= jobs {
				break
			}
			if failures[job] = run(w, job); failures[job] != nil {
				failed.Store(true)
			}
		}
		return nil
	}
	if err := guard.All(slices.Repeat([]func() error{loop}, min(runtime.GOMAXPROCS(0), maxWorkers, jobs))...); err != nil {
		return err
	}
	for _, err := range failures {
		if err != nil {
			return err
		}
	}
	return nil
}

// A part is a range of one pair's elements.
type part struct {
	pair     int
	from, to int64
}

// Compare measures every pair. Every error has a code.
func Compare(ctx context.Context, pairs []Pair, tolerance Tolerance) ([]Stats, error) {
	results := make([]Stats, len(pairs))
	var parts []part
	for i, pair := range pairs {
		reference, candidate := pair.Reference, pair.Candidate
		count := reference.Shape.Count()
		results[i] = Stats{
			Count: count, ShapesDiffer: !slices.Equal(reference.Shape, candidate.Shape), Integer: reference.DType.Integer() || candidate.DType.Integer(),
			ReferencePrecision: precisionOf(reference, nil), CandidatePrecision: precisionOf(candidate, nil),
		}
		size := count
		if reference.Splittable() && candidate.Splittable() {
			size = partElements
		}
		for from := int64(0); from < count && !results[i].ShapesDiffer; from += size {
			parts = append(parts, part{i, from, min(from+size, count)})
		}
	}
	progress.Report(ctx, fmt.Sprintf("comparing %d tensors", len(pairs)))
	measured := make([]Stats, len(parts))
	err := eachJob(ctx, len(parts), func(w *worker, job int) error {
		return w.compare(pairs[parts[job].pair], parts[job], tolerance, &measured[job])
	})
	for job, p := range parts {
		if results[p.pair].merge(measured[job]); p.from == 0 {
			results[p.pair].ReferencePrecision, results[p.pair].CandidatePrecision = measured[job].ReferencePrecision, measured[job].CandidatePrecision
		}
	}
	shareNarrowTypes(results, func(s *Stats) *Precision { return &s.ReferencePrecision })
	shareNarrowTypes(results, func(s *Stats) *Precision { return &s.CandidatePrecision })
	return results, err
}

func (w *worker) compare(pair Pair, p part, tolerance Tolerance, stats *Stats) error {
	a, b := pair.Reference.DType, pair.Candidate.DType
	if a.Integer() || b.Integer() {
		tolerance = Tolerance{}
	}
	const openingCost = 4 << 10 // so that a run of tiny tensors notices cancellation too
	if err := w.Did(openingCost); err != nil {
		return err
	}
	return tensor.EachBlockPair(w.Work, pair.Reference, pair.Candidate, p.from, p.to, tensor.BlockElements, func(at int64, rawA, rawB []byte) {
		if at == 0 {
			stats.ReferencePrecision, stats.CandidatePrecision = precisionOf(pair.Reference, rawA), precisionOf(pair.Candidate, rawB)
		}
		if a.FitsFloat32() && b.FitsFloat32() {
			stats.merge(measure(tensor.Decode(a, rawA, &w.narrow[0]), tensor.Decode(b, rawB, &w.narrow[1]), tolerance))
			return
		}
		block := measure(tensor.Decode(a, rawA, &w.wide[0]), tensor.Decode(b, rawB, &w.wide[1]), tolerance)
		if a.Integer() && b.Integer() {
			block.Outside = countUnequal(a, b, rawA, rawB)
		}
		stats.merge(block)
	})
}
