// Package tensorfile finds the tensors in a dump of any format. It reads only headers: the values stay in the file.
// No module streams these formats or bounds what a header may claim, so the readers are our own.
package tensorfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/tensors/tensor"
)

const (
	// maxTensors allows a thousand tensors at each of 500 steps.
	maxTensors = 500_000
	// maxHeaderBytes bounds all names and shapes together, which a pickle can repeat at no cost. It is 250 bytes for each of that many.
	maxHeaderBytes = 128 << 20
	// A dump may stand for freeBytes of values whatever its size, and beyond that for maxExpansion times its size.
	// Activations pack to a half and sparse ones to a tenth, so more is a compression bomb or a view that repeats a value.
	freeBytes    = 256 << 20
	maxExpansion = 200
	// maxUnpackedBytes bounds the temporary copy of a dump's gzip or zstd files.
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
	spool      *input.Spool
}

// A loader adds one file's tensors to a dump.
type loader struct {
	*Dump
	ctx  context.Context
	file string
	// fileBytes is the size on disk of the files so far, and valueBytes and headerBytes what they stand for.
	fileBytes, valueBytes, headerBytes int64
	// npyHeaders saves parsing the few different headers of many small tensors again.
	npyHeaders map[string]npyHeader
	// passedOver lists the files of a folder, and the entries of a pickle, that were not taken for tensors.
	passedOver []string
}

// unreadable is the failure of an entry that is sound but not numbers of a type that we know.
type unreadable string

func (u unreadable) Error() string { return string(u) }

// Open reads the headers of a file, or of the files in a folder. The caller closes the dump. Every error has a code.
func Open(ctx context.Context, path string) (*Dump, error) {
	l := &loader{Dump: &Dump{Path: path, spool: tensor.NewSpool()}, ctx: ctx, npyHeaders: map[string]npyHeader{}}
	load := l.loadFile
	if input.IsFolder(ctx, path) {
		load = l.loadFolder
	}
	err := load(path)
	if len(l.passedOver) > 0 {
		l.warn(fmt.Sprintf("In %s, these were not taken for tensors: %s.", phrase.Shorten(filepath.Base(path), 80), phrase.List(l.passedOver, 3)))
	}
	switch {
	case err == nil && len(l.Tensors) > 0:
		return l.Dump, nil
	case err == nil && len(l.Unreadable) > 0:
		err = analysis.Errorf(analysis.UnsupportedFormat, "%s holds no numeric tensor: %s. Save arrays of numbers, in float32 if in doubt.", path, phrase.List(l.Unreadable, 3))
	case err == nil && l.Format == "folder":
		err = analysis.Errorf(analysis.NotFound, "the folder %s holds no tensor. Pass %s.", path, wanted)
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
	kind := file.Kind()
	format, known := formats[kind]
	if file.LikelyKind() == input.Text {
		return analysis.Errorf(analysis.UnsupportedFormat, "%s is text that does not start as Polygraphy's or trtexec's JSON does. Remove any comment or code fence above the JSON, or pass %s.", path, wanted)
	}
	if !known {
		return file.WrongKind(wanted)
	}
	content, err := l.content(file, format.isText)
	if err != nil {
		return err
	}
	l.Format = format.name
	l.Ordered = format.ordered
	return tensor.Damaged(path, l.noteUnreadable(stem(path), format.read(l, content)))
}

// add checks a tensor against its data and the limits. One without a name takes the file's.
func (l *loader) add(t *tensor.Tensor) error {
	t.Path = l.file
	if t.Name == "" {
		t.Name = stem(l.file)
		t.Unnamed = true
	}
	if err := t.Check(); err != nil {
		return err
	}
	l.valueBytes += t.DType.Bytes(t.Shape.Count())
	if l.valueBytes > l.allowance() {
		return analysis.Errorf(analysis.TooLarge, "the tensors of %s come to more than %d MiB plus %d times its size on disk. Save them uncompressed and contiguous.", l.Path, freeBytes>>20, maxExpansion)
	}
	l.Tensors = append(l.Tensors, t)
	l.headerBytes = l.headerBytes + int64(len(t.Name)+8*(len(t.Shape)+len(t.Strides)))
	return l.checkCount()
}

func (l *loader) checkCount() error {
	if l.headerBytes > maxHeaderBytes {
		return analysis.Errorf(analysis.TooLarge, "the names and shapes in %s come to more than %d MiB. Dump fewer tensors or steps.", l.Path, maxHeaderBytes>>20)
	}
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

func (l *loader) passOver(name string) {
	if len(l.passedOver) < maxTensors {
		l.passedOver = append(l.passedOver, strings.Clone(phrase.Shorten(name, 60)))
	}
}

// noteSurplus keeps a file that was appended to, as by several calls of np.save or pickle.dump, from passing on its first part alone.
func (l *loader) noteSurplus(name string, bytes int64) error {
	if bytes <= 0 {
		return nil
	}
	return l.noteUnreadable(cmp.Or(name, stem(l.file)), unreadable(fmt.Sprintf("followed by %d more bytes, which were not read: save each array under a name of its own", bytes)))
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
			name = name[:cut]
			if slices.Contains(dumpExtensions, extension) {
				break
			}
		}
	}
	return name
}
