// Package tensorfile finds the tensors in a dump of any format. It reads only headers: the values stay in the file.
// No module streams these formats or bounds what a header may claim, so the readers are our own.
package tensorfile

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/phrase"
	"gpudiag/analysis/internal/tensor"
)

const (
	// maxTensors allows a thousand tensors at each of 500 steps.
	maxTensors = 500_000
	// A file may stand for freeBytes of values whatever its size, and beyond that for maxExpansion times its size.
	// Activations pack to a half and sparse ones to a tenth, so more is a compression bomb or a view that repeats a value.
	freeBytes    = 256 << 20
	maxExpansion = 200
	// maxUnpackedBytes bounds the temporary copy of a gzip or zstd file.
	maxUnpackedBytes = 7 << 30

	wanted = "a tensor dump (.npy, .npz, safetensors, torch.save, TensorProto, Polygraphy or trtexec)"
)

// Dump is the tensors of one file or folder.
type Dump struct {
	Path, Format string
	Tensors      []*tensor.Tensor
	// Ordered says that the format keeps the order in which the tensors were written.
	Ordered bool
	// Unreadable describes the entries that may be tensors and hold no numbers that we can read.
	Unreadable []string
	Warnings   []string
	spool      tensor.Spool
}

// A loader adds one file's tensors to a dump.
type loader struct {
	*Dump
	ctx  context.Context
	work *tensor.Work
	file string
	// allowance is how many more bytes of values the file may stand for.
	allowance int64
}

// unreadable is the failure of an entry that is sound but not numbers of a type that we know.
type unreadable string

func (u unreadable) Error() string { return string(u) }

// Open reads the headers of a file, or of the files in a folder. The caller closes the dump. Every error has a code.
func Open(ctx context.Context, path string) (*Dump, error) {
	l := &loader{Dump: &Dump{Path: path}, ctx: ctx, work: tensor.NewWork(ctx)}
	load := l.loadFile
	if info, err := os.Stat(input.ExpandHome(path)); err == nil && info.IsDir() {
		load = l.loadFolder
	}
	err := load(path)
	switch {
	case err == nil && len(l.Tensors) > 0:
		return l.Dump, nil
	case err == nil && len(l.Unreadable) > 0:
		err = analysis.Errorf(analysis.UnsupportedFormat, "%s holds no numeric tensor: %s. Save arrays of numbers, in float32 if in doubt.", path, phrase.List(l.Unreadable, 3))
	case err == nil:
		err = analysis.Errorf(analysis.UnsupportedFormat, "%s holds no tensor. Pass %s.", path, wanted)
	}
	l.Close()
	return nil, err
}

// Close releases what was unpacked. The tensors cannot be read afterwards.
func (d *Dump) Close() { d.spool.Close() }

// Runners lists the Polygraphy runners in the file's order. Other dumps have one, without a name.
func (d *Dump) Runners() (runners []string) {
	for _, t := range d.Tensors {
		runners = append(runners, t.Runner)
	}
	return slices.Compact(runners)
}

func (l *loader) loadFile(path string) error {
	l.file = path
	if isBinding, err := l.loadRawBinding(path); isBinding {
		return tensor.Damaged(path, err)
	}
	file, err := input.Open(l.ctx, path)
	if err != nil {
		return err
	}
	defer file.Close()
	l.allowance = allowanceOf(file.Size())
	kind := file.Kind()
	format, known := formats[kind]
	if kind == input.Text {
		return analysis.Errorf(analysis.UnsupportedFormat, "%s is text that does not start as Polygraphy's or trtexec's JSON does. Remove any comment or code fence above the JSON, or pass %s.", path, wanted)
	}
	if !known {
		return file.WrongKind(wanted)
	}
	content, err := Content(l.ctx, file, &l.spool, format.isText)
	if err != nil {
		return err
	}
	l.Format, l.Ordered = format.name, format.ordered
	return tensor.Damaged(path, l.noteUnreadable(stem(path), format.read(l, content)))
}

func allowanceOf(fileBytes int64) int64 { return max(freeBytes, maxExpansion*fileBytes) }

// Content makes a file readable at any offset, through the spool if it is compressed or, being text, is UTF-16.
func Content(ctx context.Context, file *input.File, spool *tensor.Spool, isText bool) (tensor.Blob, error) {
	if !file.Compressed() && (!isText || !file.UTF16()) {
		return spool.File(file.Path, file.Size())
	}
	stream, err := file.Stream(ctx)
	if err != nil {
		return tensor.Blob{}, err
	}
	defer stream.Close()
	var content io.Reader = stream
	if isText {
		content = stream.Text()
	}
	limit := min(allowanceOf(file.Size()), maxUnpackedBytes)
	unpacked, err := spool.Add(func(out *bufio.Writer) error {
		size, err := io.Copy(out, io.LimitReader(content, limit+1))
		if size > limit {
			return analysis.Errorf(analysis.TooLarge, "%s unpacks to more than %d MiB. Unpack it first: a plain file may have any size.", file.Path, limit>>20)
		}
		return err
	})
	return unpacked, tensor.Damaged(file.Path, err)
}

// add checks a tensor against its data and the limits. One without a name takes the file's.
func (l *loader) add(t *tensor.Tensor) error {
	if t.Path = l.file; t.Name == "" {
		t.Name, t.Unnamed = stem(l.file), true
	}
	if err := t.Check(); err != nil {
		return err
	}
	if l.allowance -= t.DType.Bytes(t.Shape.Count()); l.allowance < 0 {
		return analysis.Errorf(analysis.TooLarge, "the tensors of %s come to more than %d MiB and %d times the file's size. Save them uncompressed and contiguous.", l.file, freeBytes>>20, maxExpansion)
	}
	l.Tensors = append(l.Tensors, t)
	return l.checkCount()
}

func (l *loader) checkCount() error {
	if len(l.Tensors)+len(l.Unreadable) > maxTensors {
		return analysis.Errorf(analysis.TooLarge, "%s holds more than %d tensors. Dump fewer tensors or steps.", l.Path, maxTensors)
	}
	return nil
}

// noteUnreadable lets the other tensors be read when one is not numbers. It passes other failures on.
func (l *loader) noteUnreadable(name string, err error) error {
	reason, ok := errors.AsType[unreadable](err)
	if !ok {
		return err
	}
	l.Unreadable = append(l.Unreadable, fmt.Sprintf("%s is %s", phrase.Shorten(name, 100), phrase.Shorten(string(reason), 160)))
	return l.checkCount()
}

func (l *loader) warn(warning string) {
	if !slices.Contains(l.Warnings, warning) {
		l.Warnings = append(l.Warnings, warning)
	}
}

// stem is a file's name without the extensions of dumps. Other dots belong to the tensor's name.
func stem(path string) string {
	name := filepath.Base(path)
	for _, extension := range slices.Concat([]string{".gz", ".zst"}, dumpExtensions) {
		if cut := len(name) - len(extension); cut > 0 && strings.EqualFold(name[cut:], extension) {
			if name = name[:cut]; slices.Contains(dumpExtensions, extension) {
				break
			}
		}
	}
	return name
}
