// Package wire walks protobuf messages without a schema and without copying.
package wire

import (
	"errors"
	"iter"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// ErrDamaged is what a Decoder reports after bytes that are not protobuf.
var ErrDamaged = errors.New("a record is damaged")

// Field is one field of a message. The accessors for another wire type return zero values.
type Field struct {
	Number protowire.Number
	Type   protowire.Type
	Bytes  []byte // of a string or a nested message; aliases the input
	Uint   uint64 // of a varint or a fixed-width number
}

// Text copies a string field.
func (f Field) Text() string { return string(f.Bytes) }

// Float reads a float or double field.
func (f Field) Float() float64 {
	if f.Type == protowire.Fixed32Type {
		return float64(math.Float32frombits(uint32(f.Uint)))
	}
	return math.Float64frombits(f.Uint)
}

// Decoder remembers damage, so that nested loops need one check at the end.
type Decoder struct{ Err error }

// Fields yields the message's fields in order, and stops at damage.
func (d *Decoder) Fields(message []byte) iter.Seq[Field] {
	return func(yield func(Field) bool) {
		for rest := message; len(rest) > 0; {
			field, size := next(rest)
			if size < 0 {
				d.Err = ErrDamaged
				return
			}
			if !yield(field) {
				return
			}
			rest = rest[size:]
		}
	}
}

// Next returns the message's first field and what follows it. After damage, nothing follows.
func (d *Decoder) Next(message []byte) (field Field, rest []byte) {
	field, size := next(message)
	if size < 0 {
		d.Err = ErrDamaged
		return Field{}, nil
	}
	return field, message[size:]
}

// Repeated yields the bytes of each string or message with that field number.
func (d *Decoder) Repeated(message []byte, number protowire.Number) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for field := range d.Fields(message) {
			if field.Number == number && field.Type == protowire.BytesType && !yield(field.Bytes) {
				return
			}
		}
	}
}

// First returns the first field with that number, or the zero Field.
func (d *Decoder) First(message []byte, number protowire.Number) Field {
	for field := range d.Fields(message) {
		if field.Number == number {
			return field
		}
	}
	return Field{}
}

// next decodes one field and returns its size, which is negative after damage.
func next(data []byte) (Field, int) {
	number, kind, tagSize := protowire.ConsumeTag(data)
	if tagSize < 0 {
		return Field{}, -1
	}
	field := Field{Number: number, Type: kind}
	size := -1
	data = data[tagSize:]
	switch kind {
	case protowire.BytesType:
		field.Bytes, size = protowire.ConsumeBytes(data)
	case protowire.VarintType:
		field.Uint, size = protowire.ConsumeVarint(data)
	case protowire.Fixed64Type:
		field.Uint, size = protowire.ConsumeFixed64(data)
	case protowire.Fixed32Type:
		var bits uint32
		bits, size = protowire.ConsumeFixed32(data)
		field.Uint = uint64(bits)
	default: // groups, which no format that we read has
	}
	if size < 0 {
		return Field{}, -1
	}
	return field, tagSize + size
}
