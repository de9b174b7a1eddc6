package tensorfile

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/tensors/tensor"
)

// summaryFile is where --saveAllDebugTensors=summary describes the other files of its folder.
const summaryFile = "tensor_summary.json"

// rawBindingName is how --dumpRawBindingsToFile names a buffer. The file has no header, so the name is all there is.
var rawBindingName = regexp.MustCompile(`^(.+)\.(?:input|output)\.([\d.]*)\.(\w+)\.raw(?:\.gz|\.zst)?$`)

// trtexecTypes has the spellings of the bindings' names, and those of the summary in lower case.
var trtexecTypes = map[string]tensor.DType{
	"fp32": tensor.Float32, "float": tensor.Float32, "fp16": tensor.Float16, "half": tensor.Float16, "bf16": tensor.BFloat16,
	"int8": tensor.Int8, "uint8": tensor.Uint8, "int32": tensor.Int32, "int64": tensor.Int64, "bool": tensor.Bool,
	"fp8": tensor.Float8E4M3, "int4": tensor.Int4, "fp4": tensor.Float4E2M1, "e8m0": tensor.Float8E8M0,
}

// A rawTensor is what a file's name or the summary says of a tensor.
type rawTensor struct {
	name, typeName string
	shape          tensor.Shape
}

func (l *loader) loadRawBinding(path string) (isBinding bool, err error) {
	parts := rawBindingName.FindStringSubmatch(filepath.Base(path))
	if parts == nil {
		return false, nil
	}
	shape, err := parseShape(parts[2], ".")
	if err != nil {
		return true, err
	}
	return true, l.loadRaw(path, rawTensor{name: parts[1], typeName: parts[3], shape: shape})
}

func (l *loader) loadRaw(path string, described rawTensor) error {
	l.file = path
	l.Format = "trtexec_raw"
	dtype, known := trtexecTypes[strings.ToLower(described.typeName)]
	if !known {
		return l.noteUnreadable(described.name, unreadable("of type "+described.typeName))
	}
	t := &tensor.Tensor{Name: described.name, DType: dtype, Shape: described.shape}
	size := dtype.Bytes(t.Shape.Count())
	// A buffer of the right size is taken as it is, although it may be empty or happen to start like gzip.
	info, err := input.Stat(l.ctx, path)
	if err == nil && info.Mode().IsRegular() && info.Size() == size {
		l.fileBytes += size
		t.Data, err = l.spool.File(path, size)
	} else {
		t.Data, err = l.openContent(path, false)
	}
	if err != nil {
		return err
	}
	if t.Data.Size > size {
		return l.noteUnreadable(t.Name, unreadable(fmt.Sprintf("%d bytes where its shape needs %d: a padded or vectorised buffer, for which --exportOutput gives the logical order", t.Data.Size, size)))
	}
	return l.add(t)
}

func (l *loader) openContent(path string, isText bool) (input.Blob, error) {
	file, err := input.Open(l.ctx, path)
	if err != nil {
		return input.Blob{}, err
	}
	defer file.Close()
	return l.content(file, isText)
}

// readSummary gives the tensor in each file that the summary names.
func (l *loader) readSummary(path string) (map[string]rawTensor, error) {
	l.file = path
	content, err := l.openContent(path, true)
	if err != nil {
		return nil, err
	}
	files := map[string]rawTensor{}
	err = l.scan(content, func(s *scanner) {
		s.object(func(key string) {
			if key != "tensors" {
				s.skip()
				return
			}
			s.array(func() {
				readSummaryEntry(s, files)
				if len(files) > 2*maxTensors {
					s.Fail(errors.New("it lists too many files"))
				}
			})
		})
	})
	return files, tensor.Damaged(path, err)
}

func readSummaryEntry(s *scanner, files map[string]rawTensor) {
	var described rawTensor
	var numpyFile, rawFile string
	s.object(func(key string) {
		switch key {
		case "name":
			described.name = s.text()
		case "type":
			described.typeName = s.text()
		case "shape":
			described.shape = s.integers()
		case "files":
			s.object(func(format string) {
				switch name := s.text(); format {
				case "numpy":
					numpyFile = name
				case "raw":
					rawFile = name
				}
			})
		default:
			s.skip()
		}
	})
	files[rawFile], files[numpyFile] = described, described
}
