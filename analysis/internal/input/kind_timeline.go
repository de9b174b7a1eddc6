package input

import "strings"

// The files that hold a timeline.
var (
	SQLite     = Kind{"an SQLite database, such as an Nsight Systems export", "analyze_timeline"}
	NsysReport = Kind{"an Nsight Systems report", "analyze_timeline"}
	TorchTrace = Kind{"a PyTorch profiler trace", "analyze_timeline"}
)

func timelineKind(s sample) (Kind, bool) {
	if kind, ok := s.byMagicNumber([]signature{{"SQLite format 3\x00", SQLite}, {"NVIDIA Tegra Profiler Report", NsysReport}}); ok {
		return kind, true
	}
	if start := strings.Index(s.text, "{"); start > 0 && s.text[0] != '[' && strings.Contains(s.text[start:], `"traceEvents"`) {
		return Kind{description: "a trace with other text before its JSON (remove that text)"}, true
	}
	// A long header can push traceEvents out of the sample, and the oldest traces are a bare list of events.
	return s.byJSONKey([]signature{
		{`"traceEvents"`, TorchTrace}, {`"schemaVersion"`, TorchTrace}, {`"deviceProperties"`, TorchTrace}, {`"distributedInfo"`, TorchTrace},
		{`"ph": "`, TorchTrace}, {`"ph":"`, TorchTrace},
	})
}

// IsTimeline reports whether analyze_timeline reads files of this kind.
func (k Kind) IsTimeline() bool { return k == SQLite || k == NsysReport || k == TorchTrace }
