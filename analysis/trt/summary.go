package trt

import (
	"fmt"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/answer/rules"
	"gpudiag/analysis/internal/engine/trtdata"
)

// minGoodTensorCorePct is the share of the matrix work that has to be on Tensor Cores to call that good.
const minGoodTensorCorePct = 90

func (b *build) summary(outcome rules.Outcome) string {
	if failure := b.failure(); failure != nil {
		return failure.sentence()
	}
	measured := b.measuredSentence()
	switch {
	case len(outcome.Results) > 0:
		top := outcome.Results[0]
		return sentences(measured, b.topFindingSentence(top), b.slowestSentence(top))
	case b.isTimed():
		return sentences(measured, "No rule found a defect.", b.slowestSentence(nil))
	case b.streamsHideClass():
		return measured + " Several streams stretch that time, so the files cannot tell whether launches, copies or layers limit it."
	case b.timing != nil:
		return measured + " The time is in the layers, and there is no profile to say which."
	}
	return measured
}

func (b *build) topFindingSentence(top *rules.Result) string {
	isKnownDefect := !slices.Contains([]string{opaqueRegion.ID, unstableTiming.ID, hotLayer.ID}, top.ID)
	switch {
	case !b.isTimed() && isAboutLayers(top.ID):
		return "By count alone: " + top.Title + "."
	case isKnownDefect && top.Confidence != analysis.Low:
		return "Fix first: " + top.Title + "."
	}
	return "Look first at this: " + top.Title + "."
}

func (b *build) measuredSentence() string {
	layers := phrase.Count(len(b.layers), "layer", "layers")
	ratio, hasRatio := b.sumOverCompute()
	switch {
	case hasRatio:
		return fmt.Sprintf("An inference takes %s on the GPU; under the profiler its %s add up to %s, %s times that.",
			ms(b.timing.Compute.Median), layers, ms(b.sumMs), factor(ratio))
	case b.isTimed():
		return fmt.Sprintf("The engine's %s %s up to %s under the profiler.", layers, plural(len(b.layers), "adds", "add"), ms(b.sumMs))
	case b.timing != nil:
		return fmt.Sprintf("An inference takes %s on the GPU.", ms(b.timing.Compute.Median))
	case b.engine != nil:
		return fmt.Sprintf("The engine has %s. Without times, the files cannot tell what is slow.", layers)
	}
	return "The files have no times and no layers, so they cannot tell what is slow."
}

// slowestSentence is empty if the top finding, which may be nil, already names the slowest layer.
func (b *build) slowestSentence(top *rules.Result) string {
	if !b.isTimed() {
		return ""
	}
	slowest := b.slowestOf(b.working)
	namesItsSlowest := top != nil && (top.ID == hotLayer.ID || top.ID == opaqueRegion.ID)
	if namesItsSlowest && top.Items[0] == slowest.ID {
		return ""
	}
	kind := "layer"
	switch {
	case slices.Contains(b.dlaWaits(), slowest):
		kind = "row, a copy that waits for the DLA,"
	case slowest.Op == trtdata.Opaque:
		kind = "row, an opaque region,"
	}
	return fmt.Sprintf("The slowest %s is %s (%s).", kind, nameOf(slowest), phrase.Percent(b.sharePct(slowest)))
}

// alreadyGood lists what was checked and needs no work.
func (b *build) alreadyGood(outcome rules.Outcome) (good []string) {
	if isRuledOut(outcome, &enqueueBound) {
		good = append(good, "The host enqueues faster than the GPU computes.")
	}
	if isRuledOut(outcome, &transferBound) {
		good = append(good, "Copies take less time than the compute.")
	}
	if isRuledOut(outcome, &unstableTiming) {
		good = append(good, "The timing is stable.")
	}
	if b.isTimed() {
		good = append(good, b.goodLayerTimes(outcome)...)
	}
	if fused := len(b.attention().fused); fused > 0 {
		good = append(good, phrase.Count(fused, "attention runs as one fused kernel.", "attentions run as fused kernels."))
	}
	if fused := b.attention().fusedQKV; fused > 0 {
		good = append(good, phrase.Count(fused, "layer projects", "layers project")+" query, key and value at once.")
	}
	return good
}

func (b *build) goodLayerTimes(outcome rules.Outcome) (good []string) {
	isVisible := !b.isLargelyOpaque()
	if isVisible && b.sharePct(b.slowestOf(b.working)) < minHotPct {
		good = append(good, fmt.Sprintf("No layer takes %d%% of the time.", minHotPct))
	}
	fewConversions := isRuledOut(outcome, &reformatOverhead) && isRuledOut(outcome, &unfusedQDQ)
	if fewConversions && b.isDetailed() && len(b.dlaWaits()) == 0 {
		good = append(good, fmt.Sprintf("Reformats take under %d%% of the time.", minReformatPct))
	}
	lowest := b.lowestPrecision()
	if isVisible && lowest != trtdata.FP32 && isRuledOut(outcome, &precisionFallback) {
		good = append(good, fmt.Sprintf("Little of the time is in a wider type than the engine's %s calls for.", lowest))
	}
	if share := b.tensorCorePct(); share >= minGoodTensorCorePct && isRuledOut(outcome, &noTensorCores) {
		good = append(good, phrase.Percent(share)+" of the time in full convolutions and products is on Tensor Cores.")
	}
	return good
}

// tensorCorePct is the share of the time that is known to be on Tensor Cores, among the layers that could be.
func (b *build) tensorCorePct() float64 {
	var eligibleMs, usingMs float64
	for _, layer := range b.where(couldUseTensorCores) {
		eligibleMs += b.msOf(layer)
		if uses, _ := layer.UsesTensorCores(); uses {
			usingMs += b.msOf(layer)
		}
	}
	if eligibleMs == 0 {
		return 0
	}
	return 100 * usingMs / eligibleMs
}
