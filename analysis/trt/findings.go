package trt

import (
	"cmp"
	"math"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
)

const (
	// layersInFinding is how many of a finding's layers it names. inspect_trt_layers lists them all.
	layersInFinding = 3
	// minUntimedLayers makes a pattern where there are no times. In a small engine any one layer is 5% of them.
	minUntimedLayers = 3
)

// Finding is one pattern that costs time. Its title and evidence are facts of the files.
type Finding struct {
	analysis.Finding
	Hypothesis string     `json:"hypothesis,omitempty" jsonschema_description:"The likely cause. The files do not prove it: the action tests it."`
	Layers     []LayerRef `json:"layers,omitempty" jsonschema_description:"The slowest layers concerned."`
}

// A rule looks for one pattern. Each is in a file of its own, with its thresholds.
type rule struct {
	id           string
	effort       analysis.Effort
	expectedWhen string
	// measured reports whether the files can tell. Only then is check called.
	measured func(*build) bool
	// check returns nil if the pattern is not there.
	check func(*build) *lead
	// layers are all that the rule is about, however few. It is nil for a rule about whole inferences.
	layers func(*build) []*trtdata.Layer
}

// playbook's order decides among findings of equal rank: causes come before their symptoms.
var playbook = []*rule{
	&enqueueBound, &transferBound, &multipleEngines, &unfusedQDQ, &reformatOverhead, &precisionFallback, &noTensorCores, &unfusedAttention,
	&unfusedQKV, &misalignedChannels, &shapeOverhead, &pointwiseOverhead, &tinyKernels, &opaqueRegion, &hotLayer, &unstableTiming,
}

func hasLayers(b *build) bool { return b.engine != nil }
func hasTimes(b *build) bool  { return b.isTimed() }
func hasDetail(b *build) bool { return b.isDetailed() }

// A lead is what a rule found.
type lead struct {
	*rule
	// title is a clause that starts in lower case, unless with a name.
	title, hypothesis, action string
	evidence                  []analysis.Evidence
	concerned                 []*trtdata.Layer
	confidence                analysis.Confidence
	// worthPct is the gain to expect, which ranks the lead. It is given as the impact only if isEstimate.
	worthPct   float64
	isEstimate bool
}

// leadOn starts a lead about layers, of whose time a fix can win about winnable. It is nil if they have less than minPct.
func (b *build) leadOn(layers []*trtdata.Layer, minPct, winnable float64) *lead {
	share := b.sharePct(layers...)
	if len(layers) == 0 || share < minPct || (!b.isTimed() && minPct > 0 && len(layers) < minUntimedLayers) {
		return nil
	}
	found := &lead{concerned: layers, worthPct: share * winnable, confidence: analysis.Medium, evidence: []analysis.Evidence{phrase.Fact("layers", float64(len(layers)), "layer")}}
	if b.isTimed() {
		found.evidence = append(found.evidence, phrase.Fact("time", msOf(layers...), "ms"), phrase.Fact("share", share, "%"))
	}
	return found
}

// A review is the outcome of all the rules.
type review struct {
	leads []*lead // most valuable first
	// unchecked holds the ids of the rules whose numbers the files lack.
	unchecked []string
}

func (b *build) review() (r review) {
	for _, rule := range playbook {
		if !rule.measured(b) {
			r.unchecked = append(r.unchecked, rule.id)
		} else if found := rule.check(b); found != nil {
			found.rule = rule
			if rule.layers != nil && !b.isTimed() {
				found.confidence = analysis.Low
				found.isEstimate = false // a count of layers says little about time
			}
			r.leads = append(r.leads, found)
		}
	}
	slices.SortStableFunc(r.leads, func(a, b *lead) int { return cmp.Compare(b.worthPct, a.worthPct) })
	return r
}

func (r review) lead(id string) *lead {
	if at := slices.IndexFunc(r.leads, func(l *lead) bool { return l.id == id }); at >= 0 {
		return r.leads[at]
	}
	return nil
}

// rulesOut reports whether the rule was checked and found nothing.
func (r review) rulesOut(id string) bool {
	return r.lead(id) == nil && !slices.Contains(r.unchecked, id)
}

func (l *lead) finding() Finding {
	finding := Finding{Hypothesis: l.hypothesis, Layers: refsTo(l.concerned, layersInFinding), Finding: analysis.Finding{
		ID: l.id, Title: phrase.Capitalize(l.title), Confidence: l.confidence, Effort: l.effort, Evidence: l.evidence, Action: l.action, ExpectedWhen: l.expectedWhen,
	}}
	if l.isEstimate {
		finding.ImpactPct = new(math.Round(l.worthPct)) // whole percent is all that the estimate is good for
	}
	return finding
}
