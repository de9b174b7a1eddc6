package tensordiff

import (
	"math"
	"slices"

	"gpudiag/analysis/internal/tensor"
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
	stored, slack := Precision{t.DType.String(), t.DType.Roundoff()}, 0.0
	if t.SixDigits {
		stored, slack = Precision{"six printed digits", sixDigitRoundoff}, sixDigitRoundoff
	}
	if t.DType >= tensor.Float32 {
		for _, narrow := range []tensor.DType{tensor.BFloat16, tensor.Float16} {
			if allFit(t.DType, head[:min(len(head), precisionSample*t.DType.Width())], narrow, slack) {
				return Precision{narrow.String(), narrow.Roundoff()}
			}
		}
	}
	return stored
}

func allFit(stored tensor.DType, raw []byte, narrow tensor.DType, slack float64) bool {
	telling := make([]float64, 0, minTelling)
	for element := range slices.Chunk(raw, stored.Width()) {
		value := stored.Value(element)
		if math.Abs(narrow.Round(value)-value) > slack*math.Abs(value) {
			return false
		}
		if len(telling) < minTelling && isFinite(value) && value != math.Trunc(value) && !slices.Contains(telling, value) {
			telling = append(telling, value)
		}
	}
	return len(telling) == minTelling
}
