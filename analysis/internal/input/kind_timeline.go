package input

import "strings"

// The files that hold a timeline.
var (
	SQLite     = Kind{"an SQLite database, such as an Nsight Systems export", "analyze_timeline"}
	NsysReport = Kind{"an Nsight Systems report", "analyze_timeline"}
	TorchTrace = Kind{"a PyTorch profiler trace", "analyze_timeline"}
)

var traceAfterText = Kind{description: "a trace with other text before its JSON (remove that text)"}

var timelineMagicNumbers = []signature{
	{"SQLite format 3\x00", SQLite},
	{"NVIDIA Tegra Profiler Report", NsysReport},
}

var traceKeys = []signature{
	{`"traceEvents"`, TorchTrace},
	// A long header can push traceEvents out of the sample.
	{`"schemaVersion"`, TorchTrace},
	{`"deviceProperties"`, TorchTrace},
	{`"distributedInfo"`, TorchTrace},
	// The oldest traces are a bare list of events.
	{`"ph": "`, TorchTrace},
	{`"ph":"`, TorchTrace},
}

func timelineKind(s sample) (Kind, bool) {
	if kind, ok := s.byMagicNumber(timelineMagicNumbers); ok {
		return kind, true
	}
	before, object, _ := strings.Cut(s.text, "{")
	startsWithText := before != "" && !strings.HasPrefix(before, "[")
	if startsWithText && strings.Contains(object, `"traceEvents"`) {
		return traceAfterText, true
	}
	return s.byJSONKey(traceKeys)
}

// IsTimeline reports whether analyze_timeline reads files of this kind.
func (k Kind) IsTimeline() bool { return k == SQLite || k == NsysReport || k == TorchTrace }
