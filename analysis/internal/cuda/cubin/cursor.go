package cubin

import (
	"bytes"
	"encoding/binary"
)

// A cursor reads DWARF's encodings. Past the end it returns zeros and remembers that it failed.
type cursor struct {
	data   []byte
	at     int
	failed bool
}

func (c *cursor) more() bool { return !c.failed && c.at < len(c.data) }

func (c *cursor) take(size uint64) []byte {
	taken, ok := part(c.data, uint64(c.at), size)
	c.at += len(taken)
	c.failed = c.failed || !ok
	return taken
}

// fixed reads a little-endian number of up to 8 bytes.
func (c *cursor) fixed(size uint64) uint64 {
	var padded [8]byte
	copy(padded[:], c.take(size))
	return order.Uint64(padded[:])
}

func (c *cursor) unsigned() uint64 {
	value, size := binary.Uvarint(c.data[c.at:])
	c.at += max(size, 0)
	c.failed = c.failed || size <= 0
	return value
}

// signed reads a LEB128 number, whose top bit is its sign.
func (c *cursor) signed() int {
	start := c.at
	value := c.unsigned()
	unusedBits := max(64-7*(c.at-start), 0) // each byte holds 7
	return int(int64(value<<unusedBits) >> unusedBits)
}

func (c *cursor) text() string {
	text, _, _ := bytes.Cut(c.data[c.at:], []byte{0})
	c.take(uint64(len(text)) + 1)
	if c.failed {
		return ""
	}
	return string(text)
}
