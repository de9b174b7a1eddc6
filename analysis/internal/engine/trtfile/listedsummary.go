package trtfile

import (
	"strings"

	"gpudiag/analysis/internal/engine/trtdata"
)

// keyOfHeading gives the later name of each part of a listed summary.
var keyOfHeading = map[string]string{"Host Latency": "latency", "Enqueue Time": "enqueuetime", "GPU Compute": "gpucomputetime"}

// A listedSummary gathers the performance summary of TensorRT 7, which has a heading for each part and a line for each figure.
type listedSummary struct {
	key    string
	spread trtdata.Spread
}

// read reports whether the line was part of it.
func (s *listedSummary) read(timing *trtdata.Timing, line string) bool {
	if key, isHeading := keyOfHeading[line]; isHeading {
		*s = listedSummary{key: key}
		return true
	}
	if s.key == "" {
		return false
	}
	name, content, _ := strings.Cut(line, ": ")
	digits, _, _ := strings.Cut(content, " ms")
	figure := map[string]*float64{"min": &s.spread.Min, "max": &s.spread.Max, "mean": &s.spread.Mean, "median": &s.spread.Median}[name]
	ms := member("", digits).number()
	if figure == nil || !isTime(ms) {
		s.key = ""
		return false
	}
	*figure = *ms
	if name == "median" { // the last of them
		if s.spread.Mean == 0 {
			s.spread.Mean = *ms // the enqueue time has none
		}
		*partOf(timing, s.key) = new(s.spread)
	}
	return true
}
