package ncu

import (
	"fmt"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/ncusource"
)

func (k *inspection) hotspotSummary(by ranking, groups []ncusource.Group) string {
	switch {
	case !by.wasCollected:
		return k.subject() + " has no " + by.title + " by address in this file, so it cannot tell where the time goes."
	case len(groups) == 0 && k.listing.Sum(by.weight) > 0:
		return k.subject() + " has no " + by.title + " in that range of addresses."
	case len(groups) == 0:
		return k.subject() + " has no " + by.title + "."
	}
	top := &groups[0]
	all := k.listing.Sum(by.weight)
	summary := fmt.Sprintf("In %s, %s has %s of the %s %s", k.subject(), placeName(locationOf(k.listing.Site(top.Heaviest), top.Heaviest)),
		phrase.Percent(100*top.Weight/all), phrase.Number(all), by.title)
	if worst, found := worstStall(k.sampledStalls(&top.Counts)); found && by.title == "samples" {
		summary += fmt.Sprintf("; in %.0f%% of those, warps %s", worst.pct, meaningOf(worst.reason))
	}
	return summary + "."
}

func (k *inspection) hotspotNotes(by ranking, groups []ncusource.Group) analysis.Notes {
	notes := analysis.Notes{Warnings: slices.Concat(k.choice.warnings, k.listing.Warnings)}
	warn := func(holds bool, warning string) {
		if holds {
			notes.Warnings = append(notes.Warnings, warning)
		}
	}
	if !by.wasCollected {
		notes.NextSteps = []string{"Pass a .ncu-rep with source counters (an export has none), from a build with -lineinfo: " + captureCommand(k.launch, fullCapture)}
		if k.failedToMeasure() {
			notes.NextSteps = []string{k.replayStep(fullCapture)}
		}
		return notes
	}
	if by.isSampled && k.listing.Total.Samples < minSamples {
		warn(true, fmt.Sprintf("With only %s, the order is mostly chance.", phrase.Count(int(k.listing.Total.Samples), "sample", "samples")))
		notes.NextSteps = append(notes.NextSteps, "Profile a larger input, or sample more often: "+captureCommand(k.launch, slices.Concat(fullCapture, []string{"--warp-sampling-interval", "0"})))
	}
	warn(k.listing.Debug, "The kernel was compiled with -G, so these are the hotspots of unoptimised code. Rebuild with -lineinfo in its place.")
	if len(groups) == 0 {
		return notes
	}
	site := k.listing.Site(groups[0].Heaviest)
	worst, _ := worstStall(k.sampledStalls(&groups[0].Counts))
	warn(by.isSampled && worst.reason == barrier, "A barrier's samples land on the instruction after it, which may be on the next line.")
	warn(by.isSampled && (worst.reason == longScoreboard || worst.reason == shortScoreboard), "A scoreboard stall shows where a value is first needed. What produces it comes earlier.")
	warn(site.InLibrary, "The top line is in a library: the line table records no call from your own files for it.")
	warn(site.Line == 0 && site.Function != "", "The top place is a function without line info, such as the compiler's helper for a division or pow. Look for the lines that call it.")
	switch {
	case !k.listing.HasCode && k.launch.Kind == ncudata.KernelLaunch:
		warn(true, "The report does not hold the kernel's code, so places are addresses.")
		notes.NextSteps = append(notes.NextSteps, "Capture without --import-sass no, from a build with -lineinfo.")
	case !k.listing.HasLines():
		warn(true, "The build has no line info, so places are addresses.")
		notes.NextSteps = append(notes.NextSteps, lineInfoAdvice)
	case site.Line > 0 && site.Source == "":
		warn(true, "The report does not embed the source text; --import-source yes would. Check that your copy of the file has not changed since.")
	}
	notes.NextSteps = append(notes.NextSteps, fmt.Sprintf("analyze_ncu with id %d says which of these waits are worth removing.", k.launch.ID))
	return notes
}

const lineInfoAdvice = "For source lines, rebuild with line info and capture with --import-source yes. nvcc and NVRTC: -lineinfo. PyTorch extensions: -lineinfo in extra_cuda_cflags " +
	"(load, load_inline) or extra_compile_args[\"nvcc\"]. Triton: TRITON_DISABLE_LINE_INFO=0, with its cache cleared. " +
	"A precompiled library has none."
