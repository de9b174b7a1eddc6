package input

import (
	"bytes"
	"regexp"

	"google.golang.org/protobuf/encoding/protowire"
)

// The files that hold tensors.
var (
	NumPy          = Kind{"a NumPy tensor dump", "inspect_tensors"}
	Zip            = Kind{"a zip archive, such as a .npz or torch.save file", "inspect_tensors"}
	Pickle         = Kind{"a pickle, such as an old torch.save file", "inspect_tensors"}
	Safetensors    = Kind{"a safetensors tensor dump", "inspect_tensors"}
	TensorProto    = Kind{"an ONNX TensorProto", "inspect_tensors"}
	PolygraphyJSON = Kind{"a Polygraphy tensor dump", "inspect_tensors"}
	TrtexecOutput  = Kind{"a tensor dump of trtexec --exportOutput", "inspect_tensors"}
)

// The other files of a mismatch.
var (
	ONNXModel     = Kind{"an ONNX model", "the model argument of bisect_mismatch"}
	TestManifest  = Kind{"a TensorRT-Model-Connect manifest", "read_testcase"}
	ThresholdFile = Kind{"a TensorRT-Model-Connect threshold file", "the gate argument of bisect_mismatch"}
)

// polygraphyInputs is the start of a --save-inputs file, whose first class marker comes only after a whole tensor.
var polygraphyInputs = regexp.MustCompile(`^\[\s*\{\s*"(?:[^"\\]|\\.)*"\s*:\s*\{\s*"(?:array|tensor)"\s*:\s*"`)

func tensorKind(s sample) (Kind, bool) {
	if kind, ok := s.byMagicNumber([]signature{{"\x93NUMPY", NumPy}, {"PK\x03\x04", Zip}, {"PK\x05\x06", Zip}}); ok {
		return kind, true
	}
	switch head := s.bytes; {
	case len(head) > 9 && bytes.HasPrefix(head[5:], []byte("\x00\x00\x00{")): // a 64-bit length, then JSON
		return Safetensors, true
	case len(head) > 2 && head[0] == 0x80 && head[1] >= 2 && head[1] <= 5: // the PROTO opcode
		return Pickle, true
	case startsLikeONNXModel(head):
		return ONNXModel, true
	case startsLikeTensorProto(head):
		return TensorProto, true
	case polygraphyInputs.MatchString(s.text):
		return PolygraphyJSON, true
	}
	return s.byJSONKey([]signature{
		{`"polygraphy_class"`, PolygraphyJSON}, {`"lst"`, PolygraphyJSON}, {`"testcases"`, TestManifest},
		{`"threshold_overrides"`, ThresholdFile}, {`"dimensions"`, TrtexecOutput},
	})
}

// startsLikeONNXModel looks for ir_version and then a field that a TensorProto, which starts alike, has in another type or not at all.
func startsLikeONNXModel(head []byte) bool {
	const irVersion, producerName, producerVersion, modelVersion, graph = 0x08, 0x12, 0x1a, 0x28, 0x3a
	return len(head) > 3 && head[0] == irVersion && head[1] < 0x80 && bytes.IndexByte([]byte{producerName, producerVersion, modelVersion, graph}, head[2]) >= 0
}

// startsLikeTensorProto looks for any number of dims, and then a data_type.
func startsLikeTensorProto(head []byte) bool {
	const dims, dataType, dataTypes = 1, 2, 32
	for {
		number, kind, size := protowire.ConsumeField(head)
		if size < 0 || number != dims {
			return size == 2 && number == dataType && kind == protowire.VarintType && head[1] > 0 && head[1] < dataTypes
		}
		head = head[size:]
	}
}
