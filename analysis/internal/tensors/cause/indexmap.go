package cause

import (
	"math"

	"gpudiag/analysis/internal/tensors/tensor"
)

const (
	// A map is dropped at once if it misses more than maxMisses of the first screeningProbes.
	// It misses a probe if it leaves over missShare of that probe's error.
	screeningProbes = 8
	maxMisses       = 2
	missShare       = 0.75

	// minCoverage is the share of the points that a map has to account for, since a shift moves some out.
	minCoverage = 0.5
	// minCoverageOfMany is enough where that share still has manyCovered points.
	minCoverageOfMany = 0.25
	manyCovered       = 128
)

// An axis picks one coordinate out of an index.
type axis struct {
	number       int
	size, stride int64
}

// flatAxisNumber marks the whole buffer, taken as one axis.
const flatAxisNumber = -1

func flatAxis(count int64) axis { return axis{number: flatAxisNumber, size: count, stride: 1} }

func (a axis) isFlat() bool { return a.number == flatAxisNumber }

func (a axis) coordinate(index int64) int64 { return index / a.stride % a.size }

// axesOf lists the axes with more than one element.
func axesOf(shape tensor.Shape) []axis {
	var axes []axis
	for number, stride := range shape.Strides() {
		if shape[number] > 1 {
			axes = append(axes, axis{number: number, size: shape[number], stride: stride})
		}
	}
	return axes
}

// An indexMap gives the index in the reference that an element of the candidate came from, or -1 if there is none.
type indexMap func(index int64) int64

// residualOfMap is the RMS error after mapping. It is infinite if the map is refuted, or covers too few points.
// The searches try thousands of maps, so the cheapest test comes first.
func (s *sample) residualOfMap(sourceOf indexMap) float64 {
	if !s.passesScreening(sourceOf) || s.refutes(s.applyMap(sourceOf, s.probes)) {
		return math.Inf(1)
	}
	mapped := s.applyMap(sourceOf, s.points)
	if s.refutes(mapped) || !coversEnough(mapped.covered, len(s.points)) {
		return math.Inf(1)
	}
	return rootMean(mapped.squaresAfter, mapped.covered)
}

func (s *sample) passesScreening(sourceOf indexMap) bool {
	var tried, misses int
	for _, p := range s.probes {
		source := sourceOf(p.index)
		if source < 0 {
			continue
		}
		before := min(distance(p.reference, p.candidate), math.MaxFloat64)
		if distance(s.reference.At(source), p.candidate) > missShare*before {
			misses++
		}
		if misses > maxMisses {
			return false
		}
		tried++
		if tried == screeningProbes {
			break
		}
	}
	return tried > 0 || len(s.probes) == 0
}

// A mappedError is the squared error of the points that a map covers, without the map and with it.
type mappedError struct {
	covered                     int
	squaresBefore, squaresAfter float64
}

func (s *sample) applyMap(sourceOf indexMap, points []point) mappedError {
	var mapped mappedError
	for _, p := range points {
		if source := sourceOf(p.index); source >= 0 {
			mapped.covered++
			mapped.squaresBefore += square(distance(p.reference, p.candidate))
			mapped.squaresAfter += square(distance(s.reference.At(source), p.candidate))
		}
	}
	return mapped
}

func (s *sample) refutes(mapped mappedError) bool {
	if math.IsInf(mapped.squaresAfter, 1) {
		return true
	}
	return len(s.probes) > 0 && mapped.squaresAfter > square(maxResidualShare)*mapped.squaresBefore
}

func coversEnough(covered, points int) bool {
	if covered >= manyCovered {
		return float64(covered) >= minCoverageOfMany*float64(points)
	}
	return float64(covered) >= minCoverage*float64(points)
}
