package tensor

import (
	"encoding/binary"
	"math"
	"strconv"
)

// DType is the type of a tensor's elements.
type DType uint8

// The types that some dump format has.
const (
	Bool DType = iota
	Int4
	Uint4
	Int8
	Uint8
	Int16
	Uint16
	Int32
	Uint32
	Int64
	Uint64
	Float4E2M1
	Float8E4M3
	Float8E4M3FNUZ
	Float8E5M2
	Float8E5M2FNUZ
	Float8E8M0
	Float16
	BFloat16
	Float32
	Float64
)

var dtypes = [...]struct {
	name        string // as NumPy and ml_dtypes spell it
	bits        int
	signed      bool
	significand int // bits, with the hidden one; 0 for an integer
}{
	Bool: {"bool", 8, false, 0}, Int4: {"int4", 4, true, 0}, Uint4: {"uint4", 4, false, 0},
	Int8: {"int8", 8, true, 0}, Uint8: {"uint8", 8, false, 0}, Int16: {"int16", 16, true, 0}, Uint16: {"uint16", 16, false, 0},
	Int32: {"int32", 32, true, 0}, Uint32: {"uint32", 32, false, 0}, Int64: {"int64", 64, true, 0}, Uint64: {"uint64", 64, false, 0},
	Float4E2M1: {"float4_e2m1fn", 4, true, 2}, Float8E8M0: {"float8_e8m0fnu", 8, false, 1},
	Float8E4M3: {"float8_e4m3fn", 8, true, 4}, Float8E4M3FNUZ: {"float8_e4m3fnuz", 8, true, 4},
	Float8E5M2: {"float8_e5m2", 8, true, 3}, Float8E5M2FNUZ: {"float8_e5m2fnuz", 8, true, 3},
	Float16: {"float16", 16, true, 11}, BFloat16: {"bfloat16", 16, true, 8},
	Float32: {"float32", 32, true, 24}, Float64: {"float64", 64, true, 53},
}

// DTypeNamed finds a type by NumPy's name for it, which is PyTorch's too.
func DTypeNamed(name string) (DType, bool) {
	for d, known := range dtypes {
		if known.name == name {
			return DType(d), true
		}
	}
	return 0, false
}

func (d DType) String() string { return dtypes[d].name }

// Width is the bytes of one element as a Reader gives it. A file packs 4-bit elements in pairs.
func (d DType) Width() int { return (dtypes[d].bits + 7) / 8 }

// Bytes is the size in a file of count elements.
func (d DType) Bytes(count int64) int64 { return (count*int64(dtypes[d].bits) + 7) / 8 }

// Packed reports whether two elements share a byte in a file.
func (d DType) Packed() bool { return dtypes[d].bits == 4 }

// Integer reports whether the type is an integer or a boolean.
func (d DType) Integer() bool { return dtypes[d].significand == 0 }

// Roundoff is the largest relative error of rounding to the type, and 0 for an integer.
func (d DType) Roundoff() float64 {
	if d.Integer() {
		return 0
	}
	return math.Ldexp(1, -dtypes[d].significand)
}

// Whole is an integer element without loss, whatever its type.
type Whole struct {
	Negative bool
	Bits     uint64 // in two's complement
}

// Whole reads the integer element at the start of raw.
func (d DType) Whole(raw []byte) Whole {
	var word [8]byte
	copy(word[:], raw[:d.Width()])
	bits := binary.LittleEndian.Uint64(word[:])
	if d == Bool {
		return Whole{Bits: min(bits, 1)}
	}
	if unused := 64 - dtypes[d].bits; dtypes[d].signed {
		extended := int64(bits<<unused) >> unused
		return Whole{Negative: extended < 0, Bits: uint64(extended)}
	}
	return Whole{Bits: bits}
}

// Value reads the element at the start of raw.
func (d DType) Value(raw []byte) float64 {
	switch {
	case d == Float64:
		return math.Float64frombits(binary.LittleEndian.Uint64(raw))
	case d == Float32:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(raw)))
	case d.Integer():
		whole := d.Whole(raw)
		if whole.Negative {
			return float64(int64(whole.Bits))
		}
		return float64(whole.Bits)
	case d.Width() == 2:
		return float64(smallFloats[d]()[binary.LittleEndian.Uint16(raw)])
	}
	return float64(smallFloats[d]()[raw[0]])
}

// Text writes the element at the start of raw, so that it reads back the same.
func (d DType) Text(raw []byte) string {
	if d.Integer() {
		whole := d.Whole(raw)
		if whole.Negative {
			return strconv.FormatInt(int64(whole.Bits), 10)
		}
		return strconv.FormatUint(whole.Bits, 10)
	}
	switch value := d.Value(raw); {
	case math.IsNaN(value):
		return "nan"
	case math.IsInf(value, 1):
		return "inf"
	case math.IsInf(value, -1):
		return "-inf"
	case d == Float64:
		return strconv.FormatFloat(value, 'g', -1, 64)
	default:
		return strconv.FormatFloat(value, 'g', -1, 32)
	}
}

// Append writes value as an element, rounding to the nearest. Of the small floats it knows float16 and bfloat16.
func (d DType) Append(raw []byte, value float64) []byte {
	var bits uint64
	switch d {
	case Float64:
		bits = math.Float64bits(value)
	case Float32:
		bits = uint64(math.Float32bits(float32(value)))
	case Float16, BFloat16:
		bits = uint64(layouts[d].encode(value))
	default:
		bits = uint64(int64(value))
	}
	for i := range d.Width() {
		raw = append(raw, byte(bits>>(8*i)))
	}
	return raw
}

// Round is value after a trip through the type, which has to be one that Append knows.
func (d DType) Round(value float64) float64 {
	var word [8]byte
	return d.Value(d.Append(word[:0], value))
}
