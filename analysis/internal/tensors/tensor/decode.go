package tensor

import (
	"encoding/binary"
	"math"
	"slices"
	"unsafe"
)

var littleEndianHost = binary.NativeEndian.Uint16([]byte{1, 0}) == 1

// Decode converts a Reader's block to numbers. The result may share memory with raw or with *buffer, which it grows.
func Decode[F float32 | float64](d DType, raw []byte, buffer *[]F) []F {
	width := d.Width()
	count := len(raw) / width
	if count == 0 {
		return nil
	}
	if isNative[F](d, raw) { // not copying saves a third of a comparison's time
		return unsafe.Slice((*F)(unsafe.Pointer(&raw[0])), count)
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

// isNative reports whether raw already is a slice of F in memory. A Reader's blocks are aligned.
func isNative[F float32 | float64](d DType, raw []byte) bool {
	size := unsafe.Sizeof(F(0))
	sameType := (d == Float32 || d == Float64) && d.Width() == int(size)
	aligned := uintptr(unsafe.Pointer(&raw[0]))%size == 0
	return sameType && aligned && littleEndianHost
}
