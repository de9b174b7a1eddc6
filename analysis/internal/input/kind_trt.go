package input

import "strings"

// The files that describe a TensorRT engine.
var (
	TrtexecLog = Kind{"a trtexec log", "analyze_trt"}
	TRTFile    = Kind{"a TensorRT layer, profile or timing file", "analyze_trt"}
)

var trtKeys = []signature{
	{`"Layers"`, TRTFile},
	{`"LayerType"`, TRTFile},
	{`"averageMs"`, TRTFile},
	{`"computeMs"`, TRTFile},
	{`"performance_summary"`, TRTFile},
}

func trtKind(s sample) (Kind, bool) {
	if kind, ok := s.byJSONKey(trtKeys); ok {
		return kind, true
	}
	switch {
	case strings.Contains(s.text, "TensorRT.trtexec"):
		return TrtexecLog, true
	case strings.Contains(s.text, ", LayerType: "): // layer info, one layer to a line
		return TRTFile, true
	}
	return Kind{}, false
}
