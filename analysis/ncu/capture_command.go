package ncu

import (
	"regexp"
	"slices"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
)

// maxCommandName keeps a generated name from filling the answer.
const maxCommandName = 300

var (
	// fullCapture collects all that the rules, the hotspots and the timeline read.
	fullCapture = []string{"--set", "full", "--import-source", "yes"}
	// samplingCapture collects only the timeline.
	samplingCapture = []string{"--section", "SpeedOfLight", "--section", "PmSampling"}

	leadingIdentifier = regexp.MustCompile(`^\w*`)
)

// captureCommand is the ncu command that profiles the launch's kernel again. launch may be nil.
// PROGRAM stands for the user's command, which we do not take from a report.
func captureCommand(launch *ncudata.Launch, sections []string, options ...string) string {
	argv := slices.Concat([]string{"ncu"}, sections, options)
	if filter := kernelFilter(launch); filter != "" {
		argv = append(argv, "--kernel-name", filter, "--launch-count", "1")
	}
	argv = append(argv, "--export", "recapture", "PROGRAM")
	return phrase.ShellLine(argv...)
}

// kernelFilter is the value for --kernel-name, or "".
// Only the name's leading identifier goes into a command, whatever else a file holds.
func kernelFilter(launch *ncudata.Launch) string {
	if launch == nil || launch.Kind != ncudata.KernelLaunch {
		return ""
	}
	name := launch.FunctionName()
	filter := leadingIdentifier.FindString(name)
	if filter != "" && filter != name {
		filter = "regex:" + filter
	}
	if len(filter) > maxCommandName {
		return ""
	}
	return filter
}

// replayStep is for a launch that ncu failed to measure.
func (d diagnosis) replayStep(sections []string) string {
	command := captureCommand(d.launch, sections, "--replay-mode", "application")
	return "Capture it again without kernel replay: " + command
}
