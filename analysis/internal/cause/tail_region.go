package cause

import (
	"fmt"

	"gpudiag/analysis"
)

// minTailShare is how much of the tail has to be wrong. The rest may agree by chance.
const minTailShare = 0.75

var tailRegion = hypothesis{id: "tail_region", test: func(s *survey) fit {
	if s.firstWrong <= 0 {
		return fit{}
	}
	const flat = -1 // a copy that was too short ends anywhere
	for _, a := range append(axesOf(s.Reference.Shape), axis{flat, s.Stats.Count, 1}) {
		t := s.tailAlong(a)
		if !t.isWrongThroughout() || !s.explains(t.headError) {
			continue
		}
		place := fmt.Sprintf("index %d of axis %d (of %d)", t.start, a.number, a.size)
		if a.number == flat {
			place = fmt.Sprintf("element %d of its buffer (of %d)", t.start, a.size)
		}
		found := fit{
			holds: true, left: t.headError, undoing: "Leaving that part out", stage: Runtime, evidence: []analysis.Evidence{{Name: "first_wrong_index", Value: float64(t.start)}},
			explanation: "is right before " + place + ", and zero from there on",
			fix:         "Check the shape that was set on the context, the profile's maximum, and the byte count of each copy; for a cache, its capacity and write index.",
		}
		if t.zeros < t.size {
			found.explanation = "is right before " + place + ", and wrong from there on"
			// Position 0 is not rotated, so wrong RoPE pairs also look like this.
			found.yieldsTo, found.ceiling = ropeInterleave.id, analysis.Medium
		}
		return found
	}
	return fit{}
}}

// A tail is the part of a tensor from the first wrong index along an axis.
type tail struct {
	start     int64
	headError float64
	// The counts are of points. The telling ones are not zero on both sides.
	size, zeros, telling, wrong, tellingHead int
	endIsWrong                               bool
}

func (s *survey) tailAlong(a axis) tail {
	t, typical := tail{start: a.of(s.firstWrong)}, s.Stats.RMSReference()
	var lastTelling, lastWrong int64
	for _, p := range s.points {
		if s.isWrong(p, typical) {
			t.start, lastWrong = min(t.start, a.of(p.index)), max(lastWrong, a.of(p.index))
		}
	}
	var squares float64
	for _, p := range s.finite {
		// An element that zero would pass for says nothing.
		telling := s.isWrong(point{p.index, p.reference, 0}, typical) || s.isWrong(p, typical)
		if a.of(p.index) < t.start {
			squares, t.tellingHead = squares+(p.candidate-p.reference)*(p.candidate-p.reference), t.tellingHead+one(telling)
			continue
		}
		t.size, t.zeros, t.telling, t.wrong = t.size+1, t.zeros+one(p.candidate == 0), t.telling+one(telling), t.wrong+one(s.isWrong(p, typical))
		if telling {
			lastTelling = max(lastTelling, a.of(p.index))
		}
	}
	t.headError, t.endIsWrong = rootMean(squares, len(s.finite)-t.size), lastWrong >= lastTelling-a.size/100
	return t
}

func (t tail) isWrongThroughout() bool {
	if t.zeros == t.size {
		return t.tellingHead > 0 && t.wrong > 0
	}
	return t.tellingHead >= minTelling && t.wrong > 1 && t.endIsWrong && float64(t.wrong) >= minTailShare*float64(t.telling)
}
