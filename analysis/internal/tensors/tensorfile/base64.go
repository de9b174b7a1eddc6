package tensorfile

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"

	"gpudiag/analysis/internal/input"
)

// A group of four characters holds three bytes, so base64 can be read at any offset.
const (
	groupCharacters = 4
	groupBytes      = 3
)

var errBase64 = errors.New("an array is not valid base64")

func base64EncodedSize(size int64) int64 {
	return (size + groupBytes - 1) / groupBytes * groupCharacters
}

// base64DecodedSize counts padding as bytes.
func base64DecodedSize(length int64) int64 { return length / groupCharacters * groupBytes }

// decodeBase64 is all the bytes that text encodes.
func decodeBase64(text input.Blob) (input.Blob, error) {
	const maxPadding = 2
	tail, err := text.From(max(text.Size-maxPadding, 0)).Head(maxPadding)
	if err != nil {
		return input.Blob{}, err
	}
	if text.Size%groupCharacters != 0 {
		return input.Blob{}, errBase64
	}
	padding := int64(bytes.Count(tail, []byte("=")))
	return base64Blob(text, base64DecodedSize(text.Size)-padding), nil
}

// base64Blob is the first size bytes that text encodes.
func base64Blob(text input.Blob, size int64) input.Blob {
	return text.Through(size, func(source io.ReaderAt) io.ReaderAt { return &base64Reader{text: source} })
}

type base64Reader struct {
	text             io.ReaderAt
	encoded, decoded []byte
}

func (r *base64Reader) ReadAt(buffer []byte, offset int64) (int, error) {
	skipped := int(offset % groupBytes)
	needed := skipped + len(buffer)
	groups := (needed + groupBytes - 1) / groupBytes
	r.encoded = resize(r.encoded, groups*groupCharacters)
	r.decoded = resize(r.decoded, groups*groupBytes)
	if err := input.ReadFull(r.text, r.encoded, offset/groupBytes*groupCharacters); err != nil {
		return 0, err
	}
	done := decodeGroups(r.decoded, r.encoded)
	rest, err := base64.StdEncoding.Decode(r.decoded[done*groupBytes:], r.encoded[done*groupCharacters:])
	if err != nil || done*groupBytes+rest < needed {
		return 0, errBase64
	}
	return copy(buffer, r.decoded[skipped:]), nil
}

func resize(buffer []byte, size int) []byte { return slices.Grow(buffer[:0], size)[:size] }

// maxPairValue is the largest value of two characters, which hold 12 bits.
const maxPairValue = 0xfff

// base64Pairs gives the value of each two characters, and more than maxPairValue for any that are not base64.
var base64Pairs = sync.OnceValue(func() *[1 << 16]uint16 {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	pairs := new([1 << 16]uint16)
	for i := range pairs {
		pairs[i] = 0xffff
	}
	for i, first := range alphabet {
		for j, second := range alphabet {
			pairs[first|second<<8] = uint16(i<<6 | j)
		}
	}
	return pairs
})

// decodeGroups decodes two groups at a time, at twice the standard library's speed, and says how many it did.
// It stops before the end, and at anything that is not in the alphabet.
func decodeGroups(decoded, encoded []byte) (groups int) {
	const wordBytes = 8
	pairs := base64Pairs()
	for len(encoded) >= wordBytes && len(decoded) >= wordBytes {
		text := binary.LittleEndian.Uint64(encoded)
		a := uint64(pairs[uint16(text)])
		b := uint64(pairs[uint16(text>>16)])
		c := uint64(pairs[uint16(text>>32)])
		d := uint64(pairs[text>>48])
		if a|b|c|d > maxPairValue {
			break
		}
		binary.BigEndian.PutUint64(decoded, a<<52|b<<40|c<<28|d<<16)
		encoded = encoded[2*groupCharacters:]
		decoded = decoded[2*groupBytes:]
		groups += 2
	}
	return groups
}
