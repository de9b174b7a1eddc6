package harness

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/cuda/cudatype"
	"gpudiag/analysis/internal/input"
)

const (
	lengthBytes = 8
	// maxHeaderBytes is the format's own limit.
	maxHeaderBytes = 100_000_000
	listedKeys     = 12
)

// A storedTensor is an entry of a safetensors header. The harness checks it again when it runs; checking now saves a trip to the GPU.
type storedTensor struct {
	Dtype   string  `json:"dtype"`
	Shape   []int64 `json:"shape"`
	Offsets []int64 `json:"data_offsets"`

	path, key string
	// unpacked is the name of the copy beside the harness, for a compressed file, which is beyond its loader.
	unpacked string
}

// pathExpression is C++ for the file that the harness reads.
func (t *storedTensor) pathExpression() string {
	if t.unpacked != "" {
		return "gpudiag::beside(gpudiag_argv[0], " + stringLiteral(t.unpacked) + ")"
	}
	return stringLiteral(t.path)
}

// withStream lets read see the content of a user's file.
func withStream(ctx context.Context, path string, read func(*input.File, *input.Stream) error) error {
	file, err := input.Open(ctx, path)
	if err != nil {
		return err
	}
	defer file.Close()
	stream, err := file.Stream(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	return read(file, stream)
}

// findTensor checks that the argument's file holds the whole tensor, with the dtype and the shape that the argument expects.
func findTensor(ctx context.Context, a Argument) (*storedTensor, error) {
	path, err := filepath.Abs(input.ExpandHome(a.Path))
	if err != nil {
		return nil, input.PathError(a.Path, err)
	}
	tensor := &storedTensor{path: path, key: cmp.Or(a.TensorKey, a.Name)}
	err = withStream(ctx, path, func(file *input.File, stream *input.Stream) error {
		if err := tensor.readEntry(file, stream); err != nil {
			return err
		}
		if err := tensor.checkAgainst(a); err != nil {
			return err
		}
		return stream.Skip(tensor.Offsets[1])
	})
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = analysis.Errorf(analysis.Malformed, "%s is cut off: its header claims more than it holds. Copy or write the file again.", path)
	}
	return tensor, err
}

func (t *storedTensor) readEntry(file *input.File, stream *input.Stream) error {
	start, err := stream.Next(nil, lengthBytes+1)
	if err != nil {
		return err
	}
	length := binary.LittleEndian.Uint64(start)
	if start[lengthBytes] != '{' || start[lengthBytes-1] != 0 || length == 0 {
		return file.WrongKind("a safetensors file")
	} else if length > maxHeaderBytes {
		return analysis.Errorf(analysis.TooLarge, "%s claims a header of over %d MB, which the format forbids. Write the file again.", t.path, maxHeaderBytes/1_000_000)
	}
	if file.Compressed() {
		t.unpacked = fmt.Sprintf("input_%08x.safetensors", crc32.ChecksumIEEE([]byte(t.path)))
	}
	rest, err := stream.Next(nil, int(length)-1)
	if err != nil {
		return err
	}
	var entries map[string]json.RawMessage
	err = json.Unmarshal(append([]byte{'{'}, rest...), &entries)
	delete(entries, "__metadata__")
	if err == nil && entries[t.key] == nil {
		keys := slices.Sorted(maps.Keys(entries))
		for i, key := range keys {
			keys[i] = phrase.Shorten(key, maxEchoed)
		}
		return analysis.Errorf(analysis.InvalidArgument, "%s has no tensor %q. Pass one of these as tensor_key: %s.", t.path, phrase.Shorten(t.key, maxEchoed), phrase.List(keys, listedKeys))
	}
	if err != nil || json.Unmarshal(entries[t.key], t) != nil || len(t.Offsets) != 2 || t.Offsets[0] < 0 || t.Offsets[1] < t.Offsets[0] {
		return analysis.Errorf(analysis.Malformed, "the header of %s is damaged. Write the file again.", t.path)
	}
	return nil
}

func (t *storedTensor) checkAgainst(a Argument) error {
	element, ok := cudatype.Named(t.Dtype)
	if !ok {
		return analysis.Errorf(analysis.UnsupportedFormat, "%s in %s has the dtype %q, which a harness cannot hold. Save its bytes as uint8, and pass reinterpret.", a.Name, t.path, phrase.Shorten(t.Dtype, maxEchoed))
	}
	if bytes, ok := cudatype.Size(t.Shape, element.Bytes); !ok || bytes != t.Offsets[1]-t.Offsets[0] {
		return analysis.Errorf(analysis.Malformed, "the data_offsets of %s in %s do not fit its shape. Write the file again.", a.Name, t.path)
	}
	if a.Dtype != "" {
		if wanted, err := a.elementType(); err != nil {
			return err
		} else if wanted.Name != element.Name {
			return a.invalid("is %s, and %s has it as %s. Nothing is converted: correct the dtype or the file.", wanted.Name, t.path, element.Name)
		}
	}
	isOneElement := len(t.Shape) == 0 && slices.Equal(a.Shape, []int64{1})
	if len(a.Shape) > 0 && !slices.Equal(a.Shape, t.Shape) && !isOneElement {
		return a.invalid("has the shape [%s], and %s has it as [%s]. Correct the shape or the file.", dimensions(a.Shape), t.path, phrase.Shorten(dimensions(t.Shape), maxEchoed))
	}
	return nil
}
