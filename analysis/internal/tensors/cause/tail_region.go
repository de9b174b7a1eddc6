package cause

import (
	"fmt"

	"gpudiag/analysis"
)

const (
	// minTailShare is how much of the tail has to be wrong. The rest may agree by chance.
	minTailShare = 0.75
	// minZeroTailShare is lower, since a sample of zeros hides how many of them the reference has too.
	minZeroTailShare = 0.25
)

var tailRegion = hypothesis{id: "tail_region", test: func(s *survey) fit {
	if s.firstWrong <= 0 {
		return fit{}
	}
	const flat = -1 // a copy that was too short ends anywhere
	var best fit
	for _, a := range append(axesOf(s.Reference.Shape), axis{flat, s.Stats.Count, 1}) {
		t := s.tailAlong(a)
		const fewFirst = 20 // when nearly all is wrong, the first few elements can be right by chance
		if !t.isWrongThroughout() || !s.explains(t.headError) || (a.number == flat && t.zeros < t.size && t.start < a.size/fewFirst) {
			continue
		}
		place := fmt.Sprintf("index %d of axis %d (of %d)", t.start, a.number, a.size)
		if a.number == flat {
			place = fmt.Sprintf("element %d of its buffer (of %d)", t.start, a.size)
		}
		found := fit{
			holds: true, left: t.headError, undoing: "Setting that part aside", stage: Runtime, evidence: []analysis.Evidence{{Name: "first_wrong_index", Value: float64(t.start)}},
			explanation: "is right before " + place + ", and zero from there on",
			fix:         "Check the shape that was set on the context, the profile's maximum, and the byte count of each copy; for a cache, its capacity and write index.",
		}
		found.decisive = t.zeros == t.size
		if found.decisive {
			return found
		}
		if !best.holds && s.turnedHead() == 0 {
			found.explanation = "is right before " + place + ", and wrong from there on"
			// Position 0 is not rotated and attends only to itself, so any fault in RoPE or attention looks like this too.
			found.yieldsTo = ropeInterleave.id
			found.ceiling = analysis.Medium
			found.stage = ""
			found.fix = "If that axis is the sequence, check what depends on the position: RoPE, the attention mask and scale, the cache. Otherwise check the shape set on the context and the byte count of each copy."
			if t.size > len(s.finite)/2 { // a short start that is right says little: a shift that repeats its edge has one too
				found.yieldsTo = everyOther
				found.ceiling = analysis.Low
			}
			best = found
		}
	}
	return best
}}

// A tail is the part of a tensor from the first wrong index along an axis.
type tail struct {
	start     int64
	headError float64
	// The counts are of points. The telling ones are not zero on both sides.
	size, zeros, telling, tellingHead int
	// wrongShare is how many of its telling elements are wrong.
	wrongShare float64
	endIsWrong bool
}

func (s *survey) tailAlong(a axis) tail {
	t := tail{start: a.of(s.firstWrong)}
	typical := s.Stats.RMSReference()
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
		t.size, t.zeros, t.telling = t.size+1, t.zeros+one(p.candidate == 0), t.telling+one(telling)
		if telling {
			lastTelling = max(lastTelling, a.of(p.index))
		}
	}
	// A sample favours wrong elements, so their share is taken from the exact count.
	elements := float64(s.Stats.Count / a.size * (a.size - t.start))
	t.wrongShare = float64(s.wrong) / (elements * float64(t.telling) / float64(t.size))
	t.headError = rootMean(squares, len(s.finite)-t.size)
	t.endIsWrong = lastWrong >= lastTelling-a.size/100
	return t
}

func (t tail) isWrongThroughout() bool {
	if t.zeros == t.size {
		return t.tellingHead > 0 && t.wrongShare >= minZeroTailShare
	}
	return t.tellingHead >= minTelling && t.telling > 1 && t.endIsWrong && t.wrongShare >= minTailShare
}
