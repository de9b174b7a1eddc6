package tensorfile

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"gpudiag/analysis/internal/input"
)

var errBase64 = errors.New("an array is not valid base64")

// embeddedBytes gives the bytes that the rest of the string at the cursor stands for: in base64, or in old files one a character.
func (r *polygraphyReader) embeddedBytes() (input.Blob, error) {
	start := r.s.Offset()
	plain := r.s.skipString()
	if r.s.Err != nil {
		return input.Blob{}, r.s.Err
	}
	text := r.content.Slice(start, r.s.Offset()-1-start)
	if !plain {
		r.s.Skip(start - r.s.Offset())
		var err error
		text, err = r.spool.Add(r.s.unescape)
		if err != nil {
			return text, err
		}
	}
	head, err := text.Head(int64(len(npyMagic)))
	if err != nil || string(head) == npyMagic || bytes.HasPrefix(head, []byte("PK\x03")) {
		return text, err
	}
	tail, err := text.From(max(text.Size-2, 0)).Head(2)
	if err == nil && text.Size%4 != 0 {
		err = errBase64
	}
	return base64Blob(text, text.Size/4*3-int64(bytes.Count(tail, []byte("=")))), err
}

// unescape writes the rest of a string whose characters each stand for a byte.
func (s *scanner) unescape(out *bufio.Writer) error {
	for b := s.Byte(); b != '"' && s.Err == nil; b = s.Byte() {
		if b != '\\' {
			_ = out.WriteByte(latin1(s.Cursor, b))
			continue
		}
		b = s.Byte()
		if known := strings.IndexByte("bfnrt", b); known >= 0 {
			b = "\b\f\n\r\t"[known]
		} else if b == 'u' {
			code, err := strconv.ParseUint(s.Text(4), 16, 8)
			s.check(err)
			b = byte(code)
		}
		_ = out.WriteByte(b)
	}
	return s.Err
}

// plainRun is the length of text before its first quote or backslash.
func plainRun(text []byte) int {
	const glance = 256 // in text full of escapes, looking far ahead for a quote each time would be quadratic
	if near := bytes.IndexByte(text[:min(len(text), glance)], '\\'); near >= 0 {
		text = text[:near]
	}
	for _, special := range []byte{'"', '\\'} {
		if at := bytes.IndexByte(text, special); at >= 0 {
			text = text[:at]
		}
	}
	return len(text)
}

// base64Blob is the first size bytes that text encodes. Four characters hold three bytes, so it can be read at any offset.
func base64Blob(text input.Blob, size int64) input.Blob {
	return text.Through(size, func(source io.ReaderAt) io.ReaderAt { return &base64Reader{text: source} })
}

type base64Reader struct {
	text             io.ReaderAt
	encoded, decoded []byte
}

func (b *base64Reader) ReadAt(buffer []byte, offset int64) (int, error) {
	skipped := int(offset % 3)
	groups := (skipped + len(buffer) + 2) / 3
	b.encoded, b.decoded = slices.Grow(b.encoded[:0], 4*groups)[:4*groups], slices.Grow(b.decoded[:0], 3*groups)[:3*groups]
	if err := input.ReadFull(b.text, b.encoded, offset/3*4); err != nil {
		return 0, err
	}
	done := decodeBulk(b.decoded, b.encoded)
	size, err := base64.StdEncoding.Decode(b.decoded[3*done:], b.encoded[4*done:])
	if err != nil || 3*done+size < skipped+len(buffer) {
		return 0, errBase64
	}
	return copy(buffer, b.decoded[skipped:]), nil
}

// base64Pairs gives the 12 bits of each two characters, and more bits for any that are not base64.
var base64Pairs = sync.OnceValue(func() *[1 << 16]uint16 {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	pairs := (*[1 << 16]uint16)(slices.Repeat([]uint16{0xffff}, 1<<16))
	for i, first := range alphabet {
		for j, second := range alphabet {
			pairs[first|second<<8] = uint16(i<<6 | j)
		}
	}
	return pairs
})

// decodeBulk decodes groups of four characters at twice the standard library's speed, and says how many. It leaves the end, and anything odd, to that.
func decodeBulk(decoded, encoded []byte) (groups int) {
	pairs := base64Pairs()
	for ; len(encoded) >= 8 && len(decoded) >= 8; encoded, decoded, groups = encoded[8:], decoded[6:], groups+2 {
		text := binary.LittleEndian.Uint64(encoded)
		a := uint64(pairs[uint16(text)])
		b := uint64(pairs[uint16(text>>16)])
		c := uint64(pairs[uint16(text>>32)])
		d := uint64(pairs[text>>48])
		if a|b|c|d > 0xfff {
			break
		}
		binary.BigEndian.PutUint64(decoded, a<<52|b<<40|c<<28|d<<16)
	}
	return groups
}
