package ncurep

import (
	"encoding/binary"
	"iter"

	"gpudiag/analysis/internal/encoding/wire"
	"gpudiag/analysis/internal/kernel/ncudata"
)

// The one-byte tags in the instance of a count by address. Those are most of a report, so they have a path of their own.
const (
	instanceTag, keyTag, valueTag = metricInstance<<3 | 2, instanceKey<<3 | 2, instanceValue<<3 | 2
	uint64Tag                     = valueUint64 << 3
	// shortLength is the most that a one-byte length says.
	shortLength = 0x7f
)

// instancesOf decodes a metric's instances on demand. A damaged one comes out as a missing value.
func instancesOf(metric []byte) iter.Seq2[ncudata.Value, ncudata.Value] {
	return func(yield func(key, value ncudata.Value) bool) {
		var d wire.Decoder
		for rest := metric; len(rest) > 0; {
			instance, size := shortInstance(rest)
			rest = rest[size:]
			if size == 0 {
				var field wire.Field
				field, rest = d.Next(rest)
				if field.Number != metricInstance {
					continue
				}
				instance = field.Bytes
			}
			if !yield(decodeInstance(&d, instance)) {
				return
			}
		}
	}
}

// shortInstance returns the instance that data starts with and its size with tag and length, or a size of 0.
func shortInstance(data []byte) (instance []byte, size int) {
	if len(data) < 2 || data[0] != instanceTag || data[1] > shortLength || 2+int(data[1]) > len(data) {
		return nil, 0
	}
	return data[2 : 2+data[1]], 2 + int(data[1])
}

func decodeInstance(d *wire.Decoder, instance []byte) (key, value ncudata.Value) {
	if address, rest, ok := smallInteger(instance, keyTag); ok {
		if count, rest, ok := smallInteger(rest, valueTag); ok && len(rest) == 0 {
			return ncudata.Value{Number: address}, ncudata.Value{Number: count}
		}
	}
	return decodeValue(d, d.First(instance, instanceKey).Bytes), decodeValue(d, d.First(instance, instanceValue).Bytes)
}

// smallInteger reads a field with that tag whose value is one integer that a float64 holds.
func smallInteger(data []byte, tag byte) (number ncudata.Number, rest []byte, ok bool) {
	if len(data) < 4 || data[0] != tag || data[2] != uint64Tag {
		return ncudata.Number{}, nil, false
	}
	value, size := binary.Uvarint(data[3:])
	if size <= 0 || int(data[1]) != 1+size || value > maxExactInteger {
		return ncudata.Number{}, nil, false
	}
	return ncudata.Number{Value: float64(value), Known: true}, data[3+size:], true
}
