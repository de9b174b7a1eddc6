package wire

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/encoding/protowire"
)

// encodedFields are one field of each wire type, and a second string.
var encodedFields = [][]byte{
	protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), 300),
	protowire.AppendString(protowire.AppendTag(nil, 2, protowire.BytesType), "first"),
	protowire.AppendFixed32(protowire.AppendTag(nil, 3, protowire.Fixed32Type), math.Float32bits(1.5)),
	protowire.AppendFixed64(protowire.AppendTag(nil, 4, protowire.Fixed64Type), math.Float64bits(2.5)),
	protowire.AppendString(protowire.AppendTag(nil, 2, protowire.BytesType), "second"),
}

func TestEveryWireType(t *testing.T) {
	message := slices.Concat(encodedFields...)
	var d Decoder
	assert.Equal(t, uint64(300), d.First(message, 1).Uint)
	assert.Equal(t, "first", d.First(message, 2).Text())
	assert.Equal(t, 1.5, d.First(message, 3).Float())
	assert.Equal(t, 2.5, d.First(message, 4).Float())
	assert.Zero(t, d.First(message, 5))
	assert.Equal(t, [][]byte{[]byte("first"), []byte("second")}, slices.Collect(d.Repeated(message, 2)))
	assert.Empty(t, slices.Collect(d.Repeated(message, 1)), "a number is no message")
	assert.NoError(t, d.Err)
}

func TestACutFieldIsDamageAndKeepsThoseBefore(t *testing.T) {
	for whole, field := range encodedFields {
		message := slices.Concat(slices.Concat(encodedFields[:whole]...), field[:len(field)-1])
		var d Decoder
		assert.Len(t, slices.Collect(d.Fields(message)), whole)
		assert.ErrorIs(t, d.Err, ErrDamaged)
	}
}
