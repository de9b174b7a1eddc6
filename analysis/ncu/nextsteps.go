package ncu

import (
	"fmt"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/kernel/ncudata"
)

// decisivePct is a gain large enough to change what limits the launch.
const decisivePct = 20

// fullCapture collects all that the rules, the hotspots and the timeline read.
var fullCapture = []string{"--set", "full", "--import-source", "yes"}

// analysisNotes are the verdict's notes, with the findings in place of its general advice.
func (k *inspection) analysisNotes(r review) analysis.Notes {
	notes := analysis.Notes{Warnings: append(k.allWarnings(), k.listing.Warnings...)}
	if len(r.unchecked) > 0 {
		notes.Warnings = append(notes.Warnings, fmt.Sprintf("%d of the %d patterns could not be checked, because the file lacks their numbers; not_checked lists them.", len(r.unchecked), len(playbook)))
	}

	var steps []string
	best := r.best()
	if best != nil {
		steps = append(steps, "Try the action of "+best.id+" alone, capture again, and pass both reports to compare_ncu.")
	}
	// Where no finding gets at the limit itself, the advice for that limit stands.
	if k.experiment() != "" && !r.has(bandwidthSaturated.id) && !r.has(smallGrid.id) && (best == nil || best.gainPct.Below(decisivePct)) {
		steps = append(steps, k.experiment())
	}
	if k.class == analysis.Latency && k.waitsByDesign() {
		steps = append(steps, "The tensor cores wait for their tiles. Try one more pipeline stage, larger tiles, or overlapping the epilogue with the next tile.")
	}
	if k.listing.Total.Samples >= minSamples {
		steps = append(steps, fmt.Sprintf("find_stall_hotspots with id %d shows where its warps wait.", k.launch.ID))
		if best != nil && best.location != nil && !k.listing.HasLines() {
			steps = append(steps, "The build has no line info, so locations are addresses. That tool says how to rebuild.")
		}
	}
	if k.class == analysis.Latency && k.waves.Below(1.05) && !k.isShort() && !k.usesTensorCores() {
		steps = append(steps, "The grid is one wave, as in a persistent kernel. Time it with 1, 10, 100 and 1000 iterations to part set-up from the loop, then leave out one phase at a time.")
	}
	notes.NextSteps = slices.Concat(steps, k.captureSteps(r))
	return notes
}

// captureSteps say how to get the numbers that the file lacks.
func (k *inspection) captureSteps(r review) []string {
	switch lacksCounters := slices.ContainsFunc(r.unchecked, func(id string) bool { return id != debugBuild.id }); {
	case k.failedToMeasure():
		return []string{k.replayStep(fullCapture)}
	case k.report.FromText:
		return []string{"An export has no source lines or timeline, and may leave out counters. Pass the .ncu-rep itself, or capture one: " + captureCommand(k.launch, fullCapture)}
	case lacksCounters && k.launch.Kind == ncudata.KernelLaunch:
		return []string{"Capture the rest with profile_ncu and depth full, or: " + captureCommand(k.launch, fullCapture)}
	case lacksCounters:
		return []string{"Capture its kernels one by one: " + captureCommand(k.launch, fullCapture)}
	}
	return nil
}
