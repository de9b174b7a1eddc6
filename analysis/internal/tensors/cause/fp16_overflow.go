package cause

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gpudiag/analysis"
)

const (
	// fp16SquareLimit is where a square passes the largest float16.
	fp16SquareLimit = 256
	// minOverflowShare allows for the values just past the limit that rounding kept below it.
	minOverflowShare = 0.75
	// collapsedSpread is the share of its spread that a row may keep: what the normalisation's bias adds.
	collapsedSpread = 0.35
	// inspectedRows and maxInspectedRow bound the values that a test of whole rows reads.
	inspectedRows, maxInspectedRow = 16, 1 << 16
)

var fp16Overflow = hypothesis{id: "fp16_overflow", test: func(s *survey) fit {
	overflowed := float64(s.overflowed)
	// A tensor that is NaN throughout is so past the limit too, which proves nothing.
	if s.overflowed > 0 && overflowed >= minOverflowShare*float64(s.pastFP16) && (s.Stats.Finite > 0 || overflowed >= minOverflowShare*float64(s.Stats.NewNonFinite)) {
		return fit{
			holds: true, explanation: fmt.Sprintf("is inf or NaN at %d of the %d places where the reference passes 65504, the largest fp16 value", s.overflowed, s.pastFP16),
			fix:      "Keep this layer and its consumers in FP32 or BF16, or scale its input down so that the result stays under 65504.",
			evidence: []analysis.Evidence{counted("past_65504", s.pastFP16), counted("overflowed", s.overflowed), counted("new_nan_or_inf", s.Stats.NewNonFinite)},
		}
	}
	if s.Stats.NewNonFinite > 0 || s.Stats.Integer || s.Reference.Shape.Row() < minTelling || s.Reference.Shape.Row() > maxInspectedRow || !mayNormalise(s.Op) {
		return fit{}
	}
	rows := rowsOf(s.probes, s.Reference.Shape.Row(), inspectedRows)
	if !s.collapsed(rows) {
		return fit{}
	}
	result := fit{notRun: "rows have collapsed, but the reference lacks this operation's input"}
	s.collapsedRows = s.varies() && len(rows) > 1
	for _, in := range s.Inputs {
		if in.Tensor.Shape.Count() != s.Reference.Shape.Count() {
			continue
		}
		largest, isInput, overflows := s.normalises(in, rows)
		if isInput && overflows {
			return fit{
				holds: true, evidence: []analysis.Evidence{measured("largest_input", largest), measured("fp16_square_limit", fp16SquareLimit)},
				explanation: fmt.Sprintf("has rows that collapsed to the bias where the normalisation's input, %s, reaches %.4g: past 256 its square overflows fp16, and that leaves no inf or NaN to see", quoted(in.Name), largest),
				fix:         "Run this normalisation in FP32. Exporting with opset 17 or later keeps LayerNormalization one node, whose precision can be set.",
			}
		}
		if isInput {
			result = fit{}
			s.collapsedRows = false
		}
	}
	return result
}}

// mayNormalise accepts the operators that end a normalisation, whole or taken apart, and an unknown one.
func mayNormalise(op string) bool {
	return strings.Contains(op, "Norm") || slices.Contains([]string{"", "Div", "Mul", "Add", "Cast"}, op)
}

// collapsed reports whether the rows have lost what told them apart: they are alike, or nearly flat.
func (s *survey) collapsed(rows []int64) bool {
	size := s.Reference.Shape.Row()
	var first, firstReference []float64
	alike := len(rows) > 1
	flat := len(rows) > 0
	for _, start := range rows {
		reference := s.reference.Line(start, 1, size)
		candidate := s.candidate.Line(start, 1, size)
		flat = flat && deviation(candidate) <= collapsedSpread*deviation(reference)
		if first == nil {
			first = candidate
			firstReference = reference
			continue
		}
		alike = alike && gapBetween(candidate, first) <= looseShare*gapBetween(reference, firstReference)
	}
	// A row that is merely scaled down is flat too, but still follows the reference.
	const follows = 0.9
	if alike || !flat {
		return alike
	}
	likeness := correlation(first, firstReference)
	return math.IsNaN(likeness) || likeness < follows
}

func gapBetween(a, b []float64) (squares float64) {
	for i := range a {
		squares += (a[i] - b[i]) * (a[i] - b[i])
	}
	return math.Sqrt(squares)
}

// normalises reports whether the reference's rows are a normalisation of an input, and whether its squares overflow there.
func (s *survey) normalises(in Other, rows []int64) (largest float64, isInput, overflows bool) {
	const minCorrelation, minShrinking = 0.5, 8
	size := s.Reference.Shape.Row()
	values := in.Tensor.Values(s.ctx)
	large := 0
	shaped := 0
	for _, start := range rows {
		source := values.Line(start, 1, size)
		result := s.reference.Line(start, 1, size)
		peak := max(slices.Max(source), -slices.Min(source))
		largest, large = max(largest, peak), large+one(peak >= fp16SquareLimit)
		shrinks := peak < fp16SquareLimit || norm(result...)*minShrinking < norm(source...)
		shaped += one(correlation(source, result) > minCorrelation && shrinks && slices.Min(result) < 0)
	}
	if err := values.Close(); err != nil {
		s.failure = err
	}
	return largest, strings.Contains(s.Op, "Norm") || 2*shaped > len(rows), 2*large > len(rows)
}
