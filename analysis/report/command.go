package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/mismatch"
	"gpudiag/analysis/timeline"
	"gpudiag/analysis/trt"
)

// A command is the argv that repeats an analysis.
type command []string

// commandOf takes flags and values in turn, and leaves out the flags whose value is empty.
func commandOf(tool string, flagsAndValues ...string) command {
	argv := command{"gpudiag", tool}
	for i := 0; i < len(flagsAndValues); i += 2 {
		if value := flagsAndValues[i+1]; value != "" {
			argv = append(argv, "--"+flagsAndValues[i], value)
		}
	}
	return argv
}

// shell gives each flag of a long command a line, since a page would wrap it in the middle of one.
func (c command) shell() string {
	const width, firstFlag = 100, 2
	if line := phrase.ShellLine(c...); len(line) <= width || len(c) <= firstFlag {
		return line
	}
	lines := []string{phrase.ShellLine(c[:firstFlag]...)}
	for flagAndValue := range slices.Chunk(c[firstFlag:], 2) {
		lines = append(lines, phrase.ShellLine(flagAndValue...))
	}
	return strings.Join(lines, " \\\n  ")
}

func ifGiven[Number int | float64](value *Number) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(*value)
}

func ncuOrigin(report string, id int) origin {
	return origin{report, commandOf("analyze_ncu", "report", report, "id", ifGiven(&id))}
}

func trtOrigin(s trt.Source) origin {
	return origin{cmp.Or(s.Folder, s.Layers, s.Profile, s.Log, s.Times), commandOf("analyze_trt",
		"layers", s.Layers, "profile", s.Profile, "log", s.Log, "times", s.Times, "folder", s.Folder, "label", s.Label,
		"model_name", s.ModelName, "config", s.Config, "trt_version", s.Version, "optimization_profile", ifGiven(s.OptimizationProfile))}
}

func timelineOrigin(r timeline.Request) origin {
	return origin{r.Path, commandOf("analyze_timeline",
		"path", r.Path, "device", ifGiven(r.Device), "range", r.Range, "from_ms", ifGiven(r.FromMS), "to_ms", ifGiven(r.ToMS))}
}

func mismatchOrigin(r mismatch.Request) origin {
	var names []byte
	if len(r.NameMap) > 0 {
		names, _ = json.Marshal(r.NameMap) // a map of strings always encodes
	}
	return origin{r.Candidate, commandOf("bisect_mismatch",
		"reference", r.Reference, "candidate", r.Candidate, "model", r.Model, "gate", r.Gate,
		"atol", ifGiven(r.Atol), "rtol", ifGiven(r.Rtol), "cosine", ifGiven(r.Cosine), "name_map", string(names),
		"reference_runner", r.ReferenceRunner, "candidate_runner", r.CandidateRunner)}
}
