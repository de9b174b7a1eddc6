package cause

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gpudiag/analysis"
)

const (
	// structuredShare is how much of the squared error a pattern has to account for, beyond chance, to be named.
	structuredShare = 0.25
	// patternPoints is plenty to see a share that large.
	patternPoints = 4096
)

// unexplained describes the error's pattern, since no hypothesis holds.
func (s *survey) unexplained() fit {
	share := float64(s.wrong) / float64(max(s.Stats.Count, 1))
	found := fit{
		id: Unknown, ceiling: analysis.Low, evidence: []analysis.Evidence{measured("relative_l2", s.Stats.RelativeL2()), measured("max_abs_error", s.Stats.MaxError), percent("beyond_noise_pct", share)},
		fix: "Run this one operation on the reference's inputs on both sides, and compare its attributes and weights.",
	}
	patterns := []string{fmt.Sprintf("%d of %d elements are beyond the noise, with errors up to %.3g", s.wrong, s.Stats.Count, s.Stats.MaxError)}
	isLocal := s.wrong > 0 && share < structuredShare
	if isLocal {
		patterns[0] += fmt.Sprintf(", the first at %v", s.Reference.Shape.Position(s.firstWrong))
	}
	if hot := s.hotSlice(); hot != "" {
		patterns = append(patterns, hot)
	}
	if byValue := s.shareByValue(); byValue > structuredShare && !s.collapsedRows && (!s.Hidden || byValue > 2*structuredShare) {
		patterns = append(patterns, fmt.Sprintf("at least %.0f%% of the squared error is a function of the value, as with another variant of an activation", 100*byValue))
		found.fix = "Compare the formula of this operation on both sides, such as tanh against erf GELU."
	}
	if a, likeness := s.slopeAxis(); likeness > math.Sqrt(structuredShare) {
		patterns = append(patterns, fmt.Sprintf("the error follows the slope along axis %d (correlation %.2f), as with other sampling positions", a.number, likeness))
		found.fix = "Compare how both sides place their samples, such as align_corners against half_pixel in a resize."
	}
	if size := s.turnedHead(); size > 0 {
		patterns = append(patterns, fmt.Sprintf("the pairs of each head of %d values keep their lengths, as when a rotary embedding turns them by another angle", size))
		found.fix = "Compare the positions, the base (rope_theta) and any scaling of this rotary embedding on both sides."
	}
	if s.Hidden {
		found.fix = "Change nothing yet: the fault may be in any operation since the last tensor that was compared. Add tensors from between the two to both dumps."
	}
	if s.collapsedRows {
		patterns = append(patterns, "the wrong rows have collapsed, as when the squares in a normalisation overflow fp16 or its input is lost")
		found.fix = "Dump this operation's input. If it is a normalisation and that input passes 256, run it in FP32."
	}
	if levels := s.levels(); levels > 0 {
		patterns = append(patterns, fmt.Sprintf("it takes only %d different values", levels))
	}
	if len(patterns) == 1 && !isLocal && len(s.finite) >= patternPoints/64 {
		patterns = append(patterns, "the error favours no axis and no range of values")
	}
	found.explanation = "fits none of the known causes: " + strings.Join(patterns, "; ")
	return found
}

// concentration is the share of the squared error in the worst hundredth of the points.
func (s *survey) concentration() float64 {
	var squares []float64
	for _, p := range s.finite {
		// Rounding grows with the value, so a few large values do not count as a hot spot.
		d := (p.candidate - p.reference) / (math.Abs(p.reference) + s.Stats.RMSReference())
		squares = append(squares, d*d)
	}
	slices.Sort(squares)
	worst := squares[len(squares)-len(squares)/100:]
	if len(worst) == 0 {
		return 0
	}
	return mean(worst) * float64(len(worst)) / (mean(squares) * float64(len(squares)))
}

// hotSlice describes an index, or the two ends, of an axis that holds nearly all of the error.
func (s *survey) hotSlice() string {
	const nearlyAll = 0.95
	for _, a := range axesOf(s.Reference.Shape) {
		squares := map[int64]float64{}
		total := 0.0
		var hottest int64
		for _, p := range s.probes {
			if d := distance(p.reference, p.candidate); isFinite(d) {
				at := a.of(p.index)
				squares[at] = squares[at] + d*d
				total = total + d*d
				if squares[at] > squares[hottest] {
					hottest = at
				}
			}
		}
		switch {
		case total == 0 || len(s.probes) < 2*minTelling || a.size < minTelling-1: // of two batch items, one is always the worse
		case squares[hottest] >= nearlyAll*total:
			return fmt.Sprintf("the large errors are at index %d of axis %d", hottest, a.number)
		case a.size > minTelling && squares[0]+squares[a.size-1] >= nearlyAll*total:
			return fmt.Sprintf("the large errors are at the two ends of axis %d, as with another padding", a.number)
		}
	}
	return ""
}

// shareByValue is how much of the squared error, less its linear part, the reference's value predicts beyond chance.
func (s *survey) shareByValue() float64 {
	// Few enough that neighbours are further apart than a step of fp16, whose rounding is a function of the value too.
	const fewest, most = 16, 256
	points := slices.Clone(spread(s.finite, most))
	slices.SortFunc(points, func(a, b point) int { return cmp.Compare(a.reference, b.reference) })
	points = slices.CompactFunc(points, func(a, b point) bool { return a.reference == b.reference })
	if len(points) < fewest {
		return 0
	}
	var products, squares float64
	for _, p := range points {
		products = products + p.reference*(p.candidate-p.reference)
		squares = squares + p.reference*p.reference
	}
	// A smooth function changes little from one value to the next, and noise as much as it is large.
	var total, steps, previous float64
	for i, p := range points {
		d := p.candidate - p.reference - p.reference*products/squares
		total += d * d
		if i > 0 {
			steps += (d - previous) * (d - previous)
		}
		previous = d
	}
	return 1 - steps/(2*total) - 2/math.Sqrt(float64(len(points)))
}

// slopeAxis finds the axis along which the error is largest where the reference is steepest.
func (s *survey) slopeAxis() (best axis, likeness float64) {
	for _, a := range axesOf(s.Reference.Shape) {
		var slopes, errors []float64
		for _, p := range spread(s.finite, patternPoints/4) {
			if at := a.of(p.index); at > 0 && at < a.size-1 {
				// Another corner convention moves the two halves of an axis in opposite directions.
				slopes = append(slopes, (s.reference.At(p.index+a.stride)-s.reference.At(p.index-a.stride))*(float64(at)-float64(a.size-1)/2))
				errors = append(errors, p.candidate-p.reference)
			}
		}
		if found := math.Abs(correlation(slopes, errors)); len(slopes) >= patternPoints/64 && found > likeness {
			best = a
			likeness = found
		}
	}
	return best, likeness
}

// levels counts the candidate's values if they are as few as int8 has and the reference's are not. Otherwise it is 0.
func (s *survey) levels() int {
	references := map[float64]bool{}
	candidates := map[float64]bool{}
	for _, p := range spread(s.finite, patternPoints) {
		references[p.reference] = true
		candidates[p.candidate] = true
	}
	if len(candidates) > 2*int8Levels+2 || len(references) < minTelling*len(candidates) {
		return 0
	}
	return len(candidates)
}
