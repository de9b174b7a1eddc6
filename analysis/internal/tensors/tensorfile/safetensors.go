package tensorfile

import (
	"encoding/binary"
	"fmt"

	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/tensors/tensor"
)

var safetensorsTypes = map[string]tensor.DType{
	"BOOL": tensor.Bool, "U8": tensor.Uint8, "I8": tensor.Int8, "U16": tensor.Uint16, "I16": tensor.Int16,
	"U32": tensor.Uint32, "I32": tensor.Int32, "U64": tensor.Uint64, "I64": tensor.Int64,
	"F4": tensor.Float4E2M1, "F8_E4M3": tensor.Float8E4M3, "F8_E5M2": tensor.Float8E5M2, "F8_E8M0": tensor.Float8E8M0,
	"F8_E4M3FNUZ": tensor.Float8E4M3FNUZ, "F8_E5M2FNUZ": tensor.Float8E5M2FNUZ,
	"F16": tensor.Float16, "BF16": tensor.BFloat16, "F32": tensor.Float32, "F64": tensor.Float64, "C64": tensor.Float32,
}

func (l *loader) readSafetensors(content input.Blob) error {
	const lengthBytes = 8
	head, err := content.Head(lengthBytes)
	if err != nil {
		return err
	}
	size := int64(binary.LittleEndian.Uint64(head))
	if size > content.Size-lengthBytes {
		return fmt.Errorf("its header claims %d bytes", size)
	}
	data := content.From(lengthBytes + size)
	return l.scan(content.Slice(lengthBytes, size), func(s *scanner) {
		s.object(func(name string) {
			if name == "__metadata__" {
				s.skip()
				return
			}
			s.check(l.noteUnreadable(name, l.readSafetensor(s, name, data)))
		})
	})
}

func (l *loader) readSafetensor(s *scanner, name string, data input.Blob) error {
	t := &tensor.Tensor{Name: name}
	var typeName string
	var offsets []int64
	s.object(func(key string) {
		switch key {
		case "dtype":
			typeName = s.text()
		case "shape":
			t.Shape = s.integers()
		case "data_offsets":
			offsets = s.integers()
		default:
			s.skip()
		}
	})
	if t.Shape == nil || len(offsets) != 2 {
		return fmt.Errorf("tensor %q lacks its shape or its offsets", name)
	}
	var known bool
	t.DType, known = safetensorsTypes[typeName]
	if !known {
		return unreadable("of type " + typeName)
	}
	if typeName == "C64" {
		splitComplex(t)
	}
	size := offsets[1] - offsets[0]
	if size != t.DType.Bytes(t.Shape.Count()) {
		return fmt.Errorf("tensor %q has %d bytes, which is not its shape %v of %v", name, size, t.Shape, t.DType)
	}
	t.Data = data.Slice(offsets[0], size)
	return l.add(t)
}
