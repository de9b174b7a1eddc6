package trt

import (
	"fmt"
	"math"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
)

const (
	// These are trtexec's own lines for the coefficient of variation, from 10.14 and before it.
	unstablePct, olderUnstablePct = 2.5, 1.0
	// noiseWorth ranks noise, which wins no time, by how large a gain it would hide.
	noiseWorth = 0.25
)

var unstableTiming = rule{id: "unstable_timing", effort: analysis.LowEffort, measured: showsVariation, check: checkVariation}

// showsVariation is false for a log without a figure, unless its mean and median give the variation away.
func showsVariation(b *build) bool {
	if b.timing == nil {
		return false
	}
	variation, _ := b.variationPct()
	return b.timing.VariationPct != nil || variation > b.unstableLine()
}

// variationPct is at least the distance from mean to median, which is never more than one standard deviation.
func (b *build) variationPct() (pct float64, exact bool) {
	compute := b.timing.Compute
	switch {
	case b.timing.VariationPct != nil:
		return *b.timing.VariationPct, true
	case compute.Mean == 0:
		return 0, false
	}
	return 100 * math.Abs(compute.Mean-compute.Median) / compute.Mean, false
}

func (b *build) unstableLine() float64 {
	if b.setup.Version.Before(10, 14) {
		return olderUnstablePct
	}
	return unstablePct
}

func (b *build) usedCUDAGraph() bool {
	return b.setup.CUDAGraph == trtdata.On || b.setup.CUDAGraph == trtdata.Unstated && b.version.AtLeast(11)
}

func checkVariation(b *build) *lead {
	variation, exact := b.variationPct()
	if variation <= b.unstableLine() {
		return nil
	}
	compute := b.timing.Compute
	found := &lead{
		title:      fmt.Sprintf("the GPU compute time varies by %s%s, from %s to %s", pick(exact, "", "at least "), phrase.Percent(variation), ms(compute.Min), ms(compute.Max)),
		evidence:   []analysis.Evidence{phrase.Fact(pick(exact, "variation", "variation_at_least"), variation, "%"), phrase.Fact("gpu_compute_median", compute.Median, "ms")},
		hypothesis: "The clocks change, the GPU throttles, or other work shares it.",
		action:     "Before comparing builds, lock the clocks (nvidia-smi --lock-gpu-clocks, or jetson_clocks) and stop other work on the GPU.",
		confidence: analysis.High, worthPct: min(variation, boundWorthPct) * noiseWorth,
	}
	if b.setup.SpinWait == trtdata.Off {
		found.action += " " + b.byVersion("Measure with --useSpinWait.", "Measure without --noSpinWait.")
	}
	return found
}
