package input

import "strings"

// The files that describe a TensorRT engine.
var (
	TrtexecLog = Kind{"a trtexec log", "analyze_trt"}
	TRTFile    = Kind{"a TensorRT layer, profile or timing file", "analyze_trt"}
)

func trtKind(s sample) (Kind, bool) {
	if kind, ok := s.byJSONKey([]signature{{`"Layers"`, TRTFile}, {`"LayerType"`, TRTFile}, {`"averageMs"`, TRTFile}, {`"computeMs"`, TRTFile}, {`"performance_summary"`, TRTFile}}); ok {
		return kind, true
	}
	if strings.Contains(s.text, ", LayerType: ") && !strings.Contains(s.text, "TensorRT.trtexec") {
		return TRTFile, true
	}
	return TrtexecLog, strings.Contains(s.text, "TensorRT.trtexec")
}
