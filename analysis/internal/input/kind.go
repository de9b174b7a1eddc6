package input

import (
	"bytes"
	"io"
	"strings"

	"gpudiag/analysis"
)

// Kind is what a file's first bytes say it is.
type Kind struct {
	description string
	tool        string // the tool for such files, if there is one
}

// The kinds that a reader asks for.
var (
	NcuReport = Kind{"an Nsight Compute report", "analyze_ncu"}
	// Text is any text that no other kind claims. Only reading it all can tell more.
	Text = Kind{description: "text of some other kind"}
)

var (
	otherBinary = Kind{description: "binary data of an unknown kind (a report that lost its first bytes looks like this)"}
	nsysReport  = Kind{"an Nsight Systems report", "analyze_timeline"}
	tensorDump  = Kind{"a tensor dump", "inspect_tensors"}
	trtexecLog  = Kind{"a trtexec log", "analyze_trt"}
	trtFile     = Kind{"a TensorRT layer, profile or timing file", "analyze_trt"}
)

// A signature is a piece of content that gives a file's kind away.
type signature struct {
	mark string
	kind Kind
}

var magicNumbers = []signature{
	{"NVR\x00", NcuReport},
	{"SQLite format 3\x00", Kind{"an SQLite database, such as an Nsight Systems export", "analyze_timeline"}},
	{"NVIDIA Tegra Profiler Report", nsysReport},
	{"\x93NUMPY", tensorDump},
	{"PK\x03\x04", Kind{"a zip archive, such as a .npz or torch.save file", "inspect_tensors"}},
	{"\x7fELF", Kind{"a program or a cubin", "profile_ncu"}},
	{"version https://git-lfs", Kind{description: "a Git LFS pointer (`git lfs pull` fetches the real file)"}},
}

var jsonKeys = []signature{
	{`"traceEvents"`, Kind{"a PyTorch profiler trace", "analyze_timeline"}},
	{`"schemaVersion"`, Kind{"a PyTorch profiler trace", "analyze_timeline"}},
	{`"Layers"`, trtFile},
	{`"LayerType"`, trtFile},
	{`"averageMs"`, trtFile},
	{`"computeMs"`, trtFile},
	{`"polygraphy_class"`, tensorDump},
	{`"lst"`, tensorDump},
}

// absentTools have public names, but this build does not have them.
var absentTools = map[string]bool{"analyze_timeline": true, "analyze_trt": true, "inspect_tensors": true}

// Kind tells the file's kind from its content.
func (f *File) Kind() Kind {
	for _, magic := range magicNumbers {
		if bytes.HasPrefix(f.head, []byte(magic.mark)) {
			return magic.kind
		}
	}
	if len(f.head) > 8 && f.head[7] == 0 && f.head[8] == '{' && bytes.Contains(f.head, []byte(`"data_offsets"`)) {
		return tensorDump // safetensors: a 64-bit length, then JSON
	}
	head, _ := io.ReadAll(decoded(bytes.NewReader(f.head), f.head)) // the head may end inside a character
	if isBinary(head) {
		return otherBinary
	}
	text := strings.TrimLeft(string(head), "\ufeff \t\r\n")
	if strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") {
		for _, key := range jsonKeys {
			if strings.Contains(text, key.mark) {
				return key.kind
			}
		}
	}
	if strings.Contains(text, "TensorRT.trtexec") {
		return trtexecLog
	}
	return Text
}

// MayHoldOutput reports whether a profiler's text could be further down, below what the profiled program printed.
func (k Kind) MayHoldOutput() bool { return k == Text || k == trtexecLog }

// isBinary tolerates the odd control byte, which a profiled program may print.
func isBinary(head []byte) bool {
	controls := 0
	for _, b := range head {
		if b < '\b' || (b > '\r' && b < 0x1b) {
			controls++
		}
	}
	return controls*50 > len(head)
}

// WrongKind is the error for a file that is not what the tool reads. wanted names that, with its article.
func (f *File) WrongKind(wanted string) error {
	kind := f.Kind()
	remedy := "Pass " + wanted + "."
	switch {
	case absentTools[kind.tool]:
		remedy = "It is a file for " + kind.tool + ", which this version of gpudiag does not have."
	case kind.tool != "":
		remedy = "Use " + kind.tool + " for it."
	}
	return analysis.Errorf(analysis.UnsupportedFormat, "%s is %s, not %s. %s", f.Path, kind.description, wanted, remedy)
}
