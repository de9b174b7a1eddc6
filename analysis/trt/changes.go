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

// A match is the layers of two builds that do the same work. One side is empty for layers that the other lacks.
type match struct {
	// layers are slowest first, once the match is finished.
	layers [2][]*trtdata.Layer
	ms     [2]float64
	kind   ChangeKind
}

// finish works out the rest from the layers.
func (m *match) finish(baseline, candidate *build) {
	for s, b := range [2]*build{baseline, candidate} {
		m.ms[s] = b.msOf(m.layers[s]...)
		b.slowestFirst(m.layers[s])
	}
	m.kind = m.classify()
}

func (m *match) baseline() []*trtdata.Layer { return m.layers[baselineSide] }

func (m *match) candidate() []*trtdata.Layer { return m.layers[candidateSide] }

func (m *match) deltaMs() float64 { return m.ms[candidateSide] - m.ms[baselineSide] }

func (m *match) isPaired() bool { return len(m.baseline()) > 0 && len(m.candidate()) > 0 }

func (m *match) isReformat() bool {
	return m.kind == AddedReformat || m.kind == RemovedReformat || m.kind == KeptReformat
}

// mainLayer decides a side's precision: its slowest matrix work, or else its slowest layer.
func (m *match) mainLayer(s side) *trtdata.Layer {
	if at := slices.IndexFunc(m.layers[s], isMatrixWork); at >= 0 {
		return m.layers[s][at]
	}
	return m.layers[s][0]
}

// precisions are known only if the files show both.
func (m *match) precisions() (from, to trtdata.Precision, known bool) {
	from = m.mainLayer(baselineSide).Precision()
	to = m.mainLayer(candidateSide).Precision()
	return from, to, from != "" && to != ""
}

func (m *match) hasRegion() bool {
	return slices.ContainsFunc(m.baseline(), isRegion) || slices.ContainsFunc(m.candidate(), isRegion)
}

func (m *match) classify() ChangeKind {
	baseline := m.baseline()
	candidate := m.candidate()
	switch {
	case len(baseline) == 0 && isConversion(candidate[0]):
		return AddedReformat
	case len(baseline) == 0:
		return OnlyInCandidate
	case len(candidate) == 0 && isConversion(baseline[0]):
		return RemovedReformat
	case len(candidate) == 0:
		return OnlyInBaseline
	case isConversion(baseline[0]):
		return KeptReformat
	case m.hasRegion():
		return Matched // a region's one row says nothing of its fusions
	case len(candidate) > len(baseline):
		return LostFusion
	case len(candidate) < len(baseline):
		return GainedFusion
	}
	if from, to, known := m.precisions(); known && from != to {
		return PrecisionChange
	}
	return Matched
}

// differences lists, as facts, what is not the same on the two sides.
func (m *match) differences() []string {
	switch {
	case !m.isPaired():
		only := slices.Concat(m.baseline(), m.candidate())[0]
		return conversionFacts(only)
	case m.hasRegion():
		return []string{"inside an opaque region"}
	}
	return m.pairedDifferences()
}

func conversionFacts(layer *trtdata.Layer) []string {
	types := precisionLabel(layer)
	switch {
	case !isConversion(layer) || types == "":
		return nil
	case layer.IsQDQ():
		return []string{"stand-alone Q/DQ", types}
	}
	return []string{types}
}

func (m *match) pairedDifferences() (found []string) {
	before := m.mainLayer(baselineSide)
	after := m.mainLayer(candidateSide)
	from, to, known := m.precisions()
	precisionChanged := known && from != to
	if precisionChanged {
		found = append(found, fmt.Sprintf("%s to %s", from, to))
	}
	if count := len(m.baseline()); count != len(m.candidate()) {
		found = append(found, fmt.Sprintf("%s became %d", phrase.Count(count, "layer", "layers"), len(m.candidate())))
	}

	_, wrote := before.Conversion()
	_, writes := after.Conversion()
	convertsOutput := writes != "" && writes != to && !isConversion(after)
	isNews := wrote != "" && (precisionChanged || writes != wrote)
	if convertsOutput && isNews {
		found = append(found, "writes "+string(writes))
	}

	used, knownBefore := before.UsesTensorCores()
	uses, knownAfter := after.UsesTensorCores()
	switch {
	case !knownBefore || !knownAfter:
	case uses && !used:
		found = append(found, "now uses Tensor Cores")
	case used && !uses:
		found = append(found, "no longer uses Tensor Cores")
	}

	tacticChanged := before.Tactic != after.Tactic || before.TacticID != after.TacticID
	bothDetailed := before.Type != "" && after.Type != ""
	if len(found) == 0 && tacticChanged && bothDetailed {
		found = append(found, "different tactic")
	}
	return found
}

func (p *buildPair) changeOf(m *match) Change {
	change := Change{
		Kind:        m.kind,
		DeltaMs:     phrase.Round(m.deltaMs()),
		Baseline:    p.baseline.refsTo(m.baseline(), layersInChange),
		Candidate:   p.candidate.refsTo(m.candidate(), layersInChange),
		Differences: strings.Join(m.differences(), ", "),
	}
	if m.isPaired() {
		change.Speedup = rounded(m.ms[baselineSide] / m.ms[candidateSide])
	}
	return change
}

// split adds the matches up by kind, largest difference first.
func (p *buildPair) split() (parts []Part) {
	for _, m := range p.matches {
		at := slices.IndexFunc(parts, func(part Part) bool { return part.Kind == m.kind })
		if at < 0 {
			at = len(parts)
			parts = append(parts, Part{Kind: m.kind})
		}
		parts[at].add(m)
	}
	for i := range parts {
		parts[i].round()
	}
	slices.SortStableFunc(parts, func(a, b Part) int { return largerFirst(a.DeltaMs, b.DeltaMs) })
	return parts
}

func (p *Part) add(m *match) {
	p.Count++
	p.BaselineMs += m.ms[baselineSide]
	p.CandidateMs += m.ms[candidateSide]
	p.DeltaMs += m.deltaMs()
	p.SlowerMs += max(m.deltaMs(), 0)
	p.FasterMs += min(m.deltaMs(), 0)
}

func (p *Part) round() {
	for _, figure := range []*float64{&p.BaselineMs, &p.CandidateMs, &p.DeltaMs, &p.SlowerMs, &p.FasterMs} {
		*figure = phrase.Round(*figure)
	}
}

// largerFirst orders differences by their size, whichever their sign.
func largerFirst(a, b float64) int { return cmp.Compare(math.Abs(b), math.Abs(a)) }
