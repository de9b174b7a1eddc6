package input

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"gpudiag/analysis"
)

const (
	// maxLineBytes holds a raw CSV row with every instance value of every metric.
	maxLineBytes = 64 << 20
	// maxTextBytes bounds text, whose readers keep what they parse.
	maxTextBytes = 1 << 30
	// maxLines ends a flood of short lines, each of which costs more than its bytes.
	maxLines        = 20_000_000
	lineBufferBytes = 64 << 10
)

// Line is one line of text, without its line end or a BOM.
type Line struct {
	Number int // from 1
	Text   string
	// Unended marks a last line with no line end: a sign, though no proof, that the file was cut off.
	Unended bool
}

// Text is the content of a Stream as UTF-8, without a BOM.
func (s *Stream) Text() io.Reader {
	text := bufio.NewReader(asUTF8(s, s.file.head))
	start, _ := text.Peek(len(byteOrderMark)) // the first Read reports any error again
	if string(start) == byteOrderMark {
		_, _ = text.Discard(len(byteOrderMark)) // they are in the buffer
	}
	return text
}

// ReadText is the whole text, or one byte more than limit if it is longer. The caller knows what to say about that.
func (f *File) ReadText(ctx context.Context, limit int64) ([]byte, error) {
	stream, err := f.Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	return io.ReadAll(io.LimitReader(stream.Text(), limit+1))
}

// EachLine decodes UTF-8 or UTF-16 text with any line ends, and stops at visit's first error.
func (f *File) EachLine(ctx context.Context, visit func(Line) error) error {
	if f.size > maxTextBytes {
		return f.tooMuchText()
	}
	stream, err := f.Stream(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()

	var splitter lineSplitter
	scanner := bufio.NewScanner(asUTF8(stream, f.head))
	scanner.Buffer(make([]byte, lineBufferBytes), maxLineBytes)
	scanner.Split(splitter.split)
	number := 0
	// After a failed read, Scan still gives what it has buffered.
	for scanner.Scan() && scanner.Err() == nil {
		number++
		if stream.Offset() > maxTextBytes || number > maxLines {
			return f.tooMuchText()
		}
		text := strings.TrimPrefix(scanner.Text(), byteOrderMark)
		if err := visit(Line{Number: number, Text: text, Unended: splitter.unended}); err != nil {
			return err
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return analysis.Errorf(analysis.TooLarge,
			"line %d of %s is longer than %d MiB. Check that this is the right file.",
			number+1, f.Path, maxLineBytes>>20)
	}
	return scanner.Err()
}

func (f *File) tooMuchText() error {
	return analysis.Errorf(analysis.TooLarge,
		"%s holds more than %d GiB or %d lines of text. Export less, or pass the binary report if there is one.",
		f.Path, maxTextBytes>>30, maxLines)
}

// A lineSplitter searches each byte once, however many reads a line takes.
type lineSplitter struct {
	// searched is how much of the coming line is known to hold no line end.
	searched int
	// unended says that the last line had no line end.
	unended bool
}

func (l *lineSplitter) split(data []byte, atEOF bool) (advance int, text []byte, err error) {
	l.searched += indexLineEnd(data[l.searched:])
	advance, text = cutLine(data, l.searched, atEOF)
	l.unended = advance == len(text)
	if advance > 0 {
		l.searched = 0
	}
	return advance, text, nil
}

// indexLineEnd returns the index of the first CR or LF, or else the length. It is many times as fast as IndexAny.
func indexLineEnd(data []byte) (end int) {
	const window = 512 // or text with only CR would be searched to its end for each line
	for part := range slices.Chunk(data, window) {
		size := len(part)
		for _, mark := range []byte{'\n', '\r'} {
			if at := bytes.IndexByte(part, mark); at >= 0 {
				part = part[:at]
			}
		}
		end += len(part)
		if len(part) < size {
			break
		}
	}
	return end
}

// cutLine ends a line at LF, CRLF, a lone CR, or the CR CR LF that a double text-mode conversion leaves.
func cutLine(data []byte, end int, atEOF bool) (advance int, text []byte) {
	if end == len(data) {
		if atEOF && len(data) > 0 {
			return len(data), data
		}
		return 0, nil
	}
	for _, lineEnd := range []string{"\r\r\n", "\r\n"} {
		if bytes.HasPrefix(data[end:], []byte(lineEnd)) {
			return end + len(lineEnd), data[:end]
		}
	}
	if data[end] == '\r' && len(data)-end < len("\r\r\n") && !atEOF {
		return 0, nil // its LF may be in the next read
	}
	return end + 1, data[:end]
}
