package tensor

import (
	"math"
	"sync"
)

// specialValues says which bit patterns of a small float are not numbers.
type specialValues uint8

const (
	ieee           specialValues = iota // the largest exponent holds infinity and NaN
	allOnesIsNaN                        // no infinity
	minusZeroIsNaN                      // no infinity and no -0
	allAreNumbers                       // neither infinity nor NaN
)

// A floatFormat describes a float of at most 16 bits.
type floatFormat struct {
	exponentBits, fractionBits, bias int
	special                          specialValues
}

var floatFormats = map[DType]floatFormat{
	Float4E2M1:     {exponentBits: 2, fractionBits: 1, bias: 1, special: allAreNumbers},
	Float8E4M3:     {exponentBits: 4, fractionBits: 3, bias: 7, special: allOnesIsNaN},
	Float8E4M3FNUZ: {exponentBits: 4, fractionBits: 3, bias: 8, special: minusZeroIsNaN},
	Float8E5M2:     {exponentBits: 5, fractionBits: 2, bias: 15, special: ieee},
	Float8E5M2FNUZ: {exponentBits: 5, fractionBits: 2, bias: 16, special: minusZeroIsNaN},
	Float8E8M0:     {exponentBits: 8, fractionBits: 0, bias: 127, special: allOnesIsNaN},
	Float16:        {exponentBits: 5, fractionBits: 10, bias: 15, special: ieee},
	BFloat16:       {exponentBits: 8, fractionBits: 7, bias: 127, special: ieee},
}

// smallFloats gives the value of every bit pattern of each small float. A table is made on first use.
var smallFloats = func() (tables [len(dtypes)]func() []float32) {
	for dtype, format := range floatFormats {
		tables[dtype] = sync.OnceValue(func() []float32 {
			table := make([]float32, 1<<dtypes[dtype].bits)
			for bits := range table {
				table[bits] = float32(format.decode(bits))
			}
			return table
		})
	}
	return tables
}()

func (f floatFormat) signBit() int { return 1 << (f.exponentBits + f.fractionBits) }

// infinity is its bit pattern in an IEEE format. Larger ones are NaN.
func (f floatFormat) infinity() int { return (1<<f.exponentBits - 1) << f.fractionBits }

func (f floatFormat) isNaN(bits int) bool {
	allOnes := f.signBit() - 1
	switch f.special {
	case ieee:
		return bits&allOnes > f.infinity()
	case allOnesIsNaN:
		return bits&allOnes == allOnes
	case minusZeroIsNaN:
		return bits == f.signBit()
	default:
		return false
	}
}

func (f floatFormat) decode(bits int) float64 {
	if f.isNaN(bits) {
		return math.NaN()
	}
	hiddenBit := 1 << f.fractionBits
	magnitude := bits & (f.signBit() - 1)
	exponent := magnitude >> f.fractionBits
	fraction := magnitude & (hiddenBit - 1)
	var value float64
	switch {
	case f.special == ieee && magnitude == f.infinity():
		value = math.Inf(1)
	case exponent == 0 && f.fractionBits > 0: // subnormal
		value = math.Ldexp(float64(fraction), 1-f.bias-f.fractionBits)
	default:
		value = math.Ldexp(float64(hiddenBit+fraction), exponent-f.bias-f.fractionBits)
	}
	if bits&f.signBit() != 0 {
		return -value
	}
	return value
}

// encode rounds to the nearest value of an IEEE format, with ties to even.
func (f floatFormat) encode(value float64) (bits int) {
	magnitude := math.Abs(value)
	switch {
	case math.IsNaN(value):
		quietBit := 1 << (f.fractionBits - 1)
		return f.infinity() | quietBit
	case math.IsInf(magnitude, 0):
		bits = f.infinity()
	case magnitude > 0:
		exponent := max(math.Ilogb(magnitude), 1-f.bias)
		significand := int(math.RoundToEven(math.Ldexp(magnitude, f.fractionBits-exponent)))
		// The hidden bit adds one to the exponent field, as does a fraction that rounds up to the next power of two.
		bits = (exponent+f.bias-1)<<f.fractionBits + significand
		bits = min(bits, f.infinity())
	}
	if math.Signbit(value) {
		bits |= f.signBit()
	}
	return bits
}
