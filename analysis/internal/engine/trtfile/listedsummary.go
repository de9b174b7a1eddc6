package trtfile

import (
	"cmp"
	"strings"

	"gpudiag/analysis/internal/engine/trtdata"
)

// keyOfHeading gives the later name of each part of a listed summary.
var keyOfHeading = map[string]string{
	"Host Latency": "latency",
	"Enqueue Time": "enqueuetime",
	"GPU Compute":  "gpucomputetime",
}

// A listedSummary gathers the performance summary of TensorRT 7,
// which has a heading for each part and a line for each figure.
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
	ms := parseNumber(digits)
	switch {
	case !isTime(ms):
		s.key = ""
	case name == "min":
		s.spread.Min = *ms
	case name == "max":
		s.spread.Max = *ms
	case name == "mean":
		s.spread.Mean = *ms
	case name == "median": // the last of them
		s.spread.Median = *ms
		s.spread.Mean = cmp.Or(s.spread.Mean, *ms) // the enqueue time has no mean
		setPart(timing, s.key, new(s.spread))
	default:
		s.key = ""
	}
	return s.key != ""
}
