package tensorfile

import (
	"bufio"
	"errors"
	"io"
	"strconv"
	"unicode/utf8"

	"gpudiag/analysis/internal/input"
)

// Pickle's protocol 2 and old Polygraphy files have no type for bytes. They write each byte as one Latin-1 character.

// spoolLatin1 stores the bytes that text stands for. readCharacter reads one.
func (r *dumpReader) spoolLatin1(text input.Blob, readCharacter func(*input.Cursor) byte) (input.Blob, error) {
	return r.spool.Add(func(out *bufio.Writer) error {
		return text.Read(func(source *io.SectionReader) error {
			cursor := input.NewCursor(r.ctx, source)
			for cursor.Err == nil && cursor.Left() > 0 {
				_ = out.WriteByte(readCharacter(cursor))
			}
			return cursor.Err
		})
	})
}

// readUTF8Character reads a character up to U+00FF.
func readUTF8Character(cursor *input.Cursor) byte {
	first := cursor.Byte()
	if first < utf8.RuneSelf {
		return first
	}
	if first != 0xc2 && first != 0xc3 {
		cursor.Fail(errors.New("an array's text has a character outside Latin-1"))
	}
	return first<<6 | cursor.Byte()&0x3f
}

// readJSONCharacter is readUTF8Character within a JSON string, where it may be escaped.
func readJSONCharacter(cursor *input.Cursor) byte {
	ahead := cursor.Ahead()
	if len(ahead) == 0 || ahead[0] != '\\' {
		return readUTF8Character(cursor)
	}
	cursor.Skip(1)
	switch escaped := cursor.Byte(); escaped {
	case 'b':
		return '\b'
	case 'f':
		return '\f'
	case 'n':
		return '\n'
	case 'r':
		return '\r'
	case 't':
		return '\t'
	case 'u':
		code, err := strconv.ParseUint(cursor.Text(4), 16, 8)
		if err != nil {
			cursor.Fail(err)
		}
		return byte(code)
	default:
		return escaped
	}
}
