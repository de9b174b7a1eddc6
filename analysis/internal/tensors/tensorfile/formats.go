package tensorfile

import (
	"errors"

	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/onnx"
)

type format struct {
	name            string
	ordered, isText bool
	read            func(*loader, input.Blob) error
}

var formats = map[input.Kind]format{
	input.NumPy:          {name: "npy", read: func(l *loader, content input.Blob) error { return l.readNpy("", content) }},
	input.Zip:            {name: "npz", ordered: true, read: func(l *loader, content input.Blob) error { return l.readZip("", content) }},
	input.Pickle:         {name: "pickle", ordered: true, read: (*loader).readPickleFile},
	input.Safetensors:    {name: "safetensors", read: (*loader).readSafetensors},
	input.TensorProto:    {name: "tensorproto", read: (*loader).readTensorProto},
	input.PolygraphyJSON: {name: "polygraphy", ordered: true, isText: true, read: (*loader).readPolygraphy},
	input.TrtexecOutput:  {name: "trtexec_output", isText: true, read: (*loader).readTrtexecOutput},
}

func (l *loader) readTensorProto(content input.Blob) error {
	t, err := onnx.ReadTensor(l.ctx, content, l.spool)
	if errors.Is(err, onnx.ErrNoNumbers) {
		return unreadable(err.Error())
	}
	if err != nil {
		return err
	}
	return l.add(t)
}

// dumpExtensions mark the files of a folder that have to be readable. Their content still decides how they are read.
var dumpExtensions = []string{".npy", ".npz", ".pt", ".pth", ".pkl", ".pb", ".safetensors", ".raw"}
