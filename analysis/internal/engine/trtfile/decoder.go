package trtfile

import (
	"bufio"
	"context"
	"errors"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/input"
)

const (
	// maxJSONBytes is ten times the layer info of a 100,000-layer engine.
	maxJSONBytes = 1 << 30
	// maxDepth is far more than the five levels of any TensorRT file.
	maxDepth = 64
	// maxTokenBytes bounds a string or a run of spaces, which the decoder holds whole.
	// The longest layer names have a few kilobytes.
	maxTokenBytes = 32 << 20
)

// A fault is a defect at an offset in a file's text.
type fault struct {
	offset int64
	what   string
}

func (f *fault) Error() string { return f.what }

// A decoder streams JSON as values.
type decoder struct {
	*jsontext.Decoder
	path string
	// budget is how many more parts the current value may have.
	budget int
	// pending holds the items of the lists that are open, so that each is allocated once, at its final size.
	pending []value
}

func newDecoder(text io.Reader, path string) *decoder {
	source := &boundedText{source: text, path: path, limit: maxJSONBytes}
	source.decoder = jsontext.NewDecoder(source,
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return &decoder{Decoder: source.decoder, path: path}
}

// each calls visit before each item of the list or member of the record that comes next. visit reads the item.
func (d *decoder) each(visit func(key string) error) error {
	opening, err := d.ReadToken()
	if err != nil {
		return err
	}
	if d.StackDepth() > maxDepth {
		return analysis.Errorf(analysis.TooLarge,
			"%s nests more than %d levels deep. Check that this is the right file.", d.path, maxDepth)
	}
	isRecord := opening.Kind() == '{'
	for count := 0; d.PeekKind() != '}' && d.PeekKind() != ']'; count++ {
		if count == maxRecords {
			return tooManyRecords(d.path)
		}
		var key string
		if isRecord {
			token, err := d.ReadToken()
			if err != nil {
				return err
			}
			key = token.String()
		}
		if err := visit(key); err != nil {
			return err
		}
	}
	_, err = d.ReadToken()
	return err
}

// next reads one whole value.
func (d *decoder) next() (value, error) {
	d.budget = maxRecords
	return d.part()
}

func (d *decoder) part() (part value, err error) {
	d.budget--
	if d.budget < 0 {
		return value{}, tooManyRecords(d.path)
	}
	if kind := d.PeekKind(); kind == '{' || kind == '[' {
		part.kind = list
		if kind == '{' {
			part.kind = record
		}
		start := len(d.pending)
		err = d.each(func(key string) error {
			item, err := d.part()
			item.key = key
			d.pending = append(d.pending, item)
			return err
		})
		part.items = slices.Clone(d.pending[start:])
		d.pending = d.pending[:start]
		return part, err
	}
	token, err := d.ReadToken()
	switch {
	case err != nil || token.Kind() == 'n':
		return value{}, err
	case token.Kind() == '"':
		return value{kind: text, text: cleanText(token.String())}, nil
	}
	return value{kind: literal, text: token.String()}, nil
}

// faultAt places a defect at the value that was read last.
func (d *decoder) faultAt(what string) error {
	return &fault{offset: max(d.InputOffset()-1, 0), what: what}
}

// located gives a fault or a syntax error its code, line and column. Other errors have a code already.
func located(ctx context.Context, file *input.File, err error) error {
	if _, isCoded := errors.AsType[*analysis.Error](err); isCoded {
		return analysis.Coded(err)
	}
	found, isFault := errors.AsType[*fault](err)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		found = &fault{offset: syntax.ByteOffset, what: "invalid JSON: " + phrase.Shorten(syntax.Err.Error(), 120)}
		if errors.Is(err, io.ErrUnexpectedEOF) {
			found.what = "the JSON is cut off"
		}
	} else if !isFault {
		return err
	}
	line, column, err := position(ctx, file, found.offset)
	if err != nil {
		return err
	}
	return analysis.Errorf(analysis.Malformed,
		"%s, line %d, column %d: %s. Export the file again, and pass it unedited.", file.Path, line, column, found.what)
}

// position reads the file again, so that reading a sound one need not count lines.
func position(ctx context.Context, file *input.File, offset int64) (line, column int, err error) {
	stream, err := file.Stream(ctx)
	if err != nil {
		return 0, 0, err
	}
	defer stream.Close()
	before := bufio.NewReader(io.LimitReader(stream.Text(), offset))
	line = 1
	column = 1
	for {
		b, err := before.ReadByte()
		switch {
		case errors.Is(err, io.EOF):
			return line, column, nil
		case err != nil:
			return 0, 0, err
		case b == '\n':
			line++
			column = 1
		case utf8.RuneStart(b):
			column++
		}
	}
}

// boundedText ends a file's text with an error at a limit.
type boundedText struct {
	source      io.Reader
	path        string
	limit, read int64
	// decoder is what reads it, if it is read as JSON.
	decoder *jsontext.Decoder
}

func (b *boundedText) Read(buffer []byte) (int, error) {
	if b.decoder != nil && b.read-b.decoder.InputOffset() > maxTokenBytes {
		return 0, analysis.Errorf(analysis.TooLarge,
			"%s holds a string or a gap of more than %d MiB. Check that this is the right file.",
			b.path, maxTokenBytes>>20)
	}
	n, err := b.source.Read(buffer)
	b.read += int64(n)
	if b.read > b.limit {
		return 0, analysis.Errorf(analysis.TooLarge,
			"%s holds more than %d MiB of JSON. Check that this is the right file.", b.path, b.limit>>20)
	}
	return n, err
}
