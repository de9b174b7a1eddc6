package cause

import (
	"fmt"
	"math"
	"slices"

	"gpudiag/analysis"
)

const (
	// maxHeadSize is twice the largest in use.
	maxHeadSize = 512
	// ropeRows is how many wrong heads are examined.
	ropeRows = 64
	ropeFix  = "Use the reference's pairing in this rotary embedding (interleaved off for rotate_half checkpoints, on for GPT-J style), or permute the rows of the Q and K weights to suit."
)

// A pairing says which two elements of a head turn together.
type pairing struct {
	name string
	pair func(i, size int) (int, int)
}

var pairings = [2]pairing{
	{"the two halves", func(i, size int) (int, int) { return i, i + size/2 }},
	{"neighbours", func(i, _ int) (int, int) { return 2 * i, 2*i + 1 }},
}

// ropeInterleave rests on lengths: a rotation keeps that of each of its own pairs, and so that of the head.
var ropeInterleave = hypothesis{id: "rope_interleave", test: func(s *survey) fit {
	row := s.Reference.Shape.Row()
	for size := int64(minTelling); size <= min(row, maxHeadSize) && !s.Stats.Integer; size += 2 {
		if row%size != 0 { // the heads may lie side by side in the last axis
			continue
		}
		starts := rowsOf(s.probes, size, ropeRows)
		references := headsOf(s.reference.Line, starts, size)
		candidates := headsOf(s.candidate.Line, starts, size)
		left := lengthGap(references, candidates)
		if len(starts) == 0 || !s.explains(left) {
			continue
		}
		// The same pairs turned by another angle are a wrong position or base, not a wrong pairing.
		if s.explains(pairings[0].gap(references, candidates)) || s.explains(pairings[1].gap(references, candidates)) {
			return fit{}
		}
		if found := s.ropeFromInput(starts, size, references, candidates); found.holds {
			return found
		}
		if s.onlyRotationKeeps(references, candidates, left) {
			return fit{
				holds: true, left: left, undoing: "Comparing only the heads' lengths", ceiling: analysis.Medium, fix: ropeFix,
				explanation: fmt.Sprintf("keeps the length of every head of %d values but not of its pairs, as a rotary embedding that turns other pairs does", size),
			}
		}
	}
	return fit{}
}}

func headsOf(line func(first, step, count int64) []float64, starts []int64, size int64) (heads [][]float64) {
	for _, start := range starts {
		heads = append(heads, line(start, 1, size))
	}
	return heads
}

// ropeFromInput looks for the unrotated tensor, whose pairs each side has to keep in its own way.
func (s *survey) ropeFromInput(starts []int64, size int64, references, candidates [][]float64) fit {
	for _, in := range s.Inputs {
		if in.Tensor.Shape.Count() != s.Stats.Count {
			continue
		}
		values := in.Tensor.Values(s.ctx)
		sources := headsOf(values.Line, starts, size)
		if err := values.Close(); err != nil {
			s.failure = err
		}
		for i, right := range pairings {
			wrong := pairings[1-i]
			if left := wrong.gap(sources, candidates); s.explains(left) && s.explains(right.gap(sources, references)) {
				return fit{
					holds: true, left: left, undoing: "Comparing the lengths of those pairs", fix: ropeFix,
					explanation: fmt.Sprintf("rotates %s of each head of %d values in %s, where the reference rotates %s", wrong.name, size, quoted(in.Name), right.name),
				}
			}
		}
	}
	return fit{}
}

// onlyRotationKeeps rules out the other ways to keep a length: normalised rows, and values that only moved or changed sign.
func (s *survey) onlyRotationKeeps(references, candidates [][]float64, left float64) bool {
	const minLengthSpread = 10 // times what is left
	var lengths []float64
	for _, head := range references {
		lengths = append(lengths, norm(head...))
	}
	return !s.onlyMoved(references, candidates) && left <= noiseSlack*s.noise && left <= looseShare*s.error && deviation(lengths) > minLengthSpread*max(left, s.noise)
}

// onlyMoved reports whether each head has the same values on both sides, apart from their order and signs.
func (s *survey) onlyMoved(references, candidates [][]float64) bool {
	var squares float64
	for i, head := range references {
		gap := gapBetween(sortedSizes(head), sortedSizes(candidates[i]))
		squares += gap * gap
	}
	left := rootMean(squares, len(references)*len(references[0]))
	return left <= max(noiseSlack*s.noise, looseShare*s.error) && left <= 2*clearShare*s.error
}

func sortedSizes(values []float64) []float64 {
	sizes := make([]float64, len(values))
	for i, value := range values {
		sizes[i] = math.Abs(value)
	}
	slices.Sort(sizes)
	return sizes
}

// lengthGap is the RMS difference of the heads' lengths. An unrelated error changes a length by about its own RMS.
func lengthGap(a, b [][]float64) (squares float64) {
	for i := range a {
		d := norm(a[i]...) - norm(b[i]...)
		squares += d * d
	}
	return rootMean(squares, len(a))
}

// gap is the RMS difference between the lengths of the pairs in a and in b.
func (p pairing) gap(a, b [][]float64) (squares float64) {
	size := len(a[0])
	for head := range a {
		for i := range size / 2 {
			x, y := p.pair(i, size)
			d := math.Hypot(a[head][x], a[head][y]) - math.Hypot(b[head][x], b[head][y])
			squares += d * d
		}
	}
	return rootMean(squares, len(a)*size/2)
}

// findTurnedHead is the size of the heads whose pairs keep their lengths, as under a rotation by another angle. It is 0 if there is none.
func (s *survey) findTurnedHead() int64 {
	const fewest = 6 // pairs, since fewer keep their lengths by chance
	row := s.Reference.Shape.Row()
	for size := int64(minTelling); size <= min(row, maxHeadSize) && !s.Stats.Broken() && !s.Stats.Integer; size += 2 {
		starts := rowsOf(s.probes, size, ropeRows)
		if row%size != 0 || int64(len(starts))*size/2 < fewest {
			continue
		}
		references := headsOf(s.reference.Line, starts, size)
		candidates := headsOf(s.candidate.Line, starts, size)
		for _, p := range pairings {
			// Values that only changed sign, or place within their pair, keep its length too.
			if left := p.gap(references, candidates); left <= 2*clearShare*s.error && s.explains(left) && !s.onlyMoved(references, candidates) {
				return size
			}
		}
	}
	return 0
}
