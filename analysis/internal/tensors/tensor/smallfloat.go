package tensor

import (
	"math"
	"sync"
)

// specials says which bit patterns of a small float are not numbers.
type specials uint8

const (
	ieee          specials = iota // the largest exponent holds infinity and NaN
	allOnesIsNaN                  // no infinity
	minusZeroNaN                  // no infinity and no -0
	allAreNumbers                 // neither infinity nor NaN
)

// A layout describes a float of at most 16 bits.
type layout struct {
	exponentBits, fractionBits, bias int
	specials                         specials
}

var layouts = map[DType]layout{
	Float4E2M1: {2, 1, 1, allAreNumbers}, Float8E8M0: {8, 0, 127, allOnesIsNaN},
	Float8E4M3: {4, 3, 7, allOnesIsNaN}, Float8E4M3FNUZ: {4, 3, 8, minusZeroNaN},
	Float8E5M2: {5, 2, 15, ieee}, Float8E5M2FNUZ: {5, 2, 16, minusZeroNaN},
	Float16: {5, 10, 15, ieee}, BFloat16: {8, 7, 127, ieee},
}

// smallFloats holds the value of every bit pattern of each small float, made on first use.
var smallFloats = func() (tables [len(dtypes)]func() []float32) {
	for d, l := range layouts {
		tables[d] = sync.OnceValue(func() []float32 {
			table := make([]float32, 1<<dtypes[d].bits)
			for bits := range table {
				table[bits] = float32(l.decode(bits))
			}
			return table
		})
	}
	return tables
}()

func (l layout) decode(bits int) float64 {
	signBit := 1 << (l.exponentBits + l.fractionBits)
	one := 1 << l.fractionBits
	magnitude := bits & (signBit - 1)
	exponent := magnitude >> l.fractionBits
	fraction := magnitude & (one - 1)
	var value float64
	switch top := exponent == 1<<l.exponentBits-1; {
	case l.specials == ieee && top && fraction == 0:
		value = math.Inf(1)
	case l.specials == ieee && top, l.specials == allOnesIsNaN && magnitude == signBit-1, l.specials == minusZeroNaN && bits == signBit:
		return math.NaN()
	case exponent == 0 && l.fractionBits > 0:
		value = math.Ldexp(float64(fraction), 1-l.bias-l.fractionBits)
	default:
		value = math.Ldexp(float64(one+fraction), exponent-l.bias-l.fractionBits)
	}
	if bits&signBit != 0 {
		return -value
	}
	return value
}

// encode rounds to the nearest value of an IEEE layout, with ties to even.
func (l layout) encode(value float64) (bits int) {
	infinity := (1<<l.exponentBits - 1) << l.fractionBits
	switch size := math.Abs(value); {
	case math.IsNaN(value):
		return infinity | 1<<(l.fractionBits-1)
	case math.IsInf(size, 0):
		bits = infinity
	case size > 0:
		exponent := max(math.Ilogb(size), 1-l.bias)
		// The hidden bit adds one to the exponent field, as does a fraction that rounds up to the next power of two.
		bits = min((exponent+l.bias-1)<<l.fractionBits+int(math.RoundToEven(math.Ldexp(size, l.fractionBits-exponent))), infinity)
	}
	if math.Signbit(value) {
		bits |= 1 << (l.exponentBits + l.fractionBits)
	}
	return bits
}
