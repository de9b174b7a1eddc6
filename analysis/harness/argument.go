package harness

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/cuda/cudatype"
)

const (
	// maxQuoted is how much of a wrong value an error repeats.
	maxQuoted = 80
	// maxExactInteger is the end of the range in which a float64, and so a number from JSON, holds every integer.
	maxExactInteger = 1 << 53
)

// Checks from launch.h that several kinds of argument use.
const (
	takesAnyPointer = "gpudiag::takes_buffer<PARAMETER, void>()"
	takesFloat      = "gpudiag::takes_real<PARAMETER>()"
)

// Argument is what one parameter of the kernel gets: a scalar if it has a Value, and otherwise a device buffer.
type Argument struct {
	Name        string    `json:"name" jsonschema_description:"Used in messages, and to seed the buffer's random values."`
	Dtype       string    `json:"dtype,omitempty" jsonschema_description:"Such as float32, float16, bfloat16, float8_e4m3fn, int32 or bool. A scalar without it takes its parameter's type."`
	Value       string    `json:"value,omitempty" jsonschema_description:"Makes it a scalar: a number, true, false or nullptr."`
	Shape       []int64   `json:"shape,omitempty" jsonschema_description:"A buffer's dimensions. With path it is checked against the file, and may be left out."`
	Fill        string    `json:"fill,omitempty" jsonschema:"enum=random,enum=zeros,enum=iota" jsonschema_description:"random (the default) is uniform from min to max. iota is 0, 1, 2 and so on."`
	Min         *float64  `json:"min,omitempty" jsonschema_description:"Default: -1 for floats, and 0 for integers of 16 bits or more."`
	Max         *float64  `json:"max,omitempty" jsonschema_description:"Inclusive. Default: 1 for floats. Integers of 16 bits or more need it, since they may be indices."`
	Values      []float64 `json:"values,omitempty" jsonschema_description:"A small buffer's elements, such as row offsets."`
	Path        string    `json:"path,omitempty" jsonschema_description:"A safetensors file with the buffer's contents."`
	TensorKey   string    `json:"tensor_key,omitempty" jsonschema_description:"The tensor in that file. Default: name."`
	Reinterpret bool      `json:"reinterpret,omitempty" jsonschema_description:"The parameter points to another type, such as float4 or a library's half."`
}

// A binding is an argument as C++. The user's text is in it only as validated names and escaped literals.
type binding struct {
	// check is a constant expression on the type PARAMETER, and mismatch says what is wrong if it is false.
	check, mismatch string
	// setter and value give the parameter its value. A null pointer needs neither.
	setter, value string

	// The rest describes a buffer. header declares its element type, and tensor is set if it is read from a file.
	header string
	tensor *storedTensor
	bytes  int64
	random bool
}

var argumentName = regexp.MustCompile(`^[A-Za-z0-9_.]{1,64}$`)

func short(text string) string { return phrase.Shorten(text, maxQuoted) }

func bindArguments(ctx context.Context, arguments []Argument) (bindings []binding, err error) {
	usedNames := map[string]bool{}
	for _, argument := range arguments {
		if !argumentName.MatchString(argument.Name) || usedNames[argument.Name] {
			return nil, argument.invalid(
				"has an invalid or duplicate name. Use a unique one of up to 64 letters, digits, underscores and dots.")
		}
		usedNames[argument.Name] = true

		bound, err := argument.bind(ctx)
		if err != nil {
			return nil, err
		}
		bindings = append(bindings, bound)
	}
	return bindings, nil
}

func (a Argument) bind(ctx context.Context) (binding, error) {
	if a.Value != "" {
		return a.bindScalar()
	}
	return a.bindBuffer(ctx)
}

// invalid completes a sentence whose subject is the argument.
func (a Argument) invalid(problem string) error {
	return analysis.Errorf(analysis.InvalidArgument, "the kernel's argument %q %s", short(a.Name), problem)
}

func (a Argument) elementType() (cudatype.Type, error) {
	if element, ok := cudatype.Named(a.Dtype); ok {
		return element, nil
	}
	var names []string
	for _, known := range cudatype.All {
		names = append(names, known.Name)
	}
	return cudatype.Type{}, a.invalid(fmt.Sprintf(
		"has the dtype %q. Pass one of %s. For a packed or custom type, pass its bytes as uint8 with reinterpret.",
		short(a.Dtype), strings.Join(names, ", ")))
}

func inRange(element cudatype.Type, number float64) bool {
	return number >= element.Min && number <= element.Max
}

// isRepresentable reports whether a number from JSON is a value of the type. A floating type may round it.
func isRepresentable(element cudatype.Type, number float64) bool {
	if !element.Integer {
		return inRange(element, number)
	}
	isExactInteger := number == math.Trunc(number) && math.Abs(number) <= maxExactInteger
	return isExactInteger && inRange(element, number)
}
