// Package cudatype knows each element type by its names in PyTorch, CUDA C++ and safetensors.
package cudatype

import (
	"math"
	"slices"
	"strings"
)

// Type is an element type.
type Type struct {
	// Name is PyTorch's, which flashinfer-trace uses too.
	Name        string
	Cpp         string
	Safetensors string
	Bytes       int64
	Integer     bool
	// Min and Max bound its finite values.
	Min, Max float64
	// Header declares Cpp, if the CUDA runtime does not.
	Header  string
	aliases []string
}

func floating(name, cpp, safetensors string, bytes int64, most float64, header string, aliases ...string) Type {
	return Type{
		Name:        name,
		Cpp:         cpp,
		Safetensors: safetensors,
		Bytes:       bytes,
		Min:         -most,
		Max:         most,
		Header:      header,
		aliases:     aliases,
	}
}

func integer(name, safetensors string, bytes int64, least, most float64, aliases ...string) Type {
	return Type{
		Name:        name,
		Cpp:         "std::" + name + "_t",
		Safetensors: safetensors,
		Bytes:       bytes,
		Integer:     true,
		Min:         least,
		Max:         most,
		aliases:     aliases,
	}
}

// All lists the types.
var All = []Type{
	floating("float64", "double", "F64", 8, math.MaxFloat64, "", "fp64"),
	floating("float32", "float", "F32", 4, math.MaxFloat32, "", "fp32"),
	floating("float16", "__half", "F16", 2, 65504, "cuda_fp16.h", "fp16", "half"),
	floating("bfloat16", "__nv_bfloat16", "BF16", 2, 0x1.fep127, "cuda_bf16.h"),
	floating("float8_e4m3fn", "__nv_fp8_e4m3", "F8_E4M3", 1, 448, "cuda_fp8.h", "float8_e4m3"),
	floating("float8_e5m2", "__nv_fp8_e5m2", "F8_E5M2", 1, 57344, "cuda_fp8.h"),
	integer("int64", "I64", 8, math.MinInt64, math.MaxInt64),
	integer("int32", "I32", 4, math.MinInt32, math.MaxInt32, "int"),
	integer("int16", "I16", 2, math.MinInt16, math.MaxInt16),
	integer("int8", "I8", 1, math.MinInt8, math.MaxInt8),
	integer("uint64", "U64", 8, 0, math.MaxUint64),
	integer("uint32", "U32", 4, 0, math.MaxUint32),
	integer("uint16", "U16", 2, 0, math.MaxUint16),
	integer("uint8", "U8", 1, 0, math.MaxUint8),
	{Name: "bool", Cpp: "bool", Safetensors: "BOOL", Bytes: 1, Integer: true, Max: 1},
}

// Named finds a type by any of its names, in upper or lower case.
func Named(name string) (Type, bool) {
	matches := func(known string) bool { return strings.EqualFold(known, name) }
	for _, t := range All {
		if matches(t.Name) || matches(t.Cpp) || matches(t.Safetensors) || slices.ContainsFunc(t.aliases, matches) {
			return t, true
		}
	}
	return Type{}, false
}

// NeedsRange reports whether random values of the type have no safe default.
// Wide integers are mostly indices and lengths.
func (t Type) NeedsRange() bool { return t.Integer && t.Bytes > 1 }

// maxTensorBytes is more than any memory holds, and far from an overflow.
const maxTensorBytes = 1 << 50

// Size is the bytes of a tensor with elements of elementBytes. It fails for a negative dimension or a huge size.
func Size(shape []int64, elementBytes int64) (bytes int64, ok bool) {
	bytes = elementBytes
	for _, dimension := range shape {
		if dimension < 0 || (dimension > 0 && bytes > maxTensorBytes/dimension) {
			return 0, false
		}
		bytes *= dimension
	}
	return bytes, true
}
