package input

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"gpudiag/analysis"
)

const (
	// maxLineBytes holds a raw CSV row with every instance value of every metric.
	maxLineBytes = 64 << 20
	// maxTextBytes bounds text, whose readers keep what they parse.
	maxTextBytes = 1 << 30
	// maxLines ends a flood of short lines, each of which costs more than its bytes.
	maxLines = 20_000_000
	// encodingSample is how many bytes decide whether text without a BOM is UTF-16.
	encodingSample = 256
	byteOrderMark  = "\ufeff"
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
	text := bufio.NewReader(decoded(s, s.file.head))
	if start, _ := text.Peek(len(byteOrderMark)); string(start) == byteOrderMark { // the first Read reports any error again
		_, _ = text.Discard(len(byteOrderMark)) // they are in the buffer
	}
	return text
}

// ReadText is the whole text, or one byte more than most if it is longer. The caller knows what to say about that.
func (f *File) ReadText(ctx context.Context, most int64) ([]byte, error) {
	stream, err := f.Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	return io.ReadAll(io.LimitReader(stream.Text(), most+1))
}

// EachLine decodes UTF-8 or UTF-16 text with any line ends, and stops at visit's first error.
func (f *File) EachLine(ctx context.Context, visit func(Line) error) error {
	tooMuch := func() error {
		return analysis.Errorf(analysis.TooLarge, "%s holds more than %d GiB or %d lines of text. Export less, or pass the binary report if there is one.", f.Path, maxTextBytes>>30, maxLines)
	}
	if f.size > maxTextBytes {
		return tooMuch()
	}
	stream, err := f.Stream(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()

	var line Line
	var searched int // how much of the coming line is known to hold no line end
	scanner := bufio.NewScanner(decoded(stream, f.head))
	scanner.Buffer(make([]byte, 64<<10), maxLineBytes)
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		searched += indexLineEnd(data[searched:])
		advance, text := cutLine(data, searched, atEOF)
		line.Unended = advance == len(text)
		if advance > 0 {
			searched = 0
		}
		return advance, text, nil
	})
	for scanner.Scan() && scanner.Err() == nil {
		if stream.Offset() > maxTextBytes || line.Number == maxLines {
			return tooMuch()
		}
		line.Number++
		line.Text = strings.TrimPrefix(scanner.Text(), byteOrderMark)
		if err := visit(line); err != nil {
			return err
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return analysis.Errorf(analysis.TooLarge, "line %d of %s is longer than %d MiB. Check that this is the right file.", line.Number+1, f.Path, maxLineBytes>>20)
	}
	return scanner.Err()
}

// indexLineEnd returns the place of the first CR or LF, or else the length. It is many times faster than bytes.IndexAny.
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
	if data[end] == '\r' && len(data)-end < 3 && !atEOF {
		return 0, nil // its LF may be in the next read
	}
	return end + 1, data[:end]
}

// decoded converts UTF-16 to UTF-8. Other bytes pass as they are, since a legacy code page only matters in names.
func decoded(content io.Reader, head []byte) io.Reader {
	sample := head[:min(len(head), encodingSample)]
	var zeros [2]int // at even and at odd offsets
	for i, b := range sample {
		if b == 0 {
			zeros[i%2]++
		}
	}
	mostly := len(sample) / 3
	switch {
	case bytes.HasPrefix(head, []byte{0xff, 0xfe}), zeros[0] == 0 && zeros[1] > mostly:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder().Reader(content)
	case bytes.HasPrefix(head, []byte{0xfe, 0xff}), zeros[1] == 0 && zeros[0] > mostly:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder().Reader(content)
	}
	return content
}
