package cause

import (
	"fmt"
	"math"

	"gpudiag/analysis"
)

const (
	// int8Steps is the number of steps on each side of zero.
	int8Steps = 127
	// clippedSteps is how far outside the candidate's range a reference value must be, for rounding not to explain it.
	clippedSteps = 2
	// minSaturated is how many values must sit at a limit. Any tensor has one largest value.
	minSaturated = 2
	// minSaturatedShare is the same as a share of the clipped values.
	minSaturatedShare = 0.5
	// maxUnquantisedSteps is an RMS error too small for int8, whose rounding gives 0.29 steps.
	maxUnquantisedSteps = 0.1
)

var quantizationClipping = hypothesis{id: "quantization_clipping", test: testQuantizationClipping}

// clipping compares the candidate with the reference clipped to the candidate's range.
type clipping struct {
	// clipped counts the reference's values well outside the range, and saturated the outside ones that the
	// candidate has at the limit.
	clipped, saturated int
	// residual is the RMS error, and beyondRounding the same with half a step allowed.
	residual, beyondRounding float64
}

func testQuantizationClipping(s *sample) fit {
	if !s.varies() {
		return fit{}
	}
	limit := max(s.highest, -s.lowest)
	step := limit / int8Steps
	found := s.measureClipping(step)
	switch {
	case found.clipped == 0, found.saturated < minSaturated:
		return fit{}
	case float64(found.saturated) < minSaturatedShare*float64(found.clipped):
		return fit{}
	case !s.explains(found.beyondRounding):
		return fit{}
	}

	result := fit{
		holds:      true,
		correction: "with the reference clipped too and half an int8 step allowed",
		residual:   found.beyondRounding,
		explanation: fmt.Sprintf("saturates at [%.4g, %.4g], where the reference reaches %.4g",
			s.lowest, s.highest, s.Stats.MaxReference),
		fix: "Recalibrate on data like this input, or widen this tensor's Q/DQ scale or dynamic range. " +
			"Otherwise keep the layer in FP16.",
		evidence: []analysis.Evidence{
			measured("candidate_min", s.lowest),
			measured("candidate_max", s.highest),
			measured("largest_reference", s.Stats.MaxReference),
			percent("clipped_pct", float64(found.clipped)/float64(len(s.finite))),
		},
	}
	switch {
	case limit == fp16Max:
		result.fix = "The values saturate at the fp16 maximum. " +
			"Keep this layer in FP32 or BF16, or use a smaller constant on both sides."
	case s.explains(found.residual) && found.residual < maxUnquantisedSteps*step:
		result.fix = "The values inside the range are not quantised. " +
			"Look for a ReLU or Clip that only the candidate has, then check this tensor's dynamic range."
	}
	return result
}

func (s *sample) measureClipping(step float64) clipping {
	var found clipping
	var squares, squaresBeyondRounding float64
	for _, p := range s.finite {
		if p.reference > s.highest+clippedSteps*step || p.reference < s.lowest-clippedSteps*step {
			found.clipped++
		}
		clamped := min(max(p.reference, s.lowest), s.highest)
		if clamped != p.reference && p.candidate == clamped {
			found.saturated++
		}
		d := math.Abs(p.candidate - clamped)
		squares += square(d)
		squaresBeyondRounding += square(max(d-step/2, 0))
	}
	found.residual = rootMean(squares, len(s.finite))
	found.beyondRounding = rootMean(squaresBeyondRounding, len(s.finite))
	return found
}
