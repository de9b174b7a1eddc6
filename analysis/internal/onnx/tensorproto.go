package onnx

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"

	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/tensors/tensor"
)

// The field numbers of TensorProto.
const (
	tensorDims, tensorDataType, tensorName, tensorRawData, tensorDataLocation = 1, 2, 8, 9, 14
	tensorFloats, tensorInt32s, tensorInt64s, tensorDoubles, tensorUint64s    = 4, 5, 7, 10, 11
)

// The values of TensorProto.DataType that need care.
const complex64Type, complex128Type = 14, 15

var dataTypes = map[uint64]tensor.DType{
	1: tensor.Float32, 2: tensor.Uint8, 3: tensor.Int8, 4: tensor.Uint16, 5: tensor.Int16, 6: tensor.Int32, 7: tensor.Int64,
	9: tensor.Bool, 10: tensor.Float16, 11: tensor.Float64, 12: tensor.Uint32, 13: tensor.Uint64,
	complex64Type: tensor.Float32, complex128Type: tensor.Float64, 16: tensor.BFloat16,
	17: tensor.Float8E4M3, 18: tensor.Float8E4M3FNUZ, 19: tensor.Float8E5M2, 20: tensor.Float8E5M2FNUZ,
	21: tensor.Uint4, 22: tensor.Int4, 23: tensor.Float4E2M1, 24: tensor.Float8E8M0,
}

// ErrNoNumbers is the failure of a TensorProto of strings or of an unknown type, or one whose data is in another file.
var ErrNoNumbers = errors.New("a TensorProto of strings, of an unknown type or with external data")

// ReadTensor reads a TensorProto. Values that are not stored as raw bytes go through the spool.
func ReadTensor(ctx context.Context, content input.Blob, spool *input.Spool) (*tensor.Tensor, error) {
	t := &tensor.Tensor{}
	err := content.Read(func(source *io.SectionReader) error {
		m := message{input.NewCursor(ctx, source)}
		dataType := m.header(t, source.Size())
		dtype, numeric := dataTypes[dataType]
		switch {
		case dataType == 0:
			return errors.New("it does not start with a shape and a type")
		case !numeric:
			return ErrNoNumbers
		}
		t.DType = dtype
		t.Complex = dataType == complex64Type || dataType == complex128Type
		if t.Complex {
			t.Shape = append(t.Shape, 2)
		}
		var raw *input.Blob
		typed, err := spool.Add(func(out *bufio.Writer) error {
			raw = m.body(t, content, out)
			return m.Err
		})
		t.Data = typed
		if raw != nil {
			t.Data = *raw
		}
		return err
	})
	if err == nil {
		err = t.Check()
	}
	if err == nil && t.Data.Size != t.DType.Bytes(t.Shape.Count()) {
		err = fmt.Errorf("it holds more values than its shape %v", t.Shape)
	}
	return t, err
}

// header reads dims and data_type, which writers put first. It returns 0 if something else comes before the type.
func (m message) header(t *tensor.Tensor, end int64) (dataType uint64) {
	for f := range m.fields(end) {
		if f.number == tensorDataType && f.kind == protowire.VarintType {
			return f.value
		}
		if f.number != tensorDims {
			return 0
		}
		for size := range m.varints(f) {
			t.Shape = append(t.Shape, int64(size))
			if len(t.Shape) > tensor.MaxRank {
				return 0
			}
		}
	}
	return 0
}

// body writes typed values to out, and returns raw_data if there is any.
func (m message) body(t *tensor.Tensor, content input.Blob, out *bufio.Writer) (raw *input.Blob) {
	for f := range m.fields(content.Size) {
		switch f.number {
		case tensorName:
			t.Name = m.text(f)
		case tensorRawData:
			raw = new(content.Slice(m.Offset(), f.end-m.Offset()))
		case tensorFloats, tensorDoubles:
			for m.Err == nil && m.Offset() < f.end {
				_ = out.WriteByte(m.Byte())
			}
		case tensorInt32s, tensorInt64s, tensorUint64s: // small floats keep their bit patterns here
			for value := range m.varints(f) {
				_, _ = out.Write(binary.LittleEndian.AppendUint64(out.AvailableBuffer(), value)[:t.DType.Width()])
			}
		case tensorDataLocation:
			if f.value != 0 {
				m.Fail(ErrNoNumbers)
			}
		}
	}
	return raw
}
