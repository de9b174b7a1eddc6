package tensor

import (
	"bufio"
	"context"
	"math"

	"gpudiag/analysis/internal/input"
)

// Values reads single elements in any order. After a failure At gives NaN, and Close reports it.
type Values struct {
	dtype  DType
	memory []byte
	reader *Reader
	spool  *input.Spool
	err    error
}

// maxLoadedBytes is the size up to which a copy in memory is cheaper than a system call for each element.
const maxLoadedBytes = 4 << 20

// Values opens the tensor for reading at random. The caller closes it.
func (t *Tensor) Values(ctx context.Context) *Values {
	v := &Values{dtype: t.DType, spool: NewSpool()}
	count := t.Shape.Count()
	switch size := count * int64(t.DType.Width()); {
	case size <= maxLoadedBytes:
		v.memory = make([]byte, 0, size)
		v.err = t.EachBlock(ctx, 0, count, BlockElements, func(_ int64, raw []byte) error {
			v.memory = append(v.memory, raw...)
			return nil
		})
	case t.Seekable() || t.DType.Packed():
		v.reader, v.err = t.Open(ctx)
	default:
		plain := Tensor{DType: t.DType, Shape: t.Shape, Path: t.Path}
		plain.Data, v.err = v.spool.Add(func(out *bufio.Writer) error {
			return t.EachBlock(ctx, 0, count, BlockElements, func(_ int64, raw []byte) error {
				_, err := out.Write(raw)
				return err
			})
		})
		if v.err == nil {
			v.reader, v.err = plain.Open(ctx)
		}
	}
	return v
}

// At is the element with that index in C order.
func (v *Values) At(index int64) float64 {
	if v.err != nil {
		return math.NaN()
	}
	if v.reader == nil {
		return v.dtype.Value(v.memory[index*int64(v.dtype.Width()):])
	}
	var raw []byte
	raw, v.err = v.reader.Read(index, 1)
	if v.err != nil {
		return math.NaN()
	}
	return v.dtype.Value(raw)
}

// Line is count elements from index first, step apart.
func (v *Values) Line(first, step, count int64) []float64 {
	line := make([]float64, count)
	if step == 1 && v.reader != nil && v.err == nil {
		var raw []byte
		raw, v.err = v.reader.Read(first, int(count))
		if v.err == nil {
			copy(line, Decode(v.dtype, raw, &line))
			return line
		}
	}
	for i := range line {
		line[i] = v.At(first + int64(i)*step)
	}
	return line
}

// Close releases the tensor, and returns the first failure to read it.
func (v *Values) Close() error {
	if v.reader != nil {
		v.reader.Close()
	}
	v.spool.Close()
	return v.err
}
