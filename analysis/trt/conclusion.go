package trt

import (
	"fmt"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
)

// mostlyPct is the share of the matrix work that has to be on Tensor Cores to call that good.
const mostlyPct = 90

func (b *build) summary(r review) string {
	if failure := b.failure(); failure != nil {
		return failure.sentence()
	}
	measured := b.measuredSentence()
	switch {
	case len(r.leads) > 0:
		top := r.leads[0]
		lead := pick(top.id == opaqueRegion.id || top.id == unstableTiming.id || top.id == hotLayer.id || top.confidence == analysis.Low, "Look first at this: ", "Fix first: ")
		return measured + " " + pick(b.isTimed() || top.layers == nil, lead, "By count alone: ") + top.title + "." + b.hottestSentence(top)
	case b.isTimed():
		return measured + " No rule found a defect." + b.hottestSentence(nil)
	case b.streamsBlurClass():
		return measured + " Several streams stretch that time, so the files cannot tell whether launches, copies or layers limit it."
	case b.timing != nil:
		return measured + " The time is in the layers, and there is no profile to say which."
	}
	return measured
}

func (b *build) measuredSentence() string {
	count := phrase.Count(len(b.layers), "layer", "layers")
	switch ratio, hasRatio := b.sumOverCompute(); {
	case hasRatio:
		return fmt.Sprintf("An inference takes %s on the GPU; under the profiler its %s add up to %s, %s times that.", ms(b.timing.Compute.Median), count, ms(b.sumMs), phrase.Number(phrase.RoundTo(ratio, 3)))
	case b.isTimed():
		return fmt.Sprintf("The engine's %s %s up to %s under the profiler.", count, pick(len(b.layers) == 1, "adds", "add"), ms(b.sumMs))
	case b.timing != nil:
		return fmt.Sprintf("An inference takes %s on the GPU.", ms(b.timing.Compute.Median))
	case b.engine != nil:
		return fmt.Sprintf("The engine has %s. Without times, the files cannot tell what is slow.", count)
	}
	return "The files have no times and no layers, so they cannot tell what is slow."
}

// hottestSentence is empty if the finding before it already names the slowest layer.
func (b *build) hottestSentence(top *lead) string {
	if !b.isTimed() {
		return ""
	}
	hottest := slices.MaxFunc(b.working, compareTimes)
	if top != nil && (top.id == hotLayer.id || top.id == opaqueRegion.id) && top.concerned[0] == hottest {
		return ""
	}
	what := pick(hottest.Op == trtdata.Opaque, "row, an opaque region,", "layer")
	if slices.Contains(b.dlaWaits(), hottest) {
		what = "row, a copy that waits for the DLA,"
	}
	return fmt.Sprintf(" The slowest %s is %s (%s).", what, nameOf(hottest), phrase.Percent(b.sharePct(hottest)))
}

func (b *build) alreadyGood(r review) (good []string) {
	add := func(holds bool, sentence string) {
		if holds {
			good = append(good, sentence)
		}
	}
	seesAll := b.isTimed() && !b.hidesMuch()
	add(r.rulesOut(enqueueBound.id), "The host enqueues faster than the GPU computes.")
	add(r.rulesOut(transferBound.id), "Copies take less time than the compute.")
	add(r.rulesOut(unstableTiming.id), "The timing is stable.")
	add(seesAll && b.sharePct(slices.MaxFunc(b.working, compareTimes)) < warmPct, fmt.Sprintf("No layer takes %d%% of the time.", warmPct))
	add(b.isTimed() && b.isDetailed() && len(b.dlaWaits()) == 0 && r.rulesOut(reformatOverhead.id) && r.rulesOut(unfusedQDQ.id), fmt.Sprintf("Reformats take under %d%% of the time.", minReformatPct))
	add(seesAll && r.rulesOut(precisionFallback.id) && b.lowestPrecision() != trtdata.FP32, fmt.Sprintf("Little of the time is in a wider type than the engine's %s calls for.", b.lowestPrecision()))
	if matrix := b.where(couldUseTensorCores); b.isTimed() && len(matrix) > 0 {
		using := b.where(func(layer *trtdata.Layer) bool {
			uses, _ := layer.UsesTensorCores()
			return uses && couldUseTensorCores(layer)
		})
		share := 100 * msOf(using...) / msOf(matrix...)
		add(share >= mostlyPct && r.rulesOut(noTensorCores.id), fmt.Sprintf("%s of the time in full convolutions and products is on Tensor Cores.", phrase.Percent(share)))
	}
	add(len(b.attention.fused) > 0, phrase.Count(len(b.attention.fused), "attention runs as one fused kernel.", "attentions run as fused kernels."))
	add(b.attention.fusedQKV > 0, phrase.Count(b.attention.fusedQKV, "layer projects", "layers project")+" query, key and value at once.")
	return good
}

func (b *build) nextSteps(r review) (steps []string) {
	if b.setup.Failed {
		return []string{b.failureRemedy()}
	}
	if matrix := b.where(func(layer *trtdata.Layer) bool { return layer.Op.IsMatrixWork() }); b.isDetailed() && !b.hidesMuch() && len(matrix) > 0 &&
		b.lowestPrecision() == trtdata.FP32 && matrix[0].Precision() == trtdata.FP32 && r.lead(noTensorCores.id) == nil {
		steps = append(steps, "The engine computes in FP32 throughout. "+b.lowerPrecisionAdvice())
	}
	if b.classOf(r) == analysis.Unknown {
		steps = append(steps, b.oneStreamStep())
	}
	steps = append(steps, b.missingInputs(true)...)
	if len(r.leads) > 0 && b.isTimed() {
		steps = append(steps, "Change one thing, export both files again, and check the result with compare_trt.")
	}
	return steps
}
