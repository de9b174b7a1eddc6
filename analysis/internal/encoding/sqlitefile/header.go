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

	minUsableSize                     = 480
	utf16LittleEndian, utf16BigEndian = 2, 3
)

// A header is what a database's first bytes say about the rest.
type header struct {
	pageSize, usableSize int
	// statedPages is 0 if the writer did not keep it up to date.
	statedPages int64
	// utf16 is nil for UTF-8.
	utf16 binary.ByteOrder
}

func parseHeader(start []byte) (h header, err error) {
	if len(start) < HeaderSize {
		return h, damaged("it ends inside its header")
	}
	field := func(at int) int64 { return int64(binary.BigEndian.Uint32(start[at:])) }
	h.pageSize = int(binary.BigEndian.Uint16(start[pageSizeAt:]))
	if h.pageSize == 1 {
		h.pageSize = 1 << 16
	}
	h.usableSize = h.pageSize - int(start[reservedBytesAt])
	if bits.OnesCount(uint(h.pageSize)) != 1 || h.usableSize < minUsableSize {
		return h, damaged("its page size is %d", h.pageSize)
	}
	if field(changeCounterAt) == field(validForAt) {
		h.statedPages = field(pageCountAt)
	}
	switch encoding := field(textEncodingAt); {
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
