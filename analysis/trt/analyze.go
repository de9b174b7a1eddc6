package trt

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"gpudiag/analysis/internal/answer/page"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
)

const (
	// answerBudget leaves room, within an answer's 12,000 characters, for the warnings about what was cut.
	answerBudget = 11_500
	// hotLayersBudget is kept for the hot layers, whatever else wants the room.
	hotLayersBudget = 1500
	maxGroups       = 8
)

// Extent says how much of its lists an analysis gives.
type Extent struct {
	// Offset and Limit page the hot layers.
	Offset, Limit int
	Findings      int
}

// Analyze diagnoses a build. Of a folder's builds it gives a table, and analyses the one labelled, or else the fastest.
func Analyze(ctx context.Context, source Source, extent Extent) (Analysis, error) {
	b, table, err := source.choose(ctx)
	if err != nil {
		return Analysis{}, err
	}
	if err := b.readConfig(ctx, source); err != nil {
		return Analysis{}, err
	}
	r := b.review()
	answer := b.describe(source, r)
	if source.Folder != "" {
		answer.Label = b.label
	}
	table.addTo(&answer, source)
	for _, found := range r.leads[:min(len(r.leads), extent.Findings)] {
		answer.Findings = append(answer.Findings, found.finding())
	}
	answer.fit(r)
	if b.isTimed() {
		ranked := slowestFirst(slices.Clone(b.working))
		answer.Total = len(ranked)
		request := page.Request{List: "hot_layers", Offset: extent.Offset, Limit: extent.Limit, Budget: answerBudget - sizeOf(answer)}
		from, to := request.Range(len(ranked))
		for _, layer := range ranked[from:to] {
			answer.HotLayers = append(answer.HotLayers, b.rowOf(layer, nodesInRow))
		}
		var cut []string
		answer.HotLayers, cut = page.Fit(request, answer.HotLayers, len(ranked))
		answer.Warnings = append(answer.Warnings, cut...)
	}
	return answer, nil
}

func sizeOf[Answer Analysis | Comparison | Inspection](answer Answer) int {
	encoded, _ := json.Marshal(answer) // what cannot be sized is left to the adapter
	return len(encoded)
}

// fit gives up the least important parts until the hot layers have room, and names the findings that are not given.
func (a *Analysis) fit(r review) {
	isFull := func() bool { return sizeOf(*a) > answerBudget-hotLayersBudget }
	if isFull() {
		a.ByType, a.ByOperation = topGroups(a.ByType, maxGroups/2), topGroups(a.ByOperation, maxGroups/2)
	}
	for i := len(a.Findings) - 1; i >= 0 && isFull(); i-- {
		a.Findings[i].Layers = nil
	}
	for len(a.Findings) > 1 && isFull() {
		a.Findings = a.Findings[:len(a.Findings)-1]
	}
	var rest []string
	for _, found := range r.leads[len(a.Findings):] {
		rest = append(rest, found.id)
	}
	if len(rest) > 0 {
		a.Warnings = append(a.Warnings, fmt.Sprintf("Smaller findings are left out: %s. Raise max_findings, or pass one as finding to inspect_trt_layers.", phrase.Series(rest)))
	}
}

// describe gives all but the findings and the hot layers.
func (b *build) describe(source Source, r review) Analysis {
	answer := Analysis{
		Failure: b.failure(), Mode: b.mode, Version: b.version.String(), GPU: phrase.Shorten(b.setup.GPU, maxLabel), Totals: b.totals(),
		Latency: b.latency(), AlreadyGood: b.alreadyGood(r), NotChecked: r.unchecked, IO: b.io(), Model: b.model(source.ModelName),
		Summary: b.summary(r), Footprint: b.footprint(), UnfusedAttentionCount: len(b.attention.chains),
	}
	if b.timing != nil {
		answer.Class = b.classOf(r)
	}
	if ratio, known := b.sumOverCompute(); known {
		answer.SumRatio = rounded(ratio)
	}
	if b.profile != nil {
		answer.Samples = b.profile.Count
	}
	defects := b.defects()
	answer.Warnings = slices.Concat(defects[:min(len(defects), maxProblems)], b.fileCaveats(), b.timingCaveats())
	answer.NextSteps = b.nextSteps(r)
	if b.engine == nil {
		return answer
	}
	group := func(by string) []Group { return topGroups(b.groupsOf(b.layers, groupings[by]), maxGroups) }
	answer.ByType, answer.ByPrecision, answer.ByReformatOrigin = group("type"), group("precision"), group("origin")
	answer.ByOperation = topGroups(b.groupsOf(b.working, groupings["operation"]), maxGroups)
	answer.EngineCount, answer.StreamCount = b.engineCount(), b.streamCount()
	if fused := len(b.attention.fused); fused > 0 || b.isDetailed() && !b.hidesMuch() {
		answer.FusedAttentionCount = &fused
	}
	if b.hidesMuch() {
		answer.Warnings = append(answer.Warnings, "Inside an opaque region the files cannot tell precisions, or whether attention was fused. Findings and counts cover the other layers only.")
	}
	return answer
}

func (b *build) totals() Totals {
	totals := Totals{LayerCount: len(b.layers)}
	if b.isTimed() {
		totals.LayerSumMs, totals.ReformatPct, totals.OpaquePct = rounded(b.sumMs), rounded(b.sharePct(b.withOp(trtdata.Reformat)...)), rounded(b.sharePct(regions(b)...))
	}
	if b.timing != nil {
		totals.GPUComputeMs = median(b.timing.Compute)
	}
	return totals
}

func median(spread *trtdata.Spread) *float64 {
	if spread == nil {
		return nil
	}
	return new(phrase.RoundTo(spread.Median, 6))
}

func (b *build) latency() *Latency {
	t := b.timing
	if t == nil {
		return nil
	}
	latency := &Latency{TotalMs: median(t.Latency), EnqueueMs: median(t.Enqueue), H2DMs: median(t.H2D), D2HMs: median(t.D2H), ThroughputQPS: t.ThroughputQPS, Runs: t.Runs}
	if t.Latency != nil {
		latency.TotalP99Ms = t.Latency.P99
	}
	if t.VariationPct != nil {
		latency.VariationPct = rounded(*t.VariationPct)
	}
	return latency
}

func (b *build) streamCount() int {
	streams := map[int]bool{}
	for _, layer := range b.layers {
		if layer.Stream != nil {
			streams[*layer.Stream] = true
		}
	}
	return len(streams)
}

func (b *build) footprint() *Footprint {
	var macs, weights, activations float64
	matrix := 0
	counted := 0
	for _, layer := range b.layers {
		if layer.Op.IsMatrixWork() {
			matrix++
		}
		if work, known := layer.Work(); known {
			macs, weights, counted = macs+work.MACs(), weights+work.WeightBytes+layer.ListedWeightBytes(), counted+1
		} else {
			weights += layer.StatedWeightBytes()
		}
		for _, output := range layer.Outputs {
			if bytes, _ := output.Bytes(); layer.Op != trtdata.NoWork {
				activations += bytes
			}
		}
	}
	known := func(sum float64) *float64 {
		if sum == 0 {
			return nil
		}
		return rounded(sum)
	}
	if macs+weights+activations == 0 {
		return nil
	}
	footprint := &Footprint{MACs: known(macs), WeightBytes: known(weights), ActivationBytes: known(activations)}
	if hasRegions := len(regions(b)) > 0; counted < matrix || hasRegions {
		footprint.MatrixLayers = fmt.Sprintf("%d of %d layers", counted, matrix) + pick(hasRegions, ", and none inside opaque regions", "")
	}
	return footprint
}
