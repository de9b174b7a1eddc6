package ncu

import (
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/ncudata"
)

const (
	// healthyPct is within a third of the most that a unit gives.
	healthyPct = 70
	// decisivePct is a gain large enough to change what limits the launch.
	decisivePct = 20
)

// fullCapture collects all that the rules, the hotspots and the timeline read.
var fullCapture = []string{"--set", "full", "--import-source", "yes"}

const lineInfoAdvice = "For source lines, rebuild with line info and capture with --import-source yes. nvcc and NVRTC: -lineinfo. PyTorch extensions: -lineinfo in extra_cuda_cflags " +
	"(load, load_inline) or extra_compile_args[\"nvcc\"]. Triton: TRITON_DISABLE_LINE_INFO=0, with its cache cleared. " +
	"A precompiled library has none."

// conclusion is the summary's sentence on what to do, and whether the launch is healthy, if that can be said.
func (k *inspection) conclusion(r review) (sentence string, healthy *bool) {
	if best := r.best(); best != nil {
		return k.firstFix(r, best)
	}
	minor := ""
	if i := slices.IndexFunc(r.leads, func(l *lead) bool { return l.gainPct.Known }); i >= 0 {
		minor = "; " + r.leads[i].title + atPlace(r.leads[i]) + ", but that costs little here"
	}
	worst, hasStalls := worstStall(k.stalls.shares)
	switch {
	case k.class == analysis.Unknown:
		return "", nil
	case k.mayHideWaste(r):
		return "The file lacks the counters that would show why" + minor + ".", nil
	case k.class == analysis.Latency && hasStalls:
		return fmt.Sprintf("No known defect explains that: for %.0f%% of their time warps %s%s.", worst.pct, meaningOf(worst.reason), minor), nil
	case k.busiestPct().Below(healthyPct):
		return "No defect worth fixing was found" + minor + ".", nil
	case k.isLimitedOnChip():
		return "No access is wasteful enough to matter, so only more reuse in registers or shared memory can help" + minor + ".", nil
	case !k.limitIsTheWork():
		return "No defect was found, but a kernel is rarely meant to be limited by that; see next_steps" + minor + ".", nil
	}
	return "It is healthy, and only less work can make it much faster" + minor + ".", new(true)
}

func (k *inspection) firstFix(r review, best *lead) (sentence string, healthy *bool) {
	if !best.gainPct.Or(best.rank).Known {
		return "The file cannot tell what it costs, but " + best.title + atPlace(best) + ".", nil
	}
	sentence, healthy = "Fix first: ", new(false)
	if best.confidence == analysis.Low {
		sentence, healthy = "The best lead is uncertain: ", nil
	}
	sentence += best.title + atPlace(best)
	if impact := k.impactPct(best); impact.AtLeast(1) {
		sentence += fmt.Sprintf("; that could save about %.0f%% of its time", impact.Value)
	}
	if others := r.worthwhile()[1:]; len(others) > 0 {
		sentence += "; then " + strings.Join(others[:min(len(others), 2)], " and ")
	}
	return sentence + ".", healthy
}

func atPlace(l *lead) string {
	if l.location == nil {
		return ""
	}
	return " (" + placeName(*l.location) + ")"
}

// worthwhile lists the ids of the leads worth the work.
func (r review) worthwhile() (ids []string) {
	for _, l := range r.leads {
		if l.worth() >= worthwhilePct {
			ids = append(ids, l.id)
		}
	}
	return ids
}

// mayHideWaste reports whether an unchecked rule could be what keeps the limiter busy.
func (k *inspection) mayHideWaste(r review) bool {
	suspects := []*rule{&uncoalescedAccess, &localMemory}
	switch {
	case k.limit.unit == tensor:
		return false
	case k.class == analysis.Compute:
		suspects = []*rule{&branchDivergence, &fp64Arithmetic}
	case k.class == analysis.Latency:
		suspects = append(suspects, &memoryLatency, &barrierStalls)
	}
	return slices.ContainsFunc(suspects, func(suspect *rule) bool { return slices.Contains(r.unchecked, suspect.id) })
}

// isLimitedOnChip reports whether the limit is in moving data between the caches and the SM, which is never the work itself.
func (k *inspection) isLimitedOnChip() bool {
	u := k.limit.unit
	if u == nil {
		return k.class == analysis.Memory
	}
	return u.inL1() || u.movesData() || u == l2
}

// limitIsTheWork reports whether the limiter does what the kernel is there for: it moves the data once, or computes.
func (k *inspection) limitIsTheWork() bool {
	isJetsonsDRAM := k.limit.unit == l2FromSystem && !k.dram.Known
	return isJetsonsDRAM || slices.Contains([]*unit{dram, tensor, fp64, fp32, fp16, alu, xu, issue}, k.limit.unit)
}

// analysisNotes are the verdict's notes, with the findings in place of its general advice.
func (k *inspection) analysisNotes(r review) analysis.Notes {
	notes := k.notes()
	notes.Warnings = append(notes.Warnings, k.listing.Warnings...)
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
