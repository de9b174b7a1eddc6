package trt

import (
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
)

const (
	// fewRuns is where a single slow run, such as the first, can still carry an average.
	fewRuns = 10
	// outlierPct is how much of the layer time must lie between averages and medians for outliers to matter.
	outlierPct = 10
	// The layer sum was 1.02 to 2.67 times the GPU compute time of real engines. Outside these ratios the two may not belong together.
	lowestRatio, highestRatio = 0.7, 4
)

// fileCaveats say what the files' dialects and samples leave open. Every tool gives them.
func (b *build) fileCaveats() (all []string) {
	add := func(applies bool, format string, args ...any) {
		if applies {
			all = append(all, fmt.Sprintf(format, args...))
		}
	}
	for _, role := range buildRoles {
		for _, warning := range b.contents(role).Warnings {
			add(!slices.Contains(all, warning), "%s", warning)
		}
	}
	all = append(all, b.warnings...)
	if b.engine == nil {
		return all
	}
	add(!b.engine.Detailed, "%s, so operations and ONNX nodes are guessed from names, and precisions, shapes and tactics are unknown. A reformat with another name is missed.",
		pick(b.mode == ProfileOnly, "There is no layer info", "The layer info has only names"))
	add(len(b.layers) < len(b.engine.Layers), "The layer info lists %d layers for %d optimisation profiles. This answer is about the %d of profile %d.",
		len(b.engine.Layers), len(b.engine.Blocks()), len(b.layers), b.layers[0].OptProfile)
	if b.profile == nil {
		return all
	}
	add(!b.isTimed(), "Every time in the profile is 0, so nothing can be ranked.")
	add(b.profile.Count == 1, "The profile has one sample of each layer, so its times are noisy: trust large shares, and not small differences.")
	add(b.profile.Count > 1 && b.profile.Count < fewRuns, "The profile averages only %d runs, warm-up included.", b.profile.Count)
	add(b.joined.Reordered && b.profile.Rows[0].TotalMs != nil, "The two files have the same names in another order. Unless one was sorted, they are of different builds.")
	add(b.joined.Omitted > 0 && !b.engine.Detailed, "The log's table has no row for %d of the layers, which is right if they take no time. Names cannot tell that from layers of another build.", b.joined.Omitted)
	if waits := b.dlaWaits(); len(waits) > 0 {
		add(true, "The DLA's run time is booked to the copy that waits for it, such as %s. So %s of the layer time counts as reformats, and is mostly the DLA's.",
			nameOf(waits[0]), phrase.Percent(b.sharePct(waits...)))
	}
	if excess, worst := b.outliers(); b.isTimed() && 100*excess/b.sumMs >= outlierPct {
		add(true, "Slow runs inflate the averages by %s of the layer time. The worst is %s: %s on average, and %s in the median.",
			phrase.Percent(100*excess/b.sumMs), nameOf(worst), ms(worst.Time.AverageMs), ms(*worst.Time.MedianMs))
	}
	return all
}

func (b *build) outliers() (excess float64, worst *trtdata.Layer) {
	most := 0.0
	for _, layer := range b.working {
		if layer.Time != nil && layer.Time.MedianMs != nil {
			above := layer.Time.AverageMs - *layer.Time.MedianMs
			excess += above
			if above > most {
				most = above
				worst = layer
			}
		}
	}
	return excess, worst
}

// timingCaveats say what the latency does not show.
func (b *build) timingCaveats() (all []string) {
	if b.timing == nil {
		if b.setup.Profiled && !b.setup.Failed && b.setup.SeparateProfile == trtdata.Off {
			all = append(all, "The log has no latency: trtexec leaves it out when layers are profiled in the same run.")
		}
		return all
	}
	if b.profilerInflatesTiming() {
		all = append(all, "Layers were profiled in the timed run. The profiler waits for the GPU in each enqueue, so the enqueue and compute times are too high.")
	}
	if b.setup.Streams > 1 {
		all = append(all, fmt.Sprintf("%d inference streams shared the GPU, which stretches each one's times: read the throughput, and not the latency.", b.setup.Streams))
	}
	if !b.measuredCopies() {
		all = append(all, "Copies to and from the host were not measured, so they are not ruled out.")
	}
	if ratio, ok := b.sumOverCompute(); ok && (ratio < lowestRatio || ratio > highestRatio) {
		all = append(all, fmt.Sprintf("The layer sum is %s times the GPU compute time, which is unusual. Check that both are of one engine, shape and GPU.", phrase.Number(ratio)))
	}
	return all
}

func (b *build) profilerInflatesTiming() bool {
	return b.setup.Profiled && b.setup.SeparateProfile == trtdata.Off && !b.version.AtLeast(11)
}

func (b *build) measuredCopies() bool {
	return b.timing != nil && (b.timing.H2D != nil || b.timing.D2H != nil)
}

func (b *build) sumOverCompute() (ratio float64, known bool) {
	if !b.isTimed() || b.timing == nil || b.timing.Compute.Median <= 0 {
		return 0, false
	}
	return b.sumMs / b.timing.Compute.Median, true
}

// missingInputs gives the one command that captures whatever is missing or too thin.
func (b *build) missingInputs(wantsLatency bool) (steps []string) {
	var missing []string
	if !b.isDetailed() {
		missing = append(missing, pick(b.engine == nil, "layer info", "types, precisions and tactics, which need a rebuild"))
	}
	switch {
	case !b.isTimed():
		missing = append(missing, "layer times")
	case b.profile.Count > 0 && b.profile.Count < fewRuns:
		missing = append(missing, "more samples")
	}
	if wantsLatency && b.timing == nil && b.metadataPath != "" {
		steps = append(steps, "For the measured latency, pass times="+b.metadataPath)
	} else if wantsLatency && (b.timing == nil || b.profilerInflatesTiming()) {
		missing = append(missing, "the true latency")
	}
	if len(missing) > 0 {
		steps = append(steps, "For "+strings.Join(missing, ", and for ")+": "+b.captureLayers())
	}
	return steps
}
