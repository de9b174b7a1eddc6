package kineto

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

const (
	bufferSize = 256 << 10
	// maxTokenBytes is far above the longest call stacks and kernel names.
	maxTokenBytes = 64 << 20
	// maxNesting is far above the five levels that traces have.
	maxNesting = 1000
)

var (
	errLongToken = fmt.Errorf("one value is longer than %d MiB", maxTokenBytes>>20)
	errLongBlank = fmt.Errorf("more than %d MiB in a row are white space", maxTokenBytes>>20)
	errDeep      = fmt.Errorf("values are nested more than %d deep", maxNesting)
	errSyntax    = errors.New("not JSON")
)

// A scanner reads JSON piece by piece. After its first error it finds nothing more, so callers check err once.
// What it returns is valid until its next call.
type scanner struct {
	source io.Reader
	buffer []byte
	at     int
	passed int64 // bytes before the buffer
	err    error
}

func (s *scanner) offset() int64 { return s.passed + int64(s.at) }

func (s *scanner) fail(err error) {
	if s.err == nil {
		s.err = err
		s.buffer = s.buffer[:s.at]
	}
}

// fill reads more, and keeps what lies from at on.
func (s *scanner) fill() bool {
	if s.err != nil {
		return false
	}
	if s.at > 0 {
		s.passed += int64(s.at)
		s.buffer = s.buffer[:copy(s.buffer, s.buffer[s.at:])]
		s.at = 0
	}
	kept := len(s.buffer)
	if kept >= maxTokenBytes {
		s.fail(errLongToken)
		return false
	}
	if kept == cap(s.buffer) {
		s.buffer = append(make([]byte, 0, max(2*kept, bufferSize)), s.buffer...)
	}
	n, err := io.ReadAtLeast(s.source, s.buffer[kept:cap(s.buffer)], 1)
	s.buffer = s.buffer[:kept+n]
	if err != nil {
		s.fail(err)
	}
	return err == nil
}

// peek returns the next byte that is not white space, or 0 after an error.
func (s *scanner) peek() byte {
	if s.at < len(s.buffer) && s.buffer[s.at] > ' ' {
		return s.buffer[s.at]
	}
	return s.skipBlanks()
}

func (s *scanner) skipBlanks() byte {
	for start := s.offset(); ; {
		if s.offset()-start > maxTokenBytes {
			s.fail(errLongBlank)
		}
		for ; s.at < len(s.buffer); s.at++ {
			if b := s.buffer[s.at]; b > ' ' {
				return b
			} else if b == 0 { // what a crash leaves in a file's unwritten blocks
				s.fail(errSyntax)
			}
		}
		s.at = len(s.buffer)
		if !s.fill() {
			return 0
		}
	}
}

func (s *scanner) take(wanted byte) bool {
	if s.peek() != wanted {
		return false
	}
	s.at++
	return true
}

// text reads the string that comes next, with its escapes as they are.
func (s *scanner) text() []byte {
	for from := 1; ; {
		rest := s.buffer[s.at:]
		quote := bytes.IndexByte(rest[from:], '"')
		if quote < 0 {
			from = len(rest)
			if !s.fill() {
				return nil
			}
			continue
		}
		end := from + quote
		backslashes := 0
		for rest[end-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			s.at += end + 1
			return rest[1:end]
		}
		from = end + 1
	}
}

var endsWord = [256]bool{',': true, ':': true, '"': true, '{': true, '}': true, '[': true, ']': true}

// word reads a number or any other bare word.
func (s *scanner) word() []byte {
	for length := 0; ; {
		rest := s.buffer[s.at:]
		for ; length < len(rest); length++ {
			if b := rest[length]; b <= ' ' || endsWord[b] {
				s.at += length
				if length == 0 {
					s.fail(errSyntax)
				}
				return rest[:length]
			}
		}
		if !s.fill() {
			return nil
		}
	}
}

// scalar reads any value, and returns nil for null, an object or a list.
func (s *scanner) scalar() []byte { return s.value(0) }

func (s *scanner) value(depth int) []byte {
	switch first := s.peek(); {
	case first == '"':
		return s.text()
	case first != '{' && first != '[':
		if word := s.word(); string(word) != "null" {
			return word
		}
	case depth == maxNesting:
		s.fail(errDeep)
	case first == '{':
		for more := s.enter('{', '}'); more; more = s.next('}') {
			s.key(nil)
			s.value(depth + 1)
		}
	default:
		for more := s.enter('[', ']'); more; more = s.next(']') {
			s.value(depth + 1)
		}
	}
	return nil
}

// enter opens an object or a list, and reports whether it has a first member. Any other value is skipped.
func (s *scanner) enter(opener, closer byte) bool {
	if !s.take(opener) {
		s.scalar()
		return false
	}
	return !s.take(closer) && s.err == nil
}

// next goes on to the next member, and reports whether there is one.
func (s *scanner) next(closer byte) bool {
	if s.take(',') {
		return !s.take(closer) && s.err == nil
	}
	if !s.take(closer) {
		s.fail(errSyntax)
	}
	return false
}

// key reads a member's name and its colon. It copies as much of the name as into has room for.
func (s *scanner) key(into []byte) []byte {
	if s.peek() == '"' {
		into = into[:copy(into, s.text())]
		if s.take(':') {
			return into
		}
	}
	s.fail(errSyntax)
	return nil
}
