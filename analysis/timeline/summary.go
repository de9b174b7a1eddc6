package timeline

import (
	"fmt"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/answer/rules"
)

// minMentionedExcludedPct keeps a trivial exclusion out of the summary.
const minMentionedExcludedPct = 1

var idleClauses = map[idleCause]string{
	launchCause:     "the GPU waits for launches",
	syncCause:       "the GPU waits for round trips to the host",
	allocationCause: "the GPU waits while the host allocates and frees memory",
	hostCause:       "the GPU waits for other host work",
}

func (d *diagnosis) summary(results []*rules.Result) string {
	summary := "The class is " + d.verdictSentences()
	if len(results) > 0 {
		return summary + " Top finding: " + results[0].Title + "."
	}
	if top, ok := d.topKernel(); ok && d.isKernelBound() {
		name := shownName(d.trace.kernelName(top.name))
		return fmt.Sprintf("%s The top kernel, with %s, is %s.", summary, duration(top.ns), name)
	}
	return summary
}

// verdictSentences give the class and the split.
func (d *diagnosis) verdictSentences() string {
	text := d.classSentence()
	if d.totalNS() > 0 {
		return text + " " + d.splitSentence()
	}
	if !d.hasGPU() {
		if submitted := d.submittingCalls(); submitted > 0 {
			calls := phrase.Count(submitted, "call that submits", "calls that submit")
			return fmt.Sprintf("%s It has %s GPU work, so it is incomplete.", text, calls)
		}
	}
	return text
}

func (a *deviceAnalysis) classSentence() string { return string(a.class) + ": " + a.clause() + "." }

func (a *deviceAnalysis) clause() string {
	switch {
	case a.class == analysis.Unknown:
		return a.reason
	case a.class == analysis.Kernel:
		return "the time is in kernels"
	case a.isKernelBound():
		return "the time is in kernels, whose samples average " + a.metrics.describe()
	case a.class == analysis.Transfer:
		return "the GPU waits for copies"
	case a.class == analysis.Communication:
		return "the GPU waits in collectives that compute does not hide"
	}
	return idleClauses[a.mainCause]
}

func (m *GPUMetrics) describe() string {
	var values []string
	for _, metric := range m.sampled() {
		values = append(values, metric.label+" "+phrase.Percent(metric.pct))
	}
	return strings.Join(values, ", ")
}

func (a *deviceAnalysis) splitSentence() string {
	shares := []string{phrase.Percent(a.pct(a.kernelNS)) + " in kernels"}
	if a.communicationNS > 0 {
		shares = append(shares, phrase.Percent(a.pct(a.communicationNS))+" in exposed communication")
	}
	if a.copyNS > 0 {
		shares = append(shares, phrase.Percent(a.pct(a.copyNS))+" in copies")
	}
	excluded := ""
	if a.excludedPct() >= minMentionedExcludedPct {
		excluded = ", less " + duration(a.excludedNS()) + " of set-up and profiler overhead"
	}
	return fmt.Sprintf("Over %s %s%s, device %d is %s and %s idle.", duration(a.window.Length()), a.window.describe(),
		excluded, a.gpu.ID, strings.Join(shares, ", "), phrase.Percent(a.pct(a.idleNS)))
}

// describe follows the window's duration.
func (w window) describe() string {
	switch w.basis {
	case bySteps:
		return "in " + phrase.Count(w.repeats, "profiler step", "profiler steps")
	case bySteadyState:
		return "of steady state"
	case byRange:
		return fmt.Sprintf("in %s named %q", phrase.Count(w.rangeCount, "range", "ranges"), shownName(w.rangeName))
	case byTime:
		return "between the times given"
	}
	return "from the GPU's first work to its last"
}
