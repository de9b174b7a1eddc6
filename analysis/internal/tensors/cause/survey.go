package cause

import (
	"cmp"
	"context"
	"math"
	"sync"

	"gpudiag/analysis/internal/tensors/tensor"
)

const (
	// evenPoints are spread over a large tensor, and up to wrongPoints more are taken where it is wrong, however small that part is.
	evenPoints, wrongPoints = 32 << 10, 4 << 10
	// maxProbes is how many wrong elements a search tries each guess on.
	maxProbes = 128
	// wrongSigmas is how far beyond the noise an element counts as wrong. Noise of a normal size gets there once in 10^9.
	wrongSigmas = 6
	// fp16Max is the largest finite float16.
	fp16Max = 65504
)

// A point is one element on both sides, at the same place in the buffer.
type point struct {
	index                int64
	reference, candidate float64
}

// A survey is what one more pass over a case found. The hypotheses work on it, so their cost does not grow with the tensor.
type survey struct {
	Case
	ctx context.Context
	// points is every element of a small tensor, in order. finite is those that are finite on both sides, and probes some wrong ones.
	points, finite, probes []point
	sameCount, sampled     bool
	reference, candidate   *tensor.Values
	turnedHead             func() int64
	// error and noise are RMS values over the points.
	error, noise float64
	tally
	othersRead                   int
	othersSkipped, collapsedRows bool
	failure                      error
}

func newSurvey(ctx context.Context, c Case) (*survey, error) {
	count := c.Candidate.Shape.Count()
	s := &survey{Case: c, ctx: ctx, sameCount: count == c.Reference.Shape.Count(), sampled: count > evenPoints, tally: emptyTally}
	if err := s.scan(ctx, count); err != nil {
		return nil, err
	}
	var errorSquares, referenceSquares, candidateSquares float64
	for _, p := range s.points {
		if isFinite(p.candidate) {
			candidateSquares += p.candidate * p.candidate
			if isFinite(p.reference) {
				s.finite = append(s.finite, p)
				errorSquares = errorSquares + (p.candidate-p.reference)*(p.candidate-p.reference)
				referenceSquares = referenceSquares + p.reference*p.reference
			}
		}
	}
	size := rootMean(max(referenceSquares, candidateSquares), len(s.points))
	s.error = rootMean(errorSquares, len(s.finite))
	s.noise = c.Noise * size
	if !s.sameCount {
		s.error = size
	}
	for _, p := range s.points {
		if distance(p.reference, p.candidate) > s.error/2 {
			s.probes = append(s.probes, p)
		}
	}
	s.probes, s.turnedHead = spread(s.probes, maxProbes), sync.OnceValue(s.findTurnedHead)
	s.reference, s.candidate = c.Reference.Values(ctx), c.Candidate.Values(ctx)
	return s, nil
}

func (s *survey) close() error { return cmp.Or(s.reference.Close(), s.candidate.Close(), s.failure) }

func (s *survey) isWrong(p point, typical float64) bool {
	if d := math.Abs(p.candidate - p.reference); isFinite(d) {
		return d > wrongSigmas*s.Noise*(typical+math.Abs(p.reference))
	}
	return distance(p.reference, p.candidate) > 0
}

// scramble is the last step of SplitMix64. It stands in for chance, since the same input must give the same answer.
func scramble(n int64) uint64 {
	x := uint64(n) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// spread keeps at most most items, from all over the list.
func spread[T any](items []T, most int) []T {
	if len(items) <= most {
		return items
	}
	kept := make([]T, most)
	stride := len(items) / most
	for i := range kept {
		kept[i] = items[i*len(items)/most+int(scramble(int64(i))%uint64(stride))]
	}
	return kept
}
