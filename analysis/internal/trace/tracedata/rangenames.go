package tracedata

import (
	"bytes"
	"strings"
)

// callDetails start what PyTorch adds to an operator's NVTX name, which makes every call's name different.
var callDetails = [][]byte{[]byte(", seq = "), []byte(", op_id = "), []byte(", sizes = "), []byte(", seq="), []byte(", sizes=")}

// RangeName strips those details, and tells from the rest who named the range. It is for files that do not say.
func RangeName(text []byte) (name []byte, kind RangeKind) {
	for _, detail := range callDetails {
		if at := bytes.Index(text, detail); at >= 0 {
			text = text[:at]
		}
	}
	if bytes.HasPrefix(text, []byte("aten::")) || bytes.HasPrefix(text, []byte("autograd::")) || bytes.HasPrefix(text, []byte("torch::")) {
		return text, Operator
	}
	return text, Annotation
}

// Family writes N for a counter in a name, so that "Step 7" and "ProfilerStep#8" each name all their kind.
// Digits inside a word, as in conv2d, stay.
func Family(name string) string {
	var family strings.Builder
	for start := 0; start < len(name); {
		end := start + 1
		for isWordByte(name[start]) && end < len(name) && isWordByte(name[end]) {
			end++
		}
		if word := name[start:end]; strings.Trim(word, "0123456789") == "" {
			family.WriteByte('N')
		} else {
			family.WriteString(word)
		}
		start = end
	}
	return family.String()
}

func isWordByte(b byte) bool {
	return (b >= '0' && b <= '9') || (b >= 'a' && b <= 'z') || (b >= 'A' && b <= 'Z')
}
