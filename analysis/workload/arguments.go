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
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/cuda/cudatype"
	"gpudiag/analysis/internal/input"
)

// arguments writes a workload as create_harness takes it, and warns of whatever that would refuse.
func (d *dataset) arguments(ctx context.Context, of *definition, w *workload) (arguments []harness.Argument, warnings []string, err error) {
	var blobs []string
	for i, tensor := range of.tensors() {
		argument := harness.Argument{Name: tensor.name, Dtype: tensor.value.Dtype}
		shape, ok := of.shape(w, tensor.value)
		if !ok {
			return nil, nil, analysis.Errorf(analysis.Malformed, "workload %s leaves out an axis of %s, so its shape is not known. Choose another workload.", short(w.UUID), short(tensor.name))
		}
		isOutput := i >= len(of.Inputs)
		argument.Shape = shape
		if len(shape) == 0 {
			argument.Shape = []int64{1}
		}
		advice := ""
		if isOutput {
			argument.Fill = "zeros"
		} else {
			advice = d.setSource(&argument, tensor.value, w.Inputs[tensor.name])
		}
		if _, known := cudatype.Named(argument.Dtype); !known {
			advice = fmt.Sprintf("has the dtype %s, which create_harness does not know: pass its bytes as uint8, with reinterpret.", short(argument.Dtype))
		}
		if advice != "" {
			warnings = append(warnings, short(tensor.name)+" "+advice)
		}
		if argument.Path != "" && !slices.Contains(blobs, argument.Path) {
			blobs = append(blobs, argument.Path)
		}
		arguments = append(arguments, argument)
	}
	for _, path := range blobs {
		if fault := blobFault(ctx, path); fault != "" {
			warnings = append(warnings, fault+" Random values are no stand-in for real offsets and indices.")
		}
	}
	return arguments, warnings, nil
}

// setSource says where an input's contents come from. It returns advice if the dataset leaves that open.
func (d *dataset) setSource(argument *harness.Argument, tensor tensorSpec, source inputSpec) (advice string) {
	element, _ := cudatype.Named(tensor.Dtype)
	switch {
	case source.Type == "scalar" && isScalar(string(source.Value)):
		argument.Shape = nil
		argument.Value = string(source.Value)
	case source.Type == "safetensors" && source.Path != "":
		// The blob's name need not hold the workload's uuid, so only the path tells.
		argument.Path = source.Path
		argument.TensorKey = source.TensorKey
		if !filepath.IsAbs(source.Path) {
			argument.Path = filepath.Join(d.root, source.Path)
		}
		if tensor.Shape == nil {
			return "is a plain number that is stored in a file. If the kernel takes it by value, read it with inspect_tensors and pass value."
		}
	case tensor.Shape == nil:
		argument.Shape = nil
		return "is a plain number, and the workload gives none. Add its value."
	case source.Type != "random":
		return "has no source in this workload that gpudiag knows. Choose its contents, or it will be random."
	default:
		argument.Fill = "random"
		if element.NeedsRange() {
			return "is random integers, and the dataset gives no range. Add max, and keep indices in bounds."
		}
	}
	return ""
}

func isScalar(value string) bool {
	_, err := strconv.ParseFloat(value, 64)
	return err == nil || value == "true" || value == "false"
}

// blobFault finds the two ways in which a clone lacks its data. create_harness checks the tensor itself.
func blobFault(ctx context.Context, path string) string {
	const lfsPointer = "version https://git-lfs"
	var start []byte
	err := readFile(ctx, path, func(ctx context.Context, file *input.File) error {
		stream, err := file.Stream(ctx)
		if err != nil {
			return err
		}
		defer stream.Close()
		start, err = io.ReadAll(io.LimitReader(stream, int64(len(lfsPointer))))
		return err
	})
	switch {
	case err != nil && analysis.Coded(err).Code == analysis.NotFound:
		return fmt.Sprintf("The blob %s is missing: fetch the dataset's blob folder.", short(filepath.Base(path)))
	case err != nil:
		return analysis.Coded(err).Message
	case string(start) == lfsPointer:
		return fmt.Sprintf("The blob %s is only a Git LFS pointer: run `git lfs pull` in the dataset.", short(filepath.Base(path)))
	}
	return ""
}

func short(text string) string { return phrase.Shorten(text, shownText) }
