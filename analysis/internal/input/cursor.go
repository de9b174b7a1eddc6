package input

import (
	"context"
	"io"
)

// cursorBytes is small, because headers are short and far apart.
const cursorBytes = 16 << 10

// Cursor reads a file's structure byte by byte, and jumps over its data.
// After a failure it gives zeros and keeps the failure in Err, so a parser checks once in each loop.
type Cursor struct {
	Err error

	ctx    context.Context
	source *io.SectionReader
	buffer []byte
	start  int64 // the offset of the buffer in source
	next   int   // the index of the next byte in the buffer
}

// NewCursor starts at the beginning of source.
func NewCursor(ctx context.Context, source *io.SectionReader) *Cursor {
	return &Cursor{ctx: ctx, source: source, buffer: make([]byte, 0, min(cursorBytes, source.Size()))}
}

// Fail records a failure, unless there was one before.
func (c *Cursor) Fail(err error) {
	if c.Err == nil {
		c.Err = err
	}
	c.moveTo(c.Offset())
}

// moveTo sets the position and empties the buffer.
func (c *Cursor) moveTo(offset int64) {
	c.buffer = c.buffer[:0]
	c.start = offset
	c.next = 0
}

// Offset is the position of the next byte.
func (c *Cursor) Offset() int64 { return c.start + int64(c.next) }

// Left is the number of bytes after the position.
func (c *Cursor) Left() int64 { return c.source.Size() - c.Offset() }

// Skip moves by size bytes, which may be negative.
func (c *Cursor) Skip(size int64) {
	switch {
	case size > c.Left() || size < -c.Offset():
		c.Fail(io.ErrUnexpectedEOF)
	case size >= int64(-c.next) && size <= int64(len(c.buffer)-c.next):
		c.next += int(size)
	default:
		c.moveTo(c.Offset() + size)
	}
}

// Ahead gives some of the next bytes without moving. There are none at the end or after a failure.
func (c *Cursor) Ahead() []byte {
	if c.next == len(c.buffer) && c.Err == nil {
		c.refill()
	}
	return c.buffer[c.next:]
}

func (c *Cursor) refill() {
	if err := Cancelled(c.ctx); err != nil {
		c.Fail(err)
		return
	}
	c.moveTo(c.Offset())
	c.buffer = c.buffer[:min(int64(cap(c.buffer)), c.Left())]
	if err := ReadFull(c.source, c.buffer, c.start); err != nil {
		c.Fail(err)
	}
}

// Byte reads one byte.
func (c *Cursor) Byte() byte {
	if c.next == len(c.buffer) && len(c.Ahead()) == 0 {
		c.Fail(io.ErrUnexpectedEOF)
		return 0
	}
	c.next++
	return c.buffer[c.next-1]
}

// Uint reads a little-endian number of size bytes.
func (c *Cursor) Uint(size int) uint64 {
	var number uint64
	for i := range size {
		number |= uint64(c.Byte()) << (8 * i)
	}
	return number
}

// Text reads size bytes, which the caller has bounded.
func (c *Cursor) Text(size int64) string {
	if size < 0 || size > c.Left() {
		c.Fail(io.ErrUnexpectedEOF)
		return ""
	}
	text := make([]byte, size)
	for i := range text {
		text[i] = c.Byte()
	}
	return string(text)
}
