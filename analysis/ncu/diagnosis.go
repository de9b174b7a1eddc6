package ncu

import (
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
)

const (
	// shortKernelNS is the length below which starting and draining the GPU take much of a launch.
	shortKernelNS = 10_000
	// maxSubjectName keeps a summary readable; the answer's fields have more of the name.
	maxSubjectName = 70
)

// A diagnosis is a verdict on a launch in a file.
type diagnosis struct {
	verdict
	choice
	report  *ncudata.Report
	results *ncudata.Results
}

func diagnose(report *ncudata.Report, chosen choice, results *ncudata.Results) diagnosis {
	return diagnosis{verdict: judgeLaunch(chosen.launch, results), choice: chosen, report: report, results: results}
}

func (d diagnosis) summary() string { return d.sentence(d.subject()) }

// subject names the launch in a sentence.
func (d diagnosis) subject() string {
	facts := []string{fmt.Sprintf("id %d", d.launch.ID)}
	if d.launch.DurationNS.Known {
		facts = append(facts, phrase.Duration(d.launch.DurationNS.Value))
	}
	return phrase.Shorten(d.launch.PlainName(), maxSubjectName) + " (" + strings.Join(facts, ", ") + ")"
}

func (d diagnosis) notes() analysis.Notes {
	return analysis.Notes{Warnings: d.allWarnings(), NextSteps: d.nextSteps()}
}

func (d diagnosis) allWarnings() []string {
	return slices.Concat(d.choice.warnings, d.launchWarnings(), d.verdict.warnings())
}

func (d diagnosis) launchWarnings() (warnings []string) {
	if d.failedToMeasure() {
		warnings = append(warnings, "ncu tried to measure this launch and got no values: the kernel probably crashed or hung under replay, or the capture was interrupted.")
	}
	if d.launch.Kind != ncudata.KernelLaunch {
		warnings = append(warnings, fmt.Sprintf("This result is a whole %s. Its figures average over all its kernels and the gaps between them; profile one kernel for a sharper verdict.",
			strings.ReplaceAll(string(d.launch.Kind), "_", " ")))
	}
	if d.launch.Averaged > 1 {
		warnings = append(warnings, fmt.Sprintf("The file is a per-kernel summary, so these figures are averages over %d launches.", d.launch.Averaged))
	}
	if !d.dram.Known && (d.class == analysis.Latency || d.limiter() == l2.limiter) {
		warnings = append(warnings, "The file has no DRAM figure, as on Jetson, so saturated DRAM cannot be ruled out. There, tegrastats shows its load as EMC_FREQ.")
	}
	if d.results.ClockLockFailed {
		warnings = append(warnings, "ncu could not lock the GPU's clocks, so figures from different replay passes may disagree.")
	}
	if d.isShort() && (d.class == analysis.Latency || d.class == analysis.Underfilled) {
		warnings = append(warnings, "The launch is so short that starting and draining the GPU take much of it. Check on a timeline that it matters; if it does, fusing launches wins more than tuning this one.")
	}
	return warnings
}

// failedToMeasure tells a figure that was asked for and came back empty from one that was never collected.
func (d diagnosis) failedToMeasure() bool {
	return d.class == analysis.Unknown && (d.results.Metrics.Text(ncudata.SMThroughput) != "" || d.results.Metrics.Text(ncudata.MemoryThroughput) != "")
}

func (d diagnosis) nextSteps() (steps []string) {
	if experiment := d.experiment(); experiment != "" {
		steps = append(steps, experiment)
	}
	switch {
	case d.failedToMeasure():
		steps = append(steps, d.replayStep(ncudata.ClassSections))
	case d.class == analysis.Unknown, d.class == analysis.Latency && !d.gridIsKnown():
		steps = append(steps, "Capture what the class needs: "+captureCommand(d.launch, ncudata.ClassSections))
	case d.class == analysis.Latency && len(stallsOf(d.results).shares) > 0:
		steps = append(steps, fmt.Sprintf("analyze_ncu with id %d says what its warps wait for, and what to change.", d.launch.ID))
	case d.class == analysis.Latency:
		steps = append(steps, "Capture what its warps wait for: "+captureCommand(d.launch, fullCapture))
	case d.class == analysis.Underfilled || d.limit.unit != nil:
	case d.report.FromText:
		steps = append(steps, "This export does not name the limiting unit. Pass the .ncu-rep, or export all of it: ncu --import REPORT --page raw --csv")
	default:
		steps = append(steps, "The report does not name the limiting unit. Capture its breakdown: "+captureCommand(d.launch, ncudata.ClassSections))
	}
	return steps
}

// replayStep is for a launch that ncu failed to measure.
func (d diagnosis) replayStep(collect []string) string {
	return "Capture it again without kernel replay: " + captureCommand(d.launch, slices.Concat(collect, []string{"--replay-mode", "application"}))
}

// captureCommand is the ncu command that profiles the launch's kernel again. launch may be nil.
// PROGRAM stands for the user's command, which we do not take from a report.
func captureCommand(launch *ncudata.Launch, collect []string) string {
	argv := slices.Concat([]string{"ncu"}, collect)
	if launch != nil && launch.Kind == ncudata.KernelLaunch {
		// Only the leading identifier goes into a command, whatever else a name in a file holds.
		name := launch.FunctionName()
		identifier := name[:len(name)-len(strings.TrimLeftFunc(name, isIdentifierRune))]
		if identifier != name && identifier != "" {
			identifier = "regex:" + identifier
		}
		if identifier != "" && len(identifier) <= 300 {
			argv = append(argv, "--kernel-name", identifier, "--launch-count", "1")
		}
	}
	return phrase.ShellLine(append(argv, "--export", "recapture", "PROGRAM")...)
}

func isIdentifierRune(r rune) bool {
	return r == '_' || (r >= '0' && r <= '9') || (r >= 'a' && r <= 'z') || (r >= 'A' && r <= 'Z')
}
