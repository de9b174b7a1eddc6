package tensorfile

import (
	"errors"
	"io"
	"iter"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/encoding/jsonscan"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/tensors/tensor"
)

// jsonBufferBytes is small, because the readers jump over the tensors.
const jsonBufferBytes = 16 << 10

// A jsonReader is a scanner that insists on each value's type.
type jsonReader struct{ *jsonscan.Scanner }

// readJSON runs read on the one JSON value in content. read reports a failure through Fail.
func (r *dumpReader) readJSON(content input.Blob, read func(jsonReader)) error {
	err := content.Read(func(source *io.SectionReader) error {
		json := jsonReader{jsonscan.New(r.ctx, source, jsonscan.Options{
			BufferBytes:   int(min(jsonBufferBytes, source.Size()+1)),
			MaxTokenBytes: maxNameBytes,
			MaxDepth:      maxNesting,
			NULIsSpace:    true,
		})}
		json.skipByteOrderMark()
		read(json)
		json.ExpectEnd()
		return json.Err()
	})
	if limit, ok := errors.AsType[*jsonscan.LimitError](err); ok {
		return analysis.Errorf(analysis.TooLarge, "in %s, %s. Check that this is the right file.", r.file, limit.Reason)
	}
	return err
}

func (j jsonReader) skipByteOrderMark() {
	for _, b := range []byte("\ufeff") {
		if j.Byte() != b {
			j.MoveTo(0)
			return
		}
	}
}

// object yields each key of an object. The loop's body reads or skips the value.
func (j jsonReader) object() iter.Seq[string] {
	return func(yield func(string) bool) {
		if j.Peek() != '{' {
			j.Unexpected("an object")
		}
		for key := range j.Members() {
			if !yield(jsonscan.Unescape(key)) {
				return
			}
		}
	}
}

// member calls read for the value of one key of an object, and skips the others.
func (j jsonReader) member(wanted string, read func()) {
	for key := range j.object() {
		if key == wanted {
			read()
		} else {
			j.Skip()
		}
	}
}

// array yields once for each element of an array. The loop's body reads or skips it.
func (j jsonReader) array() func(yield func() bool) {
	if j.Peek() != '[' {
		j.Unexpected("an array")
	}
	return j.Elements()
}

func (j jsonReader) text() string { return jsonscan.Unescape(j.RawString()) }

// sizes reads a short list of sizes or offsets.
func (j jsonReader) sizes() tensor.Shape {
	var words []string
	for range j.array() {
		words = append(words, string(j.Word()))
		if len(words) > tensor.MaxRank {
			j.Unexpected("the end of a shape")
		}
	}
	shape, err := parseShape(strings.Join(words, ","), ",")
	j.Fail(err)
	return shape
}
