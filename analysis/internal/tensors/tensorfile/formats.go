package tensorfile

import (
	"errors"
	"path/filepath"
	"strings"

	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/onnx"
)

// The values of Dump.Format that callers tell apart.
const (
	FolderFormat       = "folder"
	ExportOutputFormat = "trtexec_output"
)

// The other values that a file's kind alone does not give.
const (
	torchFormat = "torch"
	rawFormat   = "trtexec_raw"
)

type format struct {
	name    string
	ordered bool
	isText  bool
	read    func(*dumpReader, input.Blob) error
}

var formats = map[input.Kind]format{
	input.NumPy:          {name: "npy", read: (*dumpReader).readNpyFile},
	input.Zip:            {name: "npz", ordered: true, read: (*dumpReader).readZipFile},
	input.Pickle:         {name: "pickle", ordered: true, read: (*dumpReader).readPickleFile},
	input.Safetensors:    {name: "safetensors", read: (*dumpReader).readSafetensors},
	input.TensorProto:    {name: "tensorproto", read: (*dumpReader).readTensorProto},
	input.PolygraphyJSON: {name: "polygraphy", ordered: true, isText: true, read: (*dumpReader).readPolygraphy},
	input.TrtexecOutput:  {name: ExportOutputFormat, isText: true, read: (*dumpReader).readTrtexecOutput},
}

func (r *dumpReader) readNpyFile(content input.Blob) error { return r.readNpy("", content) }

func (r *dumpReader) readZipFile(content input.Blob) error { return r.readZip("", content) }

func (r *dumpReader) readTensorProto(content input.Blob) error {
	t, err := onnx.ReadTensor(r.ctx, content, r.spool)
	if errors.Is(err, onnx.ErrNoNumbers) {
		return unreadableError(err.Error())
	}
	if err != nil {
		return err
	}
	return r.add(t)
}

// dumpExtensions mark the files of a folder that have to be readable. Their content still decides how they are read.
var dumpExtensions = []string{".npy", ".npz", ".pt", ".pth", ".pkl", ".pb", ".safetensors", ".raw"}

// stem is a file's name without the extensions of compression and of a dump. Other dots belong to the tensor's name.
func stem(path string) string {
	name := filepath.Base(path)
	name, _ = cutExtension(name, ".gz")
	name, _ = cutExtension(name, ".zst")
	for _, extension := range dumpExtensions {
		if rest, found := cutExtension(name, extension); found {
			return rest
		}
	}
	return name
}

// cutExtension ignores case, and never leaves an empty name.
func cutExtension(name, extension string) (rest string, found bool) {
	cut := len(name) - len(extension)
	if cut > 0 && strings.EqualFold(name[cut:], extension) {
		return name[:cut], true
	}
	return name, false
}
