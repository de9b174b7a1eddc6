package timeline

import (
	"fmt"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
)

var idleClauses = map[cause]string{
	launching: "the GPU waits for launches", synchronising: "the GPU waits for round trips to the host",
	allocating: "the GPU waits while the host allocates and frees memory", otherWork: "the GPU waits for other host work",
}

const summaryStart = "The class is "

func (r *reading) verdictSentences() string {
	text := string(r.class) + ": " + r.clause() + "."
	if r.total() > 0 {
		text += " " + r.splitSentence()
	}
	return text
}

func (k *inspection) closingSentence(leads []*lead) string {
	if len(leads) > 0 {
		return " Top finding: " + leads[0].title + "."
	}
	if top, ok := k.topKernel(); ok && k.timeIsInKernels() {
		return fmt.Sprintf(" The top kernel, with %s, is %s.", duration(top.ns), phrase.Shorten(kernelName(k.trace, top.name), maxShownName))
	}
	return ""
}

func (r *reading) clause() string {
	switch {
	case r.class == analysis.Unknown:
		return r.doubt
	case r.class == analysis.Kernel:
		return "the time is in kernels"
	case r.timeIsInKernels():
		var readings []string
		for _, e := range r.metrics.evidence() {
			readings = append(readings, metricLabels[e.Name]+" "+phrase.Percent(e.Value))
		}
		return "the time is in kernels, whose samples average " + strings.Join(readings, ", ")
	case r.class == analysis.Transfer:
		return "the GPU waits for copies"
	case r.class == analysis.Communication:
		return "the GPU waits in collectives that compute does not hide"
	}
	return idleClauses[r.why]
}

func (r *reading) splitSentence() string {
	shares := []string{phrase.Percent(r.pct(r.kernel)) + " in kernels"}
	if r.communication > 0 {
		shares = append(shares, phrase.Percent(r.pct(r.communication))+" in exposed communication")
	}
	if r.copy > 0 {
		shares = append(shares, phrase.Percent(r.pct(r.copy))+" in copies")
	}
	leftOut := ""
	if r.leftOutPct() >= 1 {
		leftOut = ", less " + duration(r.window.Length()-r.total()) + " of set-up and profiler overhead"
	}
	return fmt.Sprintf("Over %s %s%s, device %d is %s and %s idle.", duration(r.window.Length()), r.window.description, leftOut, r.gpu.ID, strings.Join(shares, ", "), phrase.Percent(r.pct(r.idle)))
}

func (r *reading) leftOutPct() float64 {
	return percent(r.window.Length()-r.total(), r.window.Length())
}

func (k *inspection) warnings(graphs int) (warnings []string) {
	if graphs > 0 {
		warnings = append(warnings, fmt.Sprintf("CUDA graphs were traced as a whole (%s). They count as kernel time, %s in this window, but their kernels are in no count or list, and gaps inside them do not show.",
			phrase.Count(graphs, "launch", "launches"), duration(k.hiddenNS)))
	}
	warnings = append(warnings, k.windowWarnings()...)
	var others []string
	for _, r := range k.all {
		if r.class != k.class && r != k.reading {
			others = append(others, fmt.Sprintf("device %d is %s", r.gpu.ID, r.class))
		}
	}
	if len(others) > 0 {
		warnings = append(warnings, fmt.Sprintf("The answer is about device %d. In the same window, %s. Pass device for another.", k.gpu.ID, phrase.List(others, 3)))
	}
	if k.class != analysis.Unknown && k.idlePct(dependency)+k.idlePct(unexplained) >= 2*worthwhilePct {
		warnings = append(warnings, fmt.Sprintf("The file cannot explain idle time of %s of the window: the work was queued and waited for something else, or its call was not traced.",
			phrase.Percent(k.idlePct(dependency)+k.idlePct(unexplained))))
	}
	if k.class == analysis.Kernel && k.metrics != nil {
		warnings = append(warnings, "No sampled unit is near its peak. That does not rule out the caches, shared memory or FP64, which nsys does not sample.")
	}
	if k.isShared {
		warnings = append(warnings, "The GPU metrics are high before and after this program's work too, so they were not used. Another program may share the GPU, and slow these kernels.")
	}
	if k.class == analysis.Launch {
		warnings = append(warnings, "Tracing slows every launch, so the GPU idles less without it. Compare the window with an untraced run's time.")
	}
	return append(warnings, diagnostics(k.trace, k.class == analysis.Unknown)...)
}

func (r *reading) windowWarnings() (warnings []string) {
	activity := r.gpu.activity()
	if outside := activity.Length() - r.window.Overlap(activity); !r.window.isChosen() && percent(outside, activity.Length()) >= worthwhilePct {
		warnings = append(warnings, fmt.Sprintf("%s of start-up, warm-up or shut-down lies outside the window, with %s of GPU work. To judge it all, pass from_ms %v and to_ms %v.",
			duration(outside), duration(r.gpu.busy.Length()-r.gpu.busy.Shared(r.window.spans)), instant(activity.Start), instant(activity.End)))
	}
	if r.window.isPartOfName {
		warnings = append(warnings, "No range has exactly the name given, so the only one that contains it was judged. Check in the summary that it is the one you mean.")
	}
	if r.window.openNS > 2*r.window.Length() {
		warnings = append(warnings, fmt.Sprintf("The ranges are open for %s on the host. For most of that the GPU runs work launched before them, which is not in the window.", duration(r.window.openNS)))
	}
	if r.leftOutPct() >= 2*worthwhilePct {
		what := "one-off set-up" + r.place(settingUp)
		if r.causes.idle[profiling] > r.causes.idle[settingUp] {
			what = "the profiler's own work"
		}
		warnings = append(warnings, fmt.Sprintf("The shares leave out %s of the window, most of it %s.", phrase.Percent(r.leftOutPct()), what))
	}
	switch {
	case r.class == analysis.Unknown:
	case r.total() < briefWindow:
		warnings = append(warnings, "The window is under a millisecond, so a few first-call costs can decide the class.")
	case r.oneOff:
		warnings = append(warnings, "One or two gaps hold most of the idle time, so it may not recur. To judge the time around them, pass from_ms and to_ms from gaps.")
	case r.launchCount < fewLaunches:
		warnings = append(warnings, "The window has "+phrase.Count(r.launchCount, "kernel launch", "kernel launches")+", too few to show a steady state.")
	}
	return warnings
}
