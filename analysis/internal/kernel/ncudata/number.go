package ncudata

import "math"

// Number is a measurement that may be missing. The zero Number is missing, not 0.
// Arithmetic on a missing Number gives a missing one, and no comparison holds for it.
type Number struct {
	Value float64
	Known bool
}

// Measured wraps a value. NaN and infinity, which ncu stores after a failed pass, count as missing.
func Measured(value float64) Number {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return Number{}
	}
	return Number{Value: value, Known: true}
}

// Plus adds.
func (n Number) Plus(other Number) Number { return n.with(other, n.Value+other.Value) }

// Minus subtracts, and stops at 0: figures from two replay passes can cross.
func (n Number) Minus(other Number) Number { return n.with(other, max(n.Value-other.Value, 0)) }

// Times multiplies.
func (n Number) Times(other Number) Number { return n.with(other, n.Value*other.Value) }

// Scaled multiplies by a constant.
func (n Number) Scaled(factor float64) Number { return n.with(n, n.Value*factor) }

// Over divides. Division by 0 gives a missing Number.
func (n Number) Over(other Number) Number { return n.with(other, n.Value/other.Value) }

// PercentOf is the share of whole, from 0 to 100.
func (n Number) PercentOf(whole Number) Number { return n.Over(whole).Scaled(100) }

// Or is the Number itself, or other if it is missing.
func (n Number) Or(other Number) Number {
	if n.Known {
		return n
	}
	return other
}

// AtLeast reports whether it was measured and reaches the limit.
func (n Number) AtLeast(limit float64) bool { return n.Known && n.Value >= limit }

// Below reports whether it was measured and stays under the limit.
func (n Number) Below(limit float64) bool { return n.Known && n.Value < limit }

func (n Number) with(other Number, result float64) Number {
	if !n.Known || !other.Known {
		return Number{}
	}
	return Measured(result)
}
