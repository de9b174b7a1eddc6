package harness

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/cuda/cudatype"
)

// maxEchoed is how much of a wrong value an error repeats.
const maxEchoed = 80

// Argument is what one parameter of the kernel gets: a scalar if it has a Value, and otherwise a buffer on the device.
type Argument struct {
	Name        string    `json:"name" jsonschema_description:"For messages, and for the buffer's own random stream."`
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

// A binding is an argument as C++. Nothing in it is the user's text, except as checked names and escaped literals.
type binding struct {
	// accepts is a constant expression on PARAMETER, and complaint says what is wrong if it is false.
	accepts, complaint string
	// setter and value give the parameter its value. A null pointer needs neither.
	setter, value string
	header        string
	bytes         int64
	random        bool
}

var argumentName = regexp.MustCompile(`^[A-Za-z0-9_.]{1,64}$`)

func (a Argument) invalid(format string, args ...any) error {
	return analysis.Errorf(analysis.InvalidArgument, "the kernel's argument %q %s", phrase.Shorten(a.Name, maxEchoed), fmt.Sprintf(format, args...))
}

func (a Argument) elementType() (cudatype.Type, error) {
	found, ok := cudatype.Named(a.Dtype)
	if ok {
		return found, nil
	}
	var names []string
	for _, known := range cudatype.All {
		names = append(names, known.Name)
	}
	return found, a.invalid("has the dtype %q. Pass one of %s. For a packed or custom type, pass its bytes as uint8 with reinterpret.", phrase.Shorten(a.Dtype, maxEchoed), strings.Join(names, ", "))
}

func (a Argument) bindScalar() (binding, error) {
	if len(a.Shape)+len(a.Values) > 0 || a.Min != nil || a.Max != nil || a.Reinterpret || cmp.Or(a.Fill, a.Path, a.TensorKey) != "" {
		return binding{}, a.invalid("has a value, which makes it a scalar, and a buffer's fields too. Remove one or the other; for a buffer of one constant, set min and max to it.")
	}
	if a.Value == "nullptr" {
		return binding{accepts: "gpudiag::takes_buffer<PARAMETER, void>()", complaint: "is nullptr, and its parameter is not a pointer"}, nil
	}
	text := cmp.Or(map[string]string{"true": "1", "false": "0"}[strings.ToLower(a.Value)], a.Value)
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(number) {
		return binding{}, a.invalid("has the value %q. Pass a plain number such as 128 or 1e-6, true, false or nullptr.", phrase.Shorten(a.Value, maxEchoed))
	}
	whole, isWhole := integerLiteral(text)
	asReal := binding{accepts: "gpudiag::takes_real<PARAMETER>()", complaint: "is a floating-point number, and its parameter is not", setter: "set_scalar", value: realLiteral(number)}
	asInteger := binding{accepts: "gpudiag::takes_integer<PARAMETER>(" + whole + ")", complaint: "is an integer, and its parameter is not an integer that holds it", setter: "set_scalar", value: whole}
	if a.Dtype == "" {
		if !isWhole {
			return asReal, nil
		}
		asInteger.accepts = asInteger.accepts + " || " + asReal.accepts
		asInteger.complaint = "is an integer, and its parameter is not a number that holds it"
		return asInteger, nil
	}
	element, err := a.elementType()
	switch {
	case err != nil:
		return binding{}, err
	case element.Integer && isWhole && number >= element.Min && number <= element.Max:
		return asInteger, nil
	case !element.Integer && (math.IsInf(number, 0) || holds(element, number)):
		return asReal, nil
	}
	return binding{}, a.invalid("has the value %s, which is no %s. Correct the value or the dtype.", phrase.Shorten(a.Value, maxEchoed), element.Name)
}

// holds reports whether a number that came as JSON is exactly, or for a floating type nearly, a value of the type.
func holds(element cudatype.Type, number float64) bool {
	const exactInJSON = 1 << 53
	return number >= element.Min && number <= element.Max && (!element.Integer || (number == math.Trunc(number) && math.Abs(number) <= exactInJSON))
}

func integerLiteral(text string) (literal string, ok bool) {
	if signed, err := strconv.ParseInt(text, 10, 64); err == nil {
		if signed == math.MinInt64 {
			return "INT64_MIN", true // C++ has no literal for it
		}
		return fmt.Sprintf("%dLL", signed), true
	}
	unsigned, err := strconv.ParseUint(text, 10, 64)
	return fmt.Sprintf("%dULL", unsigned), err == nil
}

func realLiteral(number float64) string {
	text := strconv.FormatFloat(number, 'g', -1, 64)
	if !strings.ContainsAny(text, ".eI") {
		text += ".0"
	}
	return strings.Replace(text, "Inf", "HUGE_VAL", 1)
}

// stringLiteral escapes in octal, which unlike hexadecimal cannot swallow the next character.
func stringLiteral(text string) string {
	var literal strings.Builder
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || strings.IndexByte(`"\?`, b) >= 0 {
			fmt.Fprintf(&literal, `\%03o`, b)
		} else {
			literal.WriteByte(b)
		}
	}
	return `"` + literal.String() + `"`
}

func joined[Item any](items []Item, format func(Item) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = format(item)
	}
	return strings.Join(texts, ", ")
}

func dimensions(shape []int64) string {
	return joined(shape, func(dimension int64) string { return strconv.FormatInt(dimension, 10) })
}
