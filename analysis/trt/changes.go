package trt

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
)

// layersInChange is how many layers of each side a change names.
const layersInChange = 2

// ChangeKind says how the layers of a match differ.
type ChangeKind string

// The kinds. Each match has exactly one, so their differences add up to the whole.
const (
	Matched         ChangeKind = "matched_layers" // the same work, in no other precision that the files show
	PrecisionChange ChangeKind = "precision_changes"
	LostFusion      ChangeKind = "lost_fusions"
	GainedFusion    ChangeKind = "gained_fusions"
	AddedReformat   ChangeKind = "added_reformats"
	RemovedReformat ChangeKind = "removed_reformats"
	KeptReformat    ChangeKind = "kept_reformats"
	OnlyInBaseline  ChangeKind = "only_in_baseline"
	OnlyInCandidate ChangeKind = "only_in_candidate"
)

// Change is one piece of work in both builds, or in one.
type Change struct {
	Kind        ChangeKind `json:"kind"`
	DeltaMs     float64    `json:"delta_ms" jsonschema_description:"Candidate minus baseline."`
	Speedup     *float64   `json:"speedup,omitempty"`
	Baseline    []LayerRef `json:"baseline,omitempty" jsonschema_description:"Its slowest layers."`
	Candidate   []LayerRef `json:"candidate,omitempty"`
	Differences string     `json:"differences,omitempty" jsonschema_description:"In precision, fusion and tactic."`
}

// Part is all the changes of one kind.
type Part struct {
	Kind        ChangeKind `json:"kind"`
	Count       int        `json:"count"`
	BaselineMs  float64    `json:"baseline_ms"`
	CandidateMs float64    `json:"candidate_ms"`
	DeltaMs     float64    `json:"delta_ms" jsonschema_description:"Candidate minus baseline."`
	SlowerMs    float64    `json:"slower_ms" jsonschema_description:"The part of delta_ms from changes that cost time."`
	FasterMs    float64    `json:"faster_ms" jsonschema_description:"The part from those that save it."`
}

// mainLayer decides a side's precision: its slowest matrix work, or else its slowest layer.
func mainLayer(layers []*trtdata.Layer) *trtdata.Layer {
	return slices.MaxFunc(layers, func(a, b *trtdata.Layer) int {
		if a.Op.IsMatrixWork() != b.Op.IsMatrixWork() {
			return map[bool]int{true: 1, false: -1}[a.Op.IsMatrixWork()]
		}
		return compareTimes(a, b)
	})
}

func (m *match) precisions() (from, to trtdata.Precision, changed bool) {
	from, to = mainLayer(m.baseline).Precision(), mainLayer(m.candidate).Precision()
	return from, to, from != "" && to != "" && from != to
}

func (m *match) hasRegion() bool {
	isRegion := func(layer *trtdata.Layer) bool { return layer.Op == trtdata.Opaque }
	return slices.ContainsFunc(m.baseline, isRegion) || slices.ContainsFunc(m.candidate, isRegion)
}

func (m *match) kind() ChangeKind {
	switch {
	case len(m.baseline) == 0 && isConversion(m.candidate[0]):
		return AddedReformat
	case len(m.baseline) == 0:
		return OnlyInCandidate
	case len(m.candidate) == 0 && isConversion(m.baseline[0]):
		return RemovedReformat
	case len(m.candidate) == 0:
		return OnlyInBaseline
	case isConversion(m.baseline[0]):
		return KeptReformat
	case m.hasRegion():
		return Matched // a region's one row says nothing of its fusions
	case len(m.candidate) > len(m.baseline):
		return LostFusion
	case len(m.candidate) < len(m.baseline):
		return GainedFusion
	}
	if _, _, changed := m.precisions(); changed {
		return PrecisionChange
	}
	return Matched
}

// differences lists, as facts, what is not the same on the two sides.
func (m *match) differences() (found []string) {
	if len(m.baseline) == 0 || len(m.candidate) == 0 {
		if only := slices.Concat(m.baseline, m.candidate)[0]; isConversion(only) && precisionLabel(only) != "" {
			return []string{pick(only.IsQDQ(), "stand-alone Q/DQ, ", "") + precisionLabel(only)}
		}
		return nil
	}
	if m.hasRegion() {
		return []string{"inside an opaque region"}
	}
	add := func(applies bool, format string, args ...any) {
		if applies {
			found = append(found, fmt.Sprintf(format, args...))
		}
	}
	before := mainLayer(m.baseline)
	after := mainLayer(m.candidate)
	from, to, changed := m.precisions()
	_, wrote := before.Conversion()
	_, writes := after.Conversion()
	used, knownBefore := before.UsesTensorCores()
	uses, knownAfter := after.UsesTensorCores()
	add(changed, "%s to %s", from, to)
	add(len(m.baseline) != len(m.candidate), "%s became %d", phrase.Count(len(m.baseline), "layer", "layers"), len(m.candidate))
	add(wrote != "" && writes != "" && !isConversion(after) && writes != to && (changed || writes != wrote), "writes %s", writes)
	add(knownBefore && knownAfter && used != uses, "%s Tensor Cores", pick(uses, "now on", "no longer on"))
	add(len(found) == 0 && before.Tactic+before.TacticID != after.Tactic+after.TacticID && before.Type != "" && after.Type != "", "another tactic")
	return found
}

func (m *match) change() Change {
	change := Change{
		Kind: m.kind(), DeltaMs: phrase.Round(m.deltaMs), Differences: strings.Join(m.differences(), ", "),
		Baseline: refsTo(slowestFirst(slices.Clone(m.baseline)), layersInChange), Candidate: refsTo(slowestFirst(slices.Clone(m.candidate)), layersInChange),
	}
	if len(m.baseline) > 0 && len(m.candidate) > 0 {
		change.Speedup = rounded(msOf(m.baseline...) / msOf(m.candidate...))
	}
	return change
}

// split adds the matches up by kind, largest difference first.
func (a *alignment) split() (parts []Part) {
	for _, m := range a.matches {
		kind := m.kind()
		at := slices.IndexFunc(parts, func(part Part) bool { return part.Kind == kind })
		if at < 0 {
			at = len(parts)
			parts = append(parts, Part{Kind: kind})
		}
		part := &parts[at]
		delta := m.deltaMs
		part.Count, part.BaselineMs, part.CandidateMs = part.Count+1, part.BaselineMs+msOf(m.baseline...), part.CandidateMs+msOf(m.candidate...)
		part.DeltaMs = part.DeltaMs + delta
		part.SlowerMs = part.SlowerMs + max(delta, 0)
		part.FasterMs = part.FasterMs + min(delta, 0)
	}
	for i := range parts {
		for _, figure := range []*float64{&parts[i].BaselineMs, &parts[i].CandidateMs, &parts[i].DeltaMs, &parts[i].SlowerMs, &parts[i].FasterMs} {
			*figure = phrase.Round(*figure)
		}
	}
	slices.SortStableFunc(parts, func(a, b Part) int { return cmp.Compare(math.Abs(b.DeltaMs), math.Abs(a.DeltaMs)) })
	return parts
}

// pairedPct is the share of the time, reformats aside, that found a partner.
func (a *alignment) pairedPct() float64 {
	var paired, all float64
	for _, m := range a.matches {
		switch time := msOf(m.baseline...) + msOf(m.candidate...); m.kind() {
		case AddedReformat, RemovedReformat, KeptReformat:
		case OnlyInBaseline, OnlyInCandidate:
			all += time
		default:
			paired = paired + time
			all = all + time
		}
	}
	if all == 0 {
		return 100
	}
	return 100 * paired / all
}
