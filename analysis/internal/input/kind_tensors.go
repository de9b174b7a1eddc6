package input

import "bytes"

var tensorDump = Kind{"a tensor dump", "inspect_tensors"}

func tensorKind(s sample) (Kind, bool) {
	zip := Kind{"a zip archive, such as a .npz or torch.save file", "inspect_tensors"}
	if kind, ok := s.byMagicNumber([]signature{{"\x93NUMPY", tensorDump}, {"PK\x03\x04", zip}}); ok {
		return kind, true
	}
	if head := s.bytes; len(head) > 8 && head[7] == 0 && head[8] == '{' && bytes.Contains(head, []byte(`"data_offsets"`)) {
		return tensorDump, true // safetensors: a 64-bit length, then JSON
	}
	return s.byJSONKey([]signature{{`"polygraphy_class"`, tensorDump}, {`"lst"`, tensorDump}})
}
