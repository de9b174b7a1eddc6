package trt

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/page"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
	"gpudiag/internal/guard"
)

// Comparison says where the difference between two builds comes from.
type Comparison struct {
	Summary        string   `json:"summary"`
	Speedup        float64  `json:"speedup" jsonschema_description:"The baseline's layer sum over the candidate's. Above 1 the candidate is faster."`
	SpeedupPerItem *float64 `json:"speedup_per_item,omitempty" jsonschema_description:"Set if the batch sizes differ."`
	LatencySpeedup *float64 `json:"latency_speedup,omitempty" jsonschema_description:"The same for the GPU compute times, if both are given. Users feel this one."`
	DeltaMs        float64  `json:"delta_ms" jsonschema_description:"The candidate's layer sum minus the baseline's."`
	Baseline       Side     `json:"baseline"`
	Candidate      Side     `json:"candidate"`
	AlignedBy      string   `json:"aligned_by" jsonschema_description:"source_nodes, or shapes if the two models name their nodes differently."`
	AlignedPct     float64  `json:"aligned_pct" jsonschema_description:"The share of the time, reformats aside, that has a partner in the other build."`
	Split          []Part   `json:"split" jsonschema_description:"The difference by kind of change. The parts add up to delta_ms. Stand-alone Q/DQ counts as a reformat."`
	ByOperation    []Shift  `json:"by_operation" jsonschema_description:"Time by what layers do, in both builds."`
	ByPrecision    []Shift  `json:"by_precision,omitempty"`
	Total          int      `json:"total" jsonschema_description:"How many changes there are."`
	Changes        []Change `json:"changes" jsonschema_description:"Largest difference first."`
	Resolved       []string `json:"resolved" jsonschema_description:"The findings that only the baseline has."`
	Introduced     []string `json:"introduced" jsonschema_description:"Those that only the candidate has."`
	analysis.Notes
}

// Side is one of two builds.
type Side struct {
	Totals
	Samples int `json:"samples,omitempty"`
	Batch   int `json:"batch,omitempty" jsonschema_description:"The first dimension of its first input."`
}

// Shift is a group of layers in both builds.
type Shift struct {
	Name           string  `json:"name"`
	BaselineCount  int     `json:"baseline_count"`
	BaselineMs     float64 `json:"baseline_ms"`
	CandidateCount int     `json:"candidate_count"`
	CandidateMs    float64 `json:"candidate_ms"`
}

// A contest is two builds and their alignment.
type contest struct {
	baseline, candidate *build
	*alignment
}

// Compare aligns two builds layer by layer. offset and limit page the changes.
func Compare(ctx context.Context, baseline, candidate Source, offset, limit int) (Comparison, error) {
	var c contest
	if err := guard.All(
		func() (err error) { c.baseline, err = baseline.timedBuild(ctx, "baseline"); return err },
		func() (err error) { c.candidate, err = candidate.timedBuild(ctx, "candidate"); return err },
	); err != nil {
		return Comparison{}, err
	}
	c.alignment = align(c.baseline, c.candidate)
	slices.SortStableFunc(c.matches, func(a, b *match) int { return cmp.Compare(math.Abs(b.deltaMs), math.Abs(a.deltaMs)) })
	before := c.baseline.review()
	after := c.candidate.review()
	answer := Comparison{
		Summary: c.summary(), Speedup: phrase.Round(c.speedup()), DeltaMs: phrase.Round(c.candidate.sumMs - c.baseline.sumMs),
		Baseline: c.baseline.side(), Candidate: c.candidate.side(), AlignedBy: pick(c.byNodes, "source_nodes", "shapes"), AlignedPct: phrase.Round(c.pairedPct()),
		Split: c.split(), ByOperation: c.shifts("operation"), Total: len(c.matches), Resolved: onlyIn(before, after), Introduced: onlyIn(after, before),
		Notes: analysis.Notes{Warnings: c.caveats(), NextSteps: c.nextSteps(before, after)},
	}
	if c.baseline.isDetailed() && c.candidate.isDetailed() {
		answer.ByPrecision = c.shifts("precision")
	}
	if ratio, differ := c.batchRatio(); differ {
		answer.SpeedupPerItem = rounded(c.speedup() * ratio)
	}
	if speedup, known := c.latencySpeedup(); known {
		answer.LatencySpeedup = rounded(speedup)
	}
	request := page.Request{List: "changes", Offset: offset, Limit: limit, Budget: answerBudget - sizeOf(answer)}
	from, to := request.Range(len(c.matches))
	for _, m := range c.matches[from:to] {
		answer.Changes = append(answer.Changes, m.change())
	}
	var cut []string
	answer.Changes, cut = page.Fit(request, answer.Changes, len(c.matches))
	answer.Warnings = append(answer.Warnings, cut...)
	return answer, nil
}

func (s Source) timedBuild(ctx context.Context, side string) (*build, error) {
	b, _, err := s.choose(ctx)
	switch {
	case err != nil:
		coded := analysis.Coded(err)
		return nil, analysis.Errorf(coded.Code, "for the %s, %s", side, coded.Message)
	case !b.isTimed():
		return nil, analysis.Errorf(analysis.InvalidArgument, "the %s has no layer times to compare. Capture them: %s", side, b.captureLayers())
	}
	return b, nil
}

func (c contest) speedup() float64 { return c.baseline.sumMs / c.candidate.sumMs }

func (c contest) latencySpeedup() (float64, bool) {
	if c.baseline.timing == nil || c.candidate.timing == nil || c.candidate.timing.Compute.Median == 0 {
		return 0, false
	}
	return c.baseline.timing.Compute.Median / c.candidate.timing.Compute.Median, true
}

func (b *build) side() Side {
	side := Side{Totals: b.totals(), Samples: b.profile.Count}
	if inputs := b.inputs(); len(inputs) > 0 && len(inputs[0].Dims) > 1 {
		side.Batch = int(max(inputs[0].Dims[0], 0))
	}
	return side
}

// batchRatio is the candidate's batch over the baseline's, if their first inputs differ in nothing else.
func (c contest) batchRatio() (ratio float64, differ bool) {
	ours := c.baseline.side().Batch
	theirs := c.candidate.side().Batch
	if ours == 0 || theirs == 0 || ours == theirs || !slices.Equal(c.baseline.inputs()[0].Dims[1:], c.candidate.inputs()[0].Dims[1:]) {
		return 1, false
	}
	return float64(theirs) / float64(ours), true
}

func (c contest) shifts(by string) (shifts []Shift) {
	rowFor := func(layer *trtdata.Layer) *Shift {
		name := groupings[by](layer)
		at := slices.IndexFunc(shifts, func(shift Shift) bool { return shift.Name == name })
		if at < 0 {
			at = len(shifts)
			shifts = append(shifts, Shift{Name: name})
		}
		return &shifts[at]
	}
	for _, layer := range c.baseline.working {
		row := rowFor(layer)
		row.BaselineCount, row.BaselineMs = row.BaselineCount+1, row.BaselineMs+msOf(layer)
	}
	for _, layer := range c.candidate.working {
		row := rowFor(layer)
		row.CandidateCount, row.CandidateMs = row.CandidateCount+1, row.CandidateMs+msOf(layer)
	}
	for i := range shifts {
		shifts[i].BaselineMs = phrase.Round(shifts[i].BaselineMs)
		shifts[i].CandidateMs = phrase.Round(shifts[i].CandidateMs)
	}
	slices.SortStableFunc(shifts, func(a, b Shift) int { return cmp.Compare(b.BaselineMs+b.CandidateMs, a.BaselineMs+a.CandidateMs) })
	return slices.DeleteFunc(shifts, func(shift Shift) bool { return shift.Name == "" })
}

// onlyIn lists the findings of one review that the other has ruled out.
func onlyIn(one, other review) (ids []string) {
	for _, found := range one.leads {
		if other.rulesOut(found.id) {
			ids = append(ids, found.id)
		}
	}
	return ids
}
