package tensorfile

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/tensors/tensor"
)

// A scanner walks JSON in place. A JSON library would load a whole tensor as one string, and refuse trtexec's bare nan.
type scanner struct {
	*input.Cursor
	file  string
	depth int
	word  []byte
}

// scan runs read on the one JSON value in content.
func (l *loader) scan(content input.Blob, read func(*scanner)) error {
	return content.Read(func(source *io.SectionReader) error {
		s := &scanner{Cursor: input.NewCursor(l.ctx, source), file: l.file}
		const byteOrderMark = "\ufeff"
		if head := s.Ahead(); strings.HasPrefix(string(head[:min(len(head), len(byteOrderMark))]), byteOrderMark) {
			s.Skip(int64(len(byteOrderMark)))
		}
		read(s)
		if s.peek() != 0 {
			s.unexpected("the end")
		}
		return s.Err
	})
}

// peek passes over white space and gives the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ahead := s.Ahead(); len(ahead) > 0; ahead = s.Ahead() {
		for i, b := range ahead {
			if b > ' ' {
				s.Skip(int64(i))
				return b
			}
		}
		s.Skip(int64(len(ahead)))
	}
	return 0
}

func (s *scanner) unexpected(wanted string) {
	if s.peek() == 0 {
		s.Fail(io.ErrUnexpectedEOF)
	}
	s.Fail(fmt.Errorf("its JSON has %q at byte %d, where %s belongs", s.peek(), s.Offset(), wanted))
}

func (s *scanner) accept(b byte) bool {
	found := s.peek() == b
	if found {
		s.Skip(1)
	}
	return found
}

func (s *scanner) expect(b byte) {
	if !s.accept(b) {
		s.unexpected(string(b))
	}
}

// sequence calls item for each one between the brackets. item reads it.
func (s *scanner) sequence(open, closing byte, item func()) {
	s.depth++
	if s.depth > maxNesting {
		s.Fail(analysis.Errorf(analysis.TooLarge, "%s nests JSON more than %d deep. Check that this is the right file.", s.file, maxNesting))
	}
	s.expect(open)
	for s.Err == nil && !s.accept(closing) {
		item()
		if s.peek() != closing {
			s.expect(',')
		}
	}
	s.depth--
}

func (s *scanner) array(item func()) { s.sequence('[', ']', item) }

// object calls member with each key. member reads or skips the value.
func (s *scanner) object(member func(key string)) {
	s.sequence('{', '}', func() {
		key := s.text()
		s.expect(':')
		if s.Err == nil {
			member(key)
		}
	})
}

func (s *scanner) skip() {
	switch s.peek() {
	case '{':
		s.object(func(string) { s.skip() })
	case '[':
		s.array(s.skip)
	case '"':
		s.Skip(1)
		s.skipString()
	default:
		s.literal()
	}
}

// skipString moves past the closing quote, and reports whether the string was free of escapes.
func (s *scanner) skipString() (plain bool) {
	for plain = true; s.Err == nil; {
		switch s.Byte() {
		case '"':
			return plain
		case '\\':
			plain = false
			s.Byte()
		}
		s.Skip(int64(plainRun(s.Ahead())))
	}
	return false
}

// text reads a string of a name's length. A backslash that starts no escape stays, since trtexec escapes nothing.
func (s *scanner) text() string {
	s.expect('"')
	start := s.Offset()
	plain := s.skipString()
	size := s.Offset() - start
	if size > maxNameBytes {
		s.Fail(analysis.Errorf(analysis.TooLarge, "%s has a name of more than %d bytes. Check that this is the right file.", s.file, maxNameBytes))
	}
	if s.Err != nil {
		return ""
	}
	s.Skip(-size)
	text := strings.TrimSuffix(s.Text(size), `"`)
	if !plain {
		_ = json.Unmarshal([]byte(`"`+text+`"`), &text) // on failure text is as it was
	}
	return text
}

// literal reads a number or a bare word. The result is valid until the next call.
func (s *scanner) literal() []byte {
	const maxLiteralBytes = 400 // a float64 written without an exponent
	s.peek()
	s.word = s.word[:0]
	for ahead := s.Ahead(); len(ahead) > 0 && len(s.word) < maxLiteralBytes; ahead = s.Ahead() {
		size := 0
		for size < len(ahead) && !endsLiteral(ahead[size]) {
			size++
		}
		s.word = append(s.word, ahead[:size]...)
		s.Skip(int64(size))
		if size < len(ahead) {
			break
		}
	}
	if len(s.word) == 0 {
		s.unexpected("a value")
	}
	return s.word
}

func endsLiteral(b byte) bool { return b <= ' ' || b == ',' || b == ']' || b == '}' }

// integers reads a short list of sizes or offsets.
func (s *scanner) integers() tensor.Shape {
	var words []string
	s.array(func() {
		words = append(words, string(s.literal()))
		if len(words) > tensor.MaxRank {
			s.unexpected("the end of a shape")
		}
	})
	shape, err := parseShape(strings.Join(words, ","), ",")
	s.check(err)
	return shape
}

func (s *scanner) check(err error) {
	if err != nil {
		s.Fail(err)
	}
}
