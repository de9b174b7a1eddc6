package harness

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/cuda/cudatype"
)

const (
	// maxBufferBytes is above the memory of any GPU, so more is a mistake in the shape.
	maxBufferBytes = 1 << 40
	// maxValues keeps the generated source quick to compile.
	maxValues = 4096
)

// bindBuffer also returns the tensor that the buffer is read from, if there is one.
func (a Argument) bindBuffer(ctx context.Context) (binding, *storedTensor, error) {
	sources := []bool{a.Path != "", len(a.Values) > 0, a.Fill == "zeros" || a.Fill == "iota", a.Fill == "random" || a.Min != nil || a.Max != nil}
	switch {
	case len(slices.DeleteFunc(sources, func(given bool) bool { return !given })) > 1:
		return binding{}, nil, a.invalid("has more than one source of contents. Pass one of path, values, a fill of zeros or iota, or a random fill with min and max.")
	case a.Path == "" && a.TensorKey != "":
		return binding{}, nil, a.invalid("has a tensor_key and no path. Pass the safetensors file as path.")
	case a.Path == "" && len(a.Shape)+len(a.Values) == 0:
		return binding{}, nil, a.invalid("has neither a value nor a shape. Pass value for a scalar, or dtype and shape for a buffer.")
	case len(a.Values) > maxValues:
		return binding{}, nil, analysis.Errorf(analysis.TooLarge, "%s lists more than %d values. Put them in a safetensors file and pass path.", a.Name, maxValues)
	}
	var stored *storedTensor
	if a.Path != "" {
		var err error
		stored, err = findTensor(ctx, a)
		if err != nil {
			return binding{}, nil, err
		}
		a.Dtype = stored.Dtype
		a.Shape = stored.Shape
	} else if len(a.Shape) == 0 {
		a.Shape = []int64{int64(len(a.Values))}
	}
	bound, err := a.bindContents(stored)
	return bound, stored, err
}

func (a Argument) bindContents(stored *storedTensor) (binding, error) {
	element, err := a.elementType()
	if err != nil {
		return binding{}, err
	}
	bytes, ok := cudatype.Size(a.Shape, element.Bytes)
	if slices.ContainsFunc(a.Shape, func(dimension int64) bool { return dimension < 0 }) {
		return binding{}, a.invalid("has a negative dimension. Pass the sizes of one real workload.")
	} else if !ok || bytes > maxBufferBytes {
		return binding{}, analysis.Errorf(analysis.TooLarge, "%s would take more than %d GiB, which no GPU has. Check its shape.", a.Name, maxBufferBytes>>30)
	}
	function, more, err := a.contents(element, bytes/element.Bytes, stored)
	bound := binding{
		accepts:   "gpudiag::takes_buffer<PARAMETER, " + element.Cpp + ">()",
		complaint: "is a buffer of " + element.Name + ", and its parameter is not a pointer to that. If it points to a packed or wrapping type, set reinterpret",
		setter:    "set_buffer",
		value:     fmt.Sprintf("gpudiag::%s<%s>(%s, {%s}%s)", function, element.Cpp, stringLiteral(a.Name), dimensions(a.Shape), more),
		header:    element.Header, bytes: bytes, random: function == "uniform",
	}
	if a.Reinterpret {
		bound.accepts = "gpudiag::takes_buffer<PARAMETER, void>()"
		bound.complaint = "is a buffer, and its parameter is not a pointer"
	}
	return bound, err
}

// contents names the function of buffers.h that fills the buffer, and gives its arguments after the name and the shape.
func (a Argument) contents(element cudatype.Type, count int64, stored *storedTensor) (function, more string, err error) {
	doesNotHold := func(number float64) bool { return !holds(element, number) }
	switch {
	case stored != nil:
		return "loaded", fmt.Sprintf(", %s, %s, %s", stored.pathExpression(), stringLiteral(stored.key), stringLiteral(stored.Dtype)), nil
	case len(a.Values) > 0 && int64(len(a.Values)) != count:
		return "", "", a.invalid("lists %d values, and its shape holds %d. Correct one of them.", len(a.Values), count)
	case slices.ContainsFunc(a.Values, doesNotHold):
		return "", "", a.invalid("lists a value that is no %s. Correct the values or the dtype.", element.Name)
	case len(a.Values) > 0:
		return "listed", ", {" + joined(a.Values, realLiteral) + "}", nil
	case a.Fill == "iota" && float64(count-1) > element.Max:
		return "", "", a.invalid("would count up to %d, which is no %s. Pass a wider dtype.", count-1, element.Name)
	case a.Fill == "iota" || a.Fill == "zeros":
		return a.Fill, "", nil
	case cmp.Or(a.Fill, "random") != "random":
		return "", "", a.invalid("has an unknown fill. Pass random, zeros or iota.")
	case element.NeedsRange() && a.Max == nil:
		return "", "", a.invalid("holds integers, and random ones may be indices out of bounds. Pass max (and min), values, path, or a fill of zeros or iota.")
	}
	low := -1.0
	high := 1.0
	if element.NeedsRange() {
		low = 0
	} else if element.Integer {
		low = element.Min
		high = element.Max
	}
	low = *cmp.Or(a.Min, &low)
	high = *cmp.Or(a.Max, &high)
	if low > high || doesNotHold(low) || doesNotHold(high) {
		return "", "", a.invalid("would be random from %g to %g, which is no range of %s. Pass min and max within the dtype, the lower first.", low, high, element.Name)
	}
	return "uniform", fmt.Sprintf(", %s, %s, gpudiag_seed", realLiteral(low), realLiteral(high)), nil
}
