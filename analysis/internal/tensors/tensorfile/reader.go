package tensorfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/tensors/tensor"
)

// A dumpReader adds the tensors of one file after another to a dump.
type dumpReader struct {
	*Dump
	ctx context.Context
	// file is the one being read.
	file string
	// fileBytes is the size on disk of the files so far.
	fileBytes int64
	// valueBytes is the size of their tensors' values, and headerBytes that of their names and shapes.
	valueBytes, headerBytes int64
	// npyHeaders saves parsing the few different headers of many small tensors again.
	npyHeaders map[string]npyHeader
	// skipped lists the files of a folder, and the entries of a pickle, that are not tensors.
	skipped []string
}

func newDumpReader(ctx context.Context, path string) *dumpReader {
	return &dumpReader{
		Dump:       &Dump{Path: path, spool: tensor.NewSpool()},
		ctx:        ctx,
		file:       path,
		npyHeaders: map[string]npyHeader{},
	}
}

// unreadableError is the failure of an entry that is sound, but not numbers of a type that we know.
// Its text follows "NAME is".
type unreadableError string

func (e unreadableError) Error() string { return string(e) }

func (r *dumpReader) readFile(path string) error {
	r.file = path
	if isBindingFile(path) {
		return tensor.Damaged(path, r.readBindingFile(path))
	}
	file, err := input.Open(r.ctx, path)
	if err != nil {
		return err
	}
	defer file.Close()
	if file.LikelyKind() == input.Text {
		return analysis.Errorf(analysis.UnsupportedFormat,
			"%s is text, but not Polygraphy or trtexec JSON. "+
				"Remove any comment or code fence above the JSON, or pass %s.", path, supportedFormats)
	}
	format, known := formats[file.Kind()]
	if !known {
		return file.WrongKind(supportedFormats)
	}
	content, err := r.content(file, format.isText)
	if err != nil {
		return err
	}
	r.Format = format.name
	r.Ordered = format.ordered
	err = format.read(r, content)
	return tensor.Damaged(path, r.tolerateUnreadable(stem(path), err))
}

// add checks a tensor against its data and the limits. One without a name takes the file's.
func (r *dumpReader) add(t *tensor.Tensor) error {
	t.Path = r.file
	if t.Name == "" {
		t.Name = stem(r.file)
		t.Unnamed = true
	}
	if err := t.Check(); err != nil {
		return err
	}
	r.Tensors = append(r.Tensors, t)
	r.valueBytes += t.Bytes()
	r.headerBytes += int64(len(t.Name) + 8*(len(t.Shape)+len(t.Strides)))
	return r.checkLimits()
}

// tolerateUnreadable records an unreadableError, so that the other tensors are still read. It returns any other error.
func (r *dumpReader) tolerateUnreadable(name string, err error) error {
	if reason, ok := errors.AsType[unreadableError](err); ok {
		return r.addUnreadable(name, string(reason))
	}
	return err
}

func (r *dumpReader) addUnreadable(name, reason string) error {
	name = phrase.Shorten(name, unreadableNameShown)
	r.Unreadable = append(r.Unreadable, name+" is "+phrase.Shorten(reason, reasonShown))
	return r.checkLimits()
}

// addTrailingBytes keeps a file that several calls of np.save or pickle.dump wrote from passing on its first part.
func (r *dumpReader) addTrailingBytes(name string, count int64) error {
	if count <= 0 {
		return nil
	}
	const reason = "followed by %d bytes that were not read (save each array under its own name)"
	return r.addUnreadable(cmp.Or(name, stem(r.file)), fmt.Sprintf(reason, count))
}

func (r *dumpReader) addSkipped(name string) {
	if len(r.skipped) < maxTensors {
		r.skipped = append(r.skipped, strings.Clone(phrase.Shorten(name, skippedNameShown)))
	}
}

func (r *dumpReader) warn(warning string) {
	if !slices.Contains(r.Warnings, warning) {
		r.Warnings = append(r.Warnings, warning)
	}
}
