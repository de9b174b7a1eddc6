package cause

import (
	"fmt"
	"math"

	"gpudiag/analysis"
)

// int8Levels is the number of steps on each side of zero.
const int8Levels = 127

var quantizationClipping = hypothesis{id: "quantization_clipping", test: func(s *survey) fit {
	if !s.varies() {
		return fit{}
	}
	low := s.lowest
	high := s.highest
	step := max(high, -low) / int8Levels
	var above, below, atLimit int64
	var squares, beyondRounding float64
	for _, p := range s.finite {
		above, below = above+int64(one(p.reference > high+2*step)), below+int64(one(p.reference < low-2*step))
		atLimit += int64(one((p.reference > high && p.candidate == high) || (p.reference < low && p.candidate == low)))
		d := math.Abs(p.candidate - min(max(p.reference, low), high))
		excess := max(d-step/2, 0) // inside the range, a quantised value is off by up to half a step
		squares = squares + d*d
		beyondRounding = beyondRounding + excess*excess
	}
	// Any tensor has one largest value. Saturation puts several there.
	if above+below == 0 || atLimit < 2 || 2*atLimit < above+below || !s.explains(rootMean(beyondRounding, len(s.finite))) {
		return fit{}
	}
	found := fit{
		holds: true, left: rootMean(beyondRounding, len(s.finite)), undoing: "Clipping the reference there, with half an int8 step allowed,",
		explanation: fmt.Sprintf("saturates at [%.4g, %.4g], where the reference reaches %.4g", low, high, s.Stats.MaxReference),
		fix:         "Calibrate again on data like this input, or widen this tensor's Q/DQ scale or dynamic range; else keep the layer in FP16.",
		evidence: []analysis.Evidence{
			measured("candidate_min", low), measured("candidate_max", high), measured("largest_reference", s.Stats.MaxReference),
			percent("clipped_pct", float64(above+below)/float64(len(s.finite))),
		},
	}
	switch {
	case max(high, -low) == fp16Max:
		found.fix = "The values saturate at the largest fp16 number. Keep this layer in FP32 or BF16, or use a smaller constant on both sides."
	case s.explains(rootMean(squares, len(s.finite))) && rootMean(squares, len(s.finite)) < step/10:
		found.fix = "The values inside the range are not quantised, so look first for a ReLU or Clip that only the candidate has, and then at this tensor's dynamic range."
	}
	return found
}}
