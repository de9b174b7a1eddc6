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
	// minTelling is how many different fractions have to fit that type. Masks and counts fit any.
	minTelling = 8
)

// Precision is how finely a side's values are rounded.
type Precision struct {
	Name     string
	Roundoff float64
	// fits marks the narrowTypes that the values fit, but are too few or too plain to prove.
	fits [len(narrowTypes)]bool
}

var narrowTypes = [...]tensor.DType{tensor.BFloat16, tensor.Float16}

func precisionNamed(d tensor.DType) Precision {
	return Precision{Name: d.String(), Roundoff: d.Roundoff()}
}

// HalfStep is the largest error of rounding a positive value of that size.
func (p Precision) HalfStep(size float64) float64 {
	if p.Roundoff == sixDigitRoundoff {
		return p.Roundoff * math.Pow(10, math.Floor(math.Log10(size)))
	}
	return math.Ldexp(p.Roundoff, math.Ilogb(size))
}

// precisionOf looks behind the stored type: engines and writers often widen fp16 and bf16 results to float32.
func precisionOf(t *tensor.Tensor, head []byte) Precision {
	stored := precisionNamed(t.DType)
	slack := 0.0
	if t.SixDigits {
		stored = Precision{Name: "six printed digits", Roundoff: sixDigitRoundoff}
		slack = sixDigitRoundoff
	}
	if t.DType >= tensor.Float32 && len(head) > 0 {
		for i, narrow := range narrowTypes {
			var proves bool
			stored.fits[i], proves = allFit(t.DType, head[:min(len(head), precisionSample*t.DType.Width())], narrow, slack)
			if proves {
				return precisionNamed(narrow)
			}
		}
	}
	return stored
}

// shareNarrowTypes gives a tensor that only fits a narrow type that type, if another tensor of its side proves to have it.
// One that is equal on both sides proves nothing: it may be a bf16 checkpoint's embedding in an fp32 run.
func shareNarrowTypes(results []Stats, side func(*Stats) *Precision) {
	for i, narrow := range slices.Backward(narrowTypes[:]) { // the finer first
		if proven := precisionNamed(narrow); slices.ContainsFunc(results, func(s Stats) bool { return s.MaxError > 0 && *side(&s) == proven }) {
			for j := range results {
				if precision := side(&results[j]); precision.fits[i] {
					*precision = proven
				}
			}
		}
	}
}

func allFit(stored tensor.DType, raw []byte, narrow tensor.DType, slack float64) (fits, proves bool) {
	telling := make([]float64, 0, minTelling)
	for element := range slices.Chunk(raw, stored.Width()) {
		value := stored.Value(element)
		if math.Abs(narrow.Round(value)-value) > slack*math.Abs(value) {
			return false, false
		}
		if len(telling) < minTelling && isFinite(value) && value != math.Trunc(value) && !slices.Contains(telling, value) {
			telling = append(telling, value)
		}
	}
	return true, len(telling) == minTelling
}
