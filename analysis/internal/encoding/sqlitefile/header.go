package sqlitefile

import (
	"encoding/binary"
	"math/bits"
)

// HeaderSize is how many of a database's first bytes StatedSize needs.
const HeaderSize = 100

const (
	// The offsets of the header's fields.
	pageSizeAt      = 16
	reservedBytesAt = 20
	changeCounterAt = 24
	pageCountAt     = 28
	textEncodingAt  = 56
	validForAt      = 92

	minUsableSize = 480
	maxPageSize   = 64 << 10

	// The text encodings other than UTF-8.
	utf16LittleEndian = 2
	utf16BigEndian    = 3
)

// A header is what a database's first bytes say about the rest.
type header struct {
	pageSize, usableSize int
	// statedPages is 0 if the writer did not keep it up to date.
	statedPages int64
	// utf16 is nil for UTF-8.
	utf16 binary.ByteOrder
}

// uint32At reads a field. The format stores every integer big-endian.
func uint32At(data []byte, at int) int64 { return int64(binary.BigEndian.Uint32(data[at:])) }

func uint16At(data []byte, at int) int { return int(binary.BigEndian.Uint16(data[at:])) }

func parseHeader(start []byte) (header, error) {
	var h header
	if len(start) < HeaderSize {
		return h, damaged("it ends inside its header")
	}
	h.pageSize = uint16At(start, pageSizeAt)
	if h.pageSize == 1 { // the field has only 16 bits
		h.pageSize = maxPageSize
	}
	h.usableSize = h.pageSize - int(start[reservedBytesAt])
	if bits.OnesCount(uint(h.pageSize)) != 1 || h.usableSize < minUsableSize {
		return h, damaged("its page size is %d", h.pageSize)
	}
	if uint32At(start, changeCounterAt) == uint32At(start, validForAt) {
		h.statedPages = uint32At(start, pageCountAt)
	}
	encoding := uint32At(start, textEncodingAt)
	switch {
	case encoding == utf16LittleEndian:
		h.utf16 = binary.LittleEndian
	case encoding == utf16BigEndian:
		h.utf16 = binary.BigEndian
	case encoding > utf16BigEndian:
		return h, damaged("its text encoding is %d", encoding)
	}
	return h, nil
}

// StatedSize is the size that a database's header gives it, or 0 if it gives none.
func StatedSize(start []byte) (int64, error) {
	h, err := parseHeader(start)
	return h.statedPages * int64(h.pageSize), err
}
