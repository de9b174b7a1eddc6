package harness

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/cuda/cudatype"
)

const (
	// maxBufferBytes is above the memory of any GPU, so more is a mistake in the shape.
	maxBufferBytes = 1 << 40
	// maxValues keeps the generated source quick to compile.
	maxValues = 4096
)

// A fillCall is a call of the function in buffers.h that creates and fills a buffer.
type fillCall struct {
	function string
	// arguments are C++, and follow the buffer's name and shape.
	arguments []string
}

func (a Argument) bindBuffer(ctx context.Context) (binding, error) {
	if err := a.checkBufferFields(); err != nil {
		return binding{}, err
	}
	var stored *storedTensor
	switch {
	case a.Path != "":
		var err error
		stored, err = findTensor(ctx, a)
		if err != nil {
			return binding{}, err
		}
		a.Dtype = stored.Dtype
		a.Shape = stored.Shape
	case len(a.Shape) == 0:
		a.Shape = []int64{int64(len(a.Values))}
	}

	element, err := a.elementType()
	if err != nil {
		return binding{}, err
	}
	bytes, err := a.bufferBytes(element)
	if err != nil {
		return binding{}, err
	}
	fill, err := a.chooseFill(element, bytes/element.Bytes, stored)
	if err != nil {
		return binding{}, err
	}

	bound := a.bufferBinding(element, fill)
	bound.bytes = bytes
	bound.tensor = stored
	return bound, nil
}

func (a Argument) bufferBinding(element cudatype.Type, fill fillCall) binding {
	arguments := append([]string{stringLiteral(a.Name), "{" + dimensions(a.Shape) + "}"}, fill.arguments...)
	bound := binding{
		setter: "set_buffer",
		value:  fmt.Sprintf("gpudiag::%s<%s>(%s)", fill.function, element.Cpp, strings.Join(arguments, ", ")),
		header: element.Header,
		random: fill.function == "uniform",
	}
	if a.Reinterpret {
		bound.check = takesAnyPointer
		bound.mismatch = "is a buffer, and its parameter is not a pointer"
	} else {
		bound.check = fmt.Sprintf("gpudiag::takes_buffer<PARAMETER, %s>()", element.Cpp)
		bound.mismatch = fmt.Sprintf(
			"is a buffer of %s, and its parameter does not point to that type. "+
				"If it points to a vector or wrapper type, set reinterpret",
			element.Name)
	}
	return bound
}

func (a Argument) checkBufferFields() error {
	switch {
	case a.countContentSources() > 1:
		return a.invalid(
			"has more than one source of contents. " +
				"Pass one of path, values, a fill of zeros or iota, or a random fill with min and max.")
	case a.Path != "":
		return nil
	case a.TensorKey != "":
		return a.invalid("has a tensor_key and no path. Pass the safetensors file as path.")
	case len(a.Shape) == 0 && len(a.Values) == 0:
		return a.invalid("has neither a value nor a shape. Pass value for a scalar, or dtype and shape for a buffer.")
	case len(a.Values) > maxValues:
		return analysis.Errorf(analysis.TooLarge,
			"%s lists more than %d values. Put them in a safetensors file and pass path.", a.Name, maxValues)
	}
	return nil
}

func (a Argument) countContentSources() (count int) {
	if a.Path != "" {
		count++
	}
	if len(a.Values) > 0 {
		count++
	}
	if a.Fill == "zeros" || a.Fill == "iota" {
		count++
	}
	if a.Fill == "random" || a.Min != nil || a.Max != nil {
		count++
	}
	return count
}

func (a Argument) bufferBytes(element cudatype.Type) (int64, error) {
	if slices.ContainsFunc(a.Shape, func(dimension int64) bool { return dimension < 0 }) {
		return 0, a.invalid("has a negative dimension. Pass the sizes of one real workload.")
	}
	bytes, ok := cudatype.Size(a.Shape, element.Bytes)
	if !ok || bytes > maxBufferBytes {
		return 0, analysis.Errorf(analysis.TooLarge,
			"%s would take over %d GiB, more than any GPU has. Check its shape.", a.Name, maxBufferBytes>>30)
	}
	return bytes, nil
}

// chooseFill takes the buffer's number of elements, and its tensor if it is read from a file.
func (a Argument) chooseFill(element cudatype.Type, count int64, stored *storedTensor) (fillCall, error) {
	switch {
	case stored != nil:
		arguments := []string{stored.pathExpression(), stringLiteral(stored.key), stringLiteral(stored.Dtype)}
		return fillCall{function: "loaded", arguments: arguments}, nil
	case len(a.Values) > 0:
		return a.listedFill(element, count)
	case a.Fill == "zeros":
		return fillCall{function: "zeros"}, nil
	case a.Fill == "iota":
		return a.iotaFill(element, count)
	case a.Fill == "random" || a.Fill == "":
		return a.randomFill(element)
	}
	return fillCall{}, a.invalid("has an unknown fill. Pass random, zeros or iota.")
}

func (a Argument) listedFill(element cudatype.Type, count int64) (fillCall, error) {
	if int64(len(a.Values)) != count {
		return fillCall{}, a.invalid(fmt.Sprintf(
			"lists %d values, and its shape holds %d. Correct one of them.", len(a.Values), count))
	}
	for _, value := range a.Values {
		if !isRepresentable(element, value) {
			return fillCall{}, a.invalid(fmt.Sprintf(
				"lists a value that does not fit in %s. Correct the values or the dtype.", element.Name))
		}
	}
	return fillCall{function: "listed", arguments: []string{doubleList(a.Values)}}, nil
}

func (a Argument) iotaFill(element cudatype.Type, count int64) (fillCall, error) {
	if last := count - 1; float64(last) > element.Max {
		return fillCall{}, a.invalid(fmt.Sprintf(
			"would count up to %d, which does not fit in %s. Pass a wider dtype.", last, element.Name))
	}
	return fillCall{function: "iota"}, nil
}

func (a Argument) randomFill(element cudatype.Type) (fillCall, error) {
	if element.NeedsRange() && a.Max == nil {
		return fillCall{}, a.invalid(
			"is an integer buffer with no range, and random indices could be out of bounds. " +
				"Pass max (and min), values, path, or a fill of zeros or iota.")
	}
	low, high := defaultRange(element)
	if a.Min != nil {
		low = *a.Min
	}
	if a.Max != nil {
		high = *a.Max
	}
	if low > high || !isRepresentable(element, low) || !isRepresentable(element, high) {
		return fillCall{}, a.invalid(fmt.Sprintf(
			"would be random from %g to %g, which is not a valid range for %s. "+
				"Pass min and max within the dtype, the lower first.",
			low, high, element.Name))
	}
	arguments := []string{doubleLiteral(low), doubleLiteral(high), "gpudiag_seed"}
	return fillCall{function: "uniform", arguments: arguments}, nil
}

func defaultRange(element cudatype.Type) (low, high float64) {
	switch {
	case element.NeedsRange():
		return 0, element.Max // the argument always replaces this maximum
	case element.Integer:
		return element.Min, element.Max
	}
	return -1, 1
}
