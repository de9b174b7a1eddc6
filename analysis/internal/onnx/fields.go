// Package onnx reads an ONNX model's graph and TensorProto files. It walks the protobuf in place, because a model is
// mostly weights, which generated code and package wire would both load.
package onnx

import (
	"errors"
	"io"
	"iter"

	"google.golang.org/protobuf/encoding/protowire"

	"gpudiag/analysis/internal/input"
)

// maxNameBytes is far above the longest names that exporters make.
const maxNameBytes = 64 << 10

var errNotProtobuf = errors.New("a record is not protobuf")

// A field is one field of a message. While it is visited, the cursor is at its content.
type field struct {
	number protowire.Number
	kind   protowire.Type
	value  uint64 // of a varint
	end    int64
}

type message struct{ *input.Cursor }

func (m message) varint() (value uint64) {
	for shift := 0; shift < 70; shift += 7 {
		b := m.Byte()
		value |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return value
		}
	}
	m.Fail(errNotProtobuf)
	return 0
}

// fields yields the fields up to offset end, and skips whatever the visitor leaves unread.
func (m message) fields(end int64) iter.Seq[field] {
	return func(yield func(field) bool) {
		for m.Err == nil && m.Offset() < end {
			var f field
			var size uint64
			f.number, f.kind = protowire.DecodeTag(m.varint())
			switch f.kind {
			case protowire.VarintType:
				f.value = m.varint()
			case protowire.BytesType:
				size = m.varint()
			case protowire.Fixed32Type:
				size = 4
			case protowire.Fixed64Type:
				size = 8
			default:
				m.Fail(errNotProtobuf)
			}
			if f.number < 1 {
				m.Fail(errNotProtobuf)
			}
			if m.Offset() > end || size > uint64(end-m.Offset()) {
				m.Fail(io.ErrUnexpectedEOF)
			}
			f.end = m.Offset() + int64(size)
			if m.Err != nil || !yield(f) {
				return
			}
			m.Skip(f.end - m.Offset())
		}
	}
}

func (m message) text(f field) string {
	if f.kind != protowire.BytesType || f.end-m.Offset() > maxNameBytes {
		m.Fail(errors.New("a name is not text of a sane length"))
		return ""
	}
	return m.Text(f.end - m.Offset())
}

// nameIn reads the text field with that number from the message f.
func (m message) nameIn(f field, number protowire.Number) string {
	for inner := range m.fields(f.end) {
		if inner.number == number {
			return m.text(inner)
		}
	}
	return ""
}

// varints yields the numbers of a repeated field, packed or not.
func (m message) varints(f field) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		if f.kind == protowire.VarintType {
			yield(f.value)
			return
		}
		for m.Err == nil && m.Offset() < f.end {
			if !yield(m.varint()) {
				return
			}
		}
	}
}
