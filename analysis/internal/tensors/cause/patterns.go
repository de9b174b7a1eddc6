package cause

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

const (
	// minPatternShare is how much of the squared error a pattern has to account for, beyond chance, to be named.
	minPatternShare = 0.25
	// minUndumpedPatternShare is higher, since the undumped layers before a tensor blur what one operation did.
	minUndumpedPatternShare = 0.5
	// minSlopeCorrelation is minPatternShare as a correlation.
	minSlopeCorrelation = 0.5
	// minPatternPoints is the fewest points in which a correlation that strong is not chance.
	minPatternPoints = 64
	// slopePoints and levelPoints are plenty for those two tests.
	slopePoints = 1024
	levelPoints = 4096

	// worstSliceShare of the squared error has to lie in one slice, over at least minSliceProbes probes.
	worstSliceShare = 0.95
	minSliceProbes  = 8
	// minSliceAxis is the shortest axis with a worst slice. Of two batch items, one is always the worse.
	minSliceAxis = 3
	// minEndsAxis is the shortest axis whose two ends are less than half of it.
	minEndsAxis = 5

	// minByValuePoints different values are needed to see a function of the value.
	minByValuePoints = 16
	// byValuePoints keeps neighbours further apart than a step of fp16, whose rounding is a function of the value too.
	byValuePoints = 256
	// chanceSigmas is how many standard errors are taken off a share for chance.
	chanceSigmas = 2

	// int8Levels is how many values a quantised tensor can take.
	int8Levels = 256
	// minLevelRatio is how many times as many different values the reference must have, or it is discrete itself.
	minLevelRatio = 4
)

// concentration is the share of the squared error in the worst 1% of the points.
func (s *sample) concentration() float64 {
	squares := make([]float64, len(s.finite))
	for i, p := range s.finite {
		// Rounding grows with the value, so a few large values do not count as a concentration.
		squares[i] = square(p.difference() / (math.Abs(p.reference) + s.Stats.RMSReference()))
	}
	slices.Sort(squares)
	worst := squares[len(squares)-len(squares)/100:]
	if len(worst) == 0 {
		return 0
	}
	return sum(worst) / sum(squares)
}

// describeWorstSlice names an index, or the two ends, of an axis that holds nearly all of the error. It may be empty.
func (s *sample) describeWorstSlice() string {
	if len(s.probes) < minSliceProbes {
		return ""
	}
	for _, a := range axesOf(s.Reference.Shape) {
		if a.size < minSliceAxis {
			continue
		}
		squares := map[int64]float64{}
		var total float64
		var worst int64
		for _, p := range s.probes {
			d := distance(p.reference, p.candidate)
			if !isFinite(d) {
				continue
			}
			at := a.coordinate(p.index)
			squares[at] += square(d)
			total += square(d)
			if squares[at] > squares[worst] {
				worst = at
			}
		}

		atEnds := squares[0] + squares[a.size-1]
		switch {
		case total == 0:
			continue
		case squares[worst] >= worstSliceShare*total:
			return fmt.Sprintf("the large errors are at index %d of axis %d", worst, a.number)
		case a.size >= minEndsAxis && atEnds >= worstSliceShare*total:
			return fmt.Sprintf("the large errors are at both ends of axis %d, which suggests other padding", a.number)
		}
	}
	return ""
}

// shareByValue is how much of the squared error, less its linear part, the reference's value predicts beyond chance.
func (s *sample) shareByValue() float64 {
	points := slices.Clone(pickEvenly(s.finite, byValuePoints))
	slices.SortFunc(points, func(a, b point) int { return cmp.Compare(a.reference, b.reference) })
	points = slices.CompactFunc(points, func(a, b point) bool { return a.reference == b.reference })
	if len(points) < minByValuePoints {
		return 0
	}
	var products, referenceSquares float64
	for _, p := range points {
		products += p.reference * p.difference()
		referenceSquares += square(p.reference)
	}

	// A smooth function changes little from one value to the next. Noise changes by twice its own variance.
	var squares, changeSquares, previous float64
	for i, p := range points {
		nonlinear := p.difference() - p.reference*products/referenceSquares
		squares += square(nonlinear)
		if i > 0 {
			changeSquares += square(nonlinear - previous)
		}
		previous = nonlinear
	}
	smoothShare := 1 - changeSquares/(2*squares)
	return smoothShare - chanceSigmas/math.Sqrt(float64(len(points)))
}

// slopeCorrelation finds the axis along which the error is largest where the reference is steepest.
func (s *sample) slopeCorrelation() (best axis, strength float64) {
	points := pickEvenly(s.finite, slopePoints)
	for _, a := range axesOf(s.Reference.Shape) {
		var slopes, errors []float64
		for _, p := range points {
			at := a.coordinate(p.index)
			if at == 0 || at == a.size-1 {
				continue
			}
			slope := s.reference.At(p.index+a.stride) - s.reference.At(p.index-a.stride)
			// Another corner convention moves the two halves of an axis in opposite directions.
			fromCentre := float64(at) - float64(a.size-1)/2
			slopes = append(slopes, slope*fromCentre)
			errors = append(errors, p.difference())
		}
		found := math.Abs(correlation(slopes, errors))
		if len(slopes) >= minPatternPoints && found > strength {
			best = a
			strength = found
		}
	}
	return best, strength
}

// quantisationLevels counts the candidate's values if they are as few as int8 has and the reference's are not.
// Otherwise it is 0.
func (s *sample) quantisationLevels() int {
	references := map[float64]bool{}
	candidates := map[float64]bool{}
	for _, p := range pickEvenly(s.finite, levelPoints) {
		references[p.reference] = true
		candidates[p.candidate] = true
	}
	if len(candidates) > int8Levels || len(references) < minLevelRatio*len(candidates) {
		return 0
	}
	return len(candidates)
}
