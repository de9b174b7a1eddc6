package tensordiff

import (
	"math"
	"slices"

	"gpudiag/analysis/internal/tensors/tensor"
)

const (
	// sixDigitRoundoff is the largest relative error of printing six significant digits.
	sixDigitRoundoff = 5e-6
	// precisionSample values decide whether a tensor was computed in a narrower type than it is stored in.
	precisionSample = 256
	// minDistinctFractions of them prove it. Masks and counts fit any type, so integers prove nothing.
	minDistinctFractions = 8
)

// Precision is how finely a side's values are rounded.
type Precision struct {
	Name     string
	Roundoff float64
	// fits marks the narrowTypes that the values fit, but are too few or too plain to prove.
	fits [len(narrowTypes)]bool
}

// narrowTypes has the coarser first.
var narrowTypes = [...]tensor.DType{tensor.BFloat16, tensor.Float16}

func precisionOfType(d tensor.DType) Precision {
	return Precision{Name: d.String(), Roundoff: d.Roundoff()}
}

// HalfStep is the largest error of rounding a positive value of that size.
func (p Precision) HalfStep(size float64) float64 {
	if p.Roundoff == sixDigitRoundoff {
		return p.Roundoff * math.Pow(10, math.Floor(math.Log10(size)))
	}
	return math.Ldexp(p.Roundoff, math.Ilogb(size))
}

func storedPrecision(t *tensor.Tensor) Precision {
	if t.SixDigits {
		return Precision{Name: "six printed digits", Roundoff: sixDigitRoundoff}
	}
	return precisionOfType(t.DType)
}

// effectivePrecision looks at the first values: engines and writers often widen fp16 and bf16 results to float32.
func effectivePrecision(t *tensor.Tensor, head []byte) Precision {
	stored := storedPrecision(t)
	if t.DType != tensor.Float32 && t.DType != tensor.Float64 {
		return stored
	}
	sample := head[:min(len(head), precisionSample*t.DType.Width())]
	for i, narrow := range narrowTypes {
		fits, proven := fitsType(t, sample, narrow)
		if proven {
			return precisionOfType(narrow)
		}
		stored.fits[i] = fits
	}
	return stored
}

// fitsType reports whether narrow holds every value of the sample, and whether that can hardly be chance.
func fitsType(t *tensor.Tensor, sample []byte, narrow tensor.DType) (fits, proven bool) {
	slack := 0.0
	if t.SixDigits {
		slack = sixDigitRoundoff
	}
	fractions := make([]float64, 0, minDistinctFractions)
	for element := range slices.Chunk(sample, t.DType.Width()) {
		value := t.DType.Value(element)
		if math.Abs(narrow.Round(value)-value) > slack*math.Abs(value) {
			return false, false
		}
		isFraction := isFinite(value) && value != math.Trunc(value)
		if isFraction && len(fractions) < minDistinctFractions && !slices.Contains(fractions, value) {
			fractions = append(fractions, value)
		}
	}
	return true, len(fractions) == minDistinctFractions
}

// spreadNarrowTypes gives a narrow type to the tensors that only fit it, if another of their side is proven to have it.
func spreadNarrowTypes(results []Stats, side func(*Stats) *Precision) {
	for i, narrow := range slices.Backward(narrowTypes[:]) { // the finer first
		if !sideUsesType(results, side, narrow) {
			continue
		}
		for j := range results {
			if precision := side(&results[j]); precision.fits[i] {
				*precision = precisionOfType(narrow)
			}
		}
	}
}

// sideUsesType ignores a tensor that is equal on both sides: it may be a bf16 checkpoint's embedding in an fp32 run.
func sideUsesType(results []Stats, side func(*Stats) *Precision, dtype tensor.DType) bool {
	wanted := precisionOfType(dtype)
	for i := range results {
		if results[i].MaxError > 0 && *side(&results[i]) == wanted {
			return true
		}
	}
	return false
}
