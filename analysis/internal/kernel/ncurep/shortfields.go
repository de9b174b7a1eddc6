package ncurep

import (
	"encoding/binary"

	"gpudiag/analysis/internal/kernel/ncudata"
)

// Most of a report is fields whose tag and length take one byte each. This file reads those
// several times as fast as the general decoder, to which everything else falls back.

// A tag is a field's number, followed by three bits for its wire type.
const (
	varintType = 0
	bytesType  = 2

	nameIDTag   = metricNameID<<3 | varintType
	scalarTag   = metricScalar<<3 | bytesType
	instanceTag = metricInstance<<3 | bytesType
	keyTag      = instanceKey<<3 | bytesType
	valueTag    = instanceValue<<3 | bytesType
	uint64Tag   = valueUint64<<3 | varintType
)

const (
	// shortHeaderSize is a tag and a length.
	shortHeaderSize = 2
	// maxShortLength is the most that a one-byte length says.
	maxShortLength = 0x7f
)

// shortField returns the content and the whole size of the field that data starts with.
// The size is 0 unless that is a short field with the tag.
func shortField(data []byte, tag byte) (content []byte, size int) {
	if len(data) < shortHeaderSize || data[0] != tag || data[1] > maxShortLength {
		return nil, 0
	}
	size = shortHeaderSize + int(data[1])
	if size > len(data) {
		return nil, 0
	}
	return data[shortHeaderSize:size], size
}

// shortInteger reads a short field with that tag whose value is one integer that a float64 holds.
func shortInteger(data []byte, tag byte) (number ncudata.Number, rest []byte, ok bool) {
	content, size := shortField(data, tag)
	if len(content) == 0 || content[0] != uint64Tag {
		return ncudata.Number{}, nil, false
	}
	value, valueSize := binary.Uvarint(content[1:])
	if valueSize <= 0 || 1+valueSize != len(content) || value > maxExactInteger {
		return ncudata.Number{}, nil, false
	}
	return ncudata.Number{Value: float64(value), Known: true}, data[size:], true
}
