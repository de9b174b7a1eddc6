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
	Bool:           {name: "bool", bits: 8},
	Int4:           {name: "int4", bits: 4, signed: true},
	Uint4:          {name: "uint4", bits: 4},
	Int8:           {name: "int8", bits: 8, signed: true},
	Uint8:          {name: "uint8", bits: 8},
	Int16:          {name: "int16", bits: 16, signed: true},
	Uint16:         {name: "uint16", bits: 16},
	Int32:          {name: "int32", bits: 32, signed: true},
	Uint32:         {name: "uint32", bits: 32},
	Int64:          {name: "int64", bits: 64, signed: true},
	Uint64:         {name: "uint64", bits: 64},
	Float4E2M1:     {name: "float4_e2m1fn", bits: 4, signed: true, significand: 2},
	Float8E4M3:     {name: "float8_e4m3fn", bits: 8, signed: true, significand: 4},
	Float8E4M3FNUZ: {name: "float8_e4m3fnuz", bits: 8, signed: true, significand: 4},
	Float8E5M2:     {name: "float8_e5m2", bits: 8, signed: true, significand: 3},
	Float8E5M2FNUZ: {name: "float8_e5m2fnuz", bits: 8, signed: true, significand: 3},
	Float8E8M0:     {name: "float8_e8m0fnu", bits: 8, significand: 1},
	Float16:        {name: "float16", bits: 16, signed: true, significand: 11},
	BFloat16:       {name: "bfloat16", bits: 16, signed: true, significand: 8},
	Float32:        {name: "float32", bits: 32, signed: true, significand: 24},
	Float64:        {name: "float64", bits: 64, signed: true, significand: 53},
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

// FitsFloat32 reports whether the type is a float whose every value a float32 holds.
func (d DType) FitsFloat32() bool { return !d.Integer() && d != Float64 }

// ExactInt is an integer element without loss, whatever its type.
type ExactInt struct {
	Negative bool
	Bits     uint64 // in two's complement
}

// ExactInt reads the integer element at the start of raw.
func (d DType) ExactInt(raw []byte) ExactInt {
	var word [8]byte
	copy(word[:], raw[:d.Width()])
	bits := binary.LittleEndian.Uint64(word[:])
	switch {
	case d == Bool:
		return ExactInt{Bits: min(bits, 1)}
	case dtypes[d].signed:
		unused := 64 - dtypes[d].bits
		extended := int64(bits<<unused) >> unused
		return ExactInt{Negative: extended < 0, Bits: uint64(extended)}
	}
	return ExactInt{Bits: bits}
}

// Value reads the element at the start of raw.
func (d DType) Value(raw []byte) float64 {
	switch {
	case d == Float64:
		return math.Float64frombits(binary.LittleEndian.Uint64(raw))
	case d == Float32:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(raw)))
	case d.Integer():
		exact := d.ExactInt(raw)
		if exact.Negative {
			return float64(int64(exact.Bits))
		}
		return float64(exact.Bits)
	case d.Width() == 2:
		return float64(smallFloats[d]()[binary.LittleEndian.Uint16(raw)])
	}
	return float64(smallFloats[d]()[raw[0]])
}

// Text writes the element at the start of raw, so that it reads back the same.
func (d DType) Text(raw []byte) string {
	if d.Integer() {
		exact := d.ExactInt(raw)
		if exact.Negative {
			return strconv.FormatInt(int64(exact.Bits), 10)
		}
		return strconv.FormatUint(exact.Bits, 10)
	}
	value := d.Value(raw)
	switch {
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
		bits = uint64(floatFormats[d].encode(value))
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
