package timeline

import (
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/trace/tracedata"
)

const (
	longerRun   = "Capture a run that repeats the work some tens of times."
	nsysCommand = "nsys profile --trace=cuda,nvtx --cuda-graph-trace=node -o run PROGRAM"
	// handOverPct is the kernels' share at which the top one is worth profiling whatever the class.
	handOverPct = 50
	// shownDiagnostics keeps nsys's messages from crowding out our own.
	shownDiagnostics = 4
)

func (k *inspection) nextSteps(leads []*lead) (steps []string) {
	if k.remedy != "" {
		steps = append(steps, k.remedy)
	}
	if 2*k.hiddenNS > k.kernel || k.pct(k.hiddenNS) >= 2*worthwhilePct {
		steps = append(steps, "To see the kernels inside the graphs, capture with profile_nsys, or: "+nsysCommand)
	}
	dominates := slices.ContainsFunc(leads, func(l *lead) bool { return l.rule == &dominantKernel })
	var handOver []string
	if top, ok := k.topKernel(); ok && (dominates || (k.timeIsInKernels() || k.pct(k.kernel) >= handOverPct) && 2*k.hiddenNS <= k.kernel) {
		handOver = []string{k.handOver(top)}
	}
	if k.timeIsInKernels() {
		steps = append(steps, handOver...)
		handOver = nil
	}
	if i := slices.IndexFunc(leads, func(l *lead) bool { return l.rule != &dominantKernel }); i >= 0 {
		steps = append(steps, "For "+leads[i].id+": "+leads[i].action+" Then capture again and compare the window's duration.")
	}
	if k.class == analysis.Transfer {
		steps = append(steps, "Move fewer bytes: keep data on the GPU between steps, or send a narrower type. Compare the copies' gb_per_s with the link's speed (nvidia-smi -q shows its generation and width).")
	}
	if len(k.all) == 1 && !k.request.isRank && k.pct(k.communication) >= minExposedCommunicationPct {
		steps = append(steps, "Put every rank's file into one folder and pass that, to learn whether this rank waits for a straggler.")
	}
	if len(steps)+len(handOver) == 0 {
		steps = append(steps, "No pattern is large or frequent enough to name. Look at the largest gaps, or capture a run that repeats the work more often.")
	}
	return append(steps, handOver...)
}

func captureAdvice(trace *tracedata.Trace) string {
	if trace.Format == "pytorch" {
		return "Capture again with torch.profiler.profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]), and call torch.cuda.synchronize() before it ends. " +
			"If kernels are still missing, CUPTI did not start or another profiler holds it; try: " + nsysCommand
	}
	return "Check that the program uses the GPU while the capture runs and ends normally, and that nsys is no older than the driver. Then capture with profile_nsys, or: " + nsysCommand +
		" (for workers that fork without exec, add --trace-fork-before-exec=true)."
}

// diagnostics quotes nsys's errors, and its warnings about CUDA. Those that stand in most sound captures are given only with all.
func diagnostics(trace *tracedata.Trace, all bool) []string {
	var quoted []string
	for _, d := range trace.Diagnostics {
		text := strings.ToLower(d.Text)
		mentions := func(words ...string) bool {
			return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
		}
		if d.IsError || (mentions("cuda", "cupti", "gpu") && (all || mentions("not all", "dropped", "lost", "incomplete", "overflow"))) {
			quoted = append(quoted, `"`+d.Text+`"`)
		}
	}
	if len(quoted) == 0 {
		return nil
	}
	return []string{"nsys said: " + phrase.List(quoted, shownDiagnostics)}
}
