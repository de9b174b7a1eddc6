package trtdata

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Tensor is an input or output of a layer.
type Tensor struct {
	Name string
	// Dims is nil if unknown, and holds -1 for a dynamic dimension.
	Dims []int64
	Type Precision
	// Layout is TensorRT's sentence for it. Compiler layers have none.
	Layout string
	// Computed is set on an input that is not a weight: a port, or what another layer worked out.
	Computed bool

	// hasWriter is set on an input that an earlier layer writes.
	hasWriter bool
}

// Precision is a data type. It is empty if unknown.
type Precision string

// The data types that arithmetic is done in.
const (
	FP32 Precision = "fp32"
	FP16 Precision = "fp16"
	BF16 Precision = "bf16"
	FP8  Precision = "fp8"
	FP4  Precision = "fp4"
	Int8 Precision = "int8"
	Int4 Precision = "int4"
)

var precisionWords = map[string]Precision{
	"fp32": FP32, "float": FP32, "float32": FP32,
	"fp16": FP16, "half": FP16, "float16": FP16,
	"bf16": BF16, "bfloat16": BF16,
	"fp8": FP8, "e4m3": FP8, "fp8e4m3": FP8,
	"fp4": FP4, "e2m1": FP4, "fp4e2m1": FP4,
	"fp64": "fp64", "double": "fp64",
	"int8": Int8, "int4": Int4,
	"e8m0": "e8m0", "uint8": "uint8", "int32": "int32", "int64": "int64", "bool": "bool",
}

var precisionBits = map[Precision]int{
	FP32: 32, FP16: 16, BF16: 16, FP8: 8, FP4: 4, Int8: 8, Int4: 4,
	"e8m0": 8, "uint8": 8, "int32": 32, "int64": 64, "bool": 8, "fp64": 64,
}

// PrecisionIn finds the type word in a bare type or in a sentence about a format.
func PrecisionIn(text string) Precision {
	isSeparator := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for word := range strings.FieldsFuncSeq(text, isSeparator) {
		if precision, ok := precisionWords[strings.ToLower(word)]; ok {
			return precision
		}
	}
	return ""
}

// Bits is 0 for an unknown type.
func (p Precision) Bits() int { return precisionBits[p] }

// IsArithmetic tells the types of activations from those of indices and masks.
func (p Precision) IsArithmetic() bool {
	switch p {
	case FP32, FP16, BF16, FP8, FP4, Int8, Int4:
		return true
	}
	return false
}

// IsQuantized reports whether the type needs scales.
func (p Precision) IsQuantized() bool { return p.IsArithmetic() && p.Bits() <= 8 }

// IsDynamic reports whether a dimension is left open.
func (t Tensor) IsDynamic() bool {
	return slices.ContainsFunc(t.Dims, func(d int64) bool { return d < 0 })
}

// Elements has no meaning for a dynamic tensor.
func (t Tensor) Elements() float64 { return product(t.Dims) }

// Bytes leaves out the padding of a vectorised layout.
func (t Tensor) Bytes() (bytes float64, known bool) {
	if t.Dims == nil || t.IsDynamic() || t.Type.Bits() == 0 {
		return 0, false
	}
	return product(t.Dims) * float64(t.Type.Bits()) / 8, true
}

// Shape writes dimensions as trtexec does, such as 1x3x224x224.
func Shape(dims []int64) string {
	if dims != nil && len(dims) == 0 {
		return "scalar"
	}
	parts := make([]string, len(dims))
	for i, dim := range dims {
		parts[i] = strconv.FormatInt(dim, 10)
	}
	return strings.Join(parts, "x")
}

func product(dims []int64) float64 {
	total := 1.0
	for _, dim := range dims {
		total *= float64(dim)
	}
	return total
}

// Precision is the type that the layer computes in: that of its main activation, or else of its first tensor.
// A region's inside is hidden and a reformat has two types, so neither has one.
func (l *Layer) Precision() Precision { return l.precision }

func (l *Layer) mainPrecision() Precision {
	if l.Op == Opaque || l.Op == Reformat {
		return ""
	}
	var first Precision
	for _, tensors := range [][]Tensor{l.Inputs, l.Outputs} {
		if main := l.mainActivation(tensors); main != nil {
			return main.Type
		}
		for _, tensor := range tensors {
			first = cmp.Or(first, tensor.Type)
		}
	}
	return first
}

// mainActivation is the first one. For a generated kernel, whose first may be a row of statistics, it is the largest.
func (l *Layer) mainActivation(tensors []Tensor) (main *Tensor) {
	for i, tensor := range tensors {
		switch {
		case !tensor.Type.IsArithmetic():
		case l.Type != "kgen":
			return &tensors[i]
		case main == nil || math.Abs(tensor.Elements()) > math.Abs(main.Elements()):
			main = &tensors[i]
		}
	}
	return main
}

// Conversion gives the types of the first input and the first output, if both are known.
func (l *Layer) Conversion() (from, to Precision) {
	if len(l.Inputs) == 0 || len(l.Outputs) == 0 {
		return "", ""
	}
	from = l.Inputs[0].Type
	to = l.Outputs[0].Type
	if from == "" || to == "" {
		return "", ""
	}
	return from, to
}
