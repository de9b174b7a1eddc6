package workload

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"

	"gpudiag/analysis"
	"gpudiag/analysis/harness"
	"gpudiag/analysis/internal/cuda/cudatype"
	"gpudiag/analysis/internal/input"
)

// lfsPointerStart begins the small file that a clone without Git LFS has in place of a blob.
const lfsPointerStart = "version https://git-lfs"

// harnessArguments writes a workload as create_harness takes it, and warns of whatever that would reject.
func (d *dataset) harnessArguments(
	ctx context.Context, def *definition, w *workload,
) (arguments []harness.Argument, warnings []string, err error) {
	for i, tensor := range def.tensors() {
		shape, ok := def.appendShape(nil, w, tensor.value)
		if !ok {
			return nil, nil, analysis.Errorf(analysis.Malformed,
				"workload %s lacks an axis of %s, so that shape is unknown. Choose another workload.",
				short(w.UUID), short(tensor.name))
		}
		if len(shape) == 0 {
			shape = []int64{1}
		}
		argument := harness.Argument{Name: tensor.name, Dtype: tensor.value.Dtype, Shape: shape}

		advice := ""
		isInput := i < len(def.Inputs)
		if isInput {
			advice = d.setContents(&argument, tensor.value, w.Inputs[tensor.name])
		} else {
			argument.Fill = "zeros"
		}
		if _, known := cudatype.Named(argument.Dtype); !known {
			advice = fmt.Sprintf(
				"has the dtype %s, which create_harness does not support. Pass its bytes as uint8, with reinterpret.",
				short(argument.Dtype))
		}
		if advice != "" {
			warnings = append(warnings, short(tensor.name)+" "+advice)
		}
		arguments = append(arguments, argument)
	}
	warnings = append(warnings, blobWarnings(ctx, arguments)...)
	return arguments, warnings, ctx.Err()
}

// setContents says where an input's contents come from. It returns advice if the dataset leaves that open.
func (d *dataset) setContents(argument *harness.Argument, tensor tensorSpec, source inputSource) (advice string) {
	switch {
	case source.Type == "scalar" && isNumberOrBool(string(source.Value)):
		argument.Shape = nil
		argument.Value = string(source.Value)
	case source.Type == "safetensors" && source.Path != "":
		argument.Path = d.blobPath(source.Path)
		argument.TensorKey = source.TensorKey
		if tensor.isScalar() {
			return "is a scalar stored in a file. " +
				"If the kernel takes it by value, read it with inspect_tensors and pass value."
		}
	case tensor.isScalar():
		argument.Shape = nil
		return "is a scalar with no value in this workload. Add its value."
	case source.Type == "random":
		argument.Fill = "random"
		if element, _ := cudatype.Named(tensor.Dtype); element.NeedsRange() {
			return "is random integers, and the dataset gives no range. Add max, and keep indices in bounds."
		}
	default:
		return "has no known data source in this workload. Choose its contents, or it will be random."
	}
	return ""
}

func (d *dataset) blobPath(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(d.root, path)
}

func isNumberOrBool(value string) bool {
	_, err := strconv.ParseFloat(value, 64)
	return err == nil || value == "true" || value == "false"
}

func blobWarnings(ctx context.Context, arguments []harness.Argument) (warnings []string) {
	var checked []string
	for _, argument := range arguments {
		if argument.Path == "" || slices.Contains(checked, argument.Path) {
			continue
		}
		checked = append(checked, argument.Path)
		if problem := blobProblem(ctx, argument.Path); problem != "" {
			warnings = append(warnings, problem+" Random values cannot replace real offsets and indices.")
		}
	}
	return warnings
}

// blobProblem finds the two ways in which a clone lacks its data. create_harness checks the tensor itself.
func blobProblem(ctx context.Context, path string) string {
	name := short(filepath.Base(path))
	isPointer, err := isLFSPointer(ctx, path)
	switch {
	case err != nil && analysis.Coded(err).Code == analysis.NotFound:
		return fmt.Sprintf("The blob %s is missing: fetch the dataset's blob folder.", name)
	case err != nil:
		return analysis.Coded(err).Message
	case isPointer:
		return fmt.Sprintf("The blob %s is only a Git LFS pointer: run `git lfs pull` in the dataset.", name)
	}
	return ""
}

func isLFSPointer(ctx context.Context, path string) (bool, error) {
	file, err := input.Peek(ctx, path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	stream, err := file.Stream(ctx)
	if err != nil {
		return false, err
	}
	defer stream.Close()
	start, err := io.ReadAll(io.LimitReader(stream, int64(len(lfsPointerStart))))
	return string(start) == lfsPointerStart, err
}
