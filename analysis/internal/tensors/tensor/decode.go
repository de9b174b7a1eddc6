package tensor

import (
	"encoding/binary"
	"math"
	"slices"
	"unsafe"
)

var littleEndianHost = binary.NativeEndian.Uint16([]byte{1, 0}) == 1

// FitsFloat32 reports whether the type is a float whose every value a float32 holds.
func (d DType) FitsFloat32() bool { return !d.Integer() && d != Float64 }

// Decode converts a Reader's block to numbers. The result may share memory with raw or with *buffer, which it grows.
func Decode[F float32 | float64](d DType, raw []byte, buffer *[]F) []F {
	width := d.Width()
	count := len(raw) / width
	if count == 0 {
		return nil
	}
	// Not copying is a third of a comparison's time. A Reader's blocks start an allocation, so they are aligned.
	if start := unsafe.Pointer(&raw[0]); d >= Float32 && width == int(unsafe.Sizeof(F(0))) && littleEndianHost && uintptr(start)%uintptr(width) == 0 {
		return unsafe.Slice((*F)(start), count)
	}
	*buffer = slices.Grow((*buffer)[:0], count)[:count]
	values := *buffer
	switch d {
	case Float16, BFloat16:
		table := (*[1 << 16]float32)(smallFloats[d]())
		for i := range values {
			values[i] = F(table[binary.LittleEndian.Uint16(raw[2*i:])])
		}
	case Float32:
		for i := range values {
			values[i] = F(math.Float32frombits(binary.LittleEndian.Uint32(raw[4*i:])))
		}
	default:
		for i := range values {
			values[i] = F(d.Value(raw[i*width:]))
		}
	}
	return values
}
