package timeline

import (
	"fmt"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/answer/rules"
	"gpudiag/analysis/internal/trace/tracedata"
)

// minHostIdlePct is above what logging and bookkeeping cost a healthy loop.
const minHostIdlePct = 10

// hostGaps counts only time in which the whole GPU is idle. A gap on one stream is not time to save.
var hostGaps = rule{
	ID:     "host_gaps",
	Effort: analysis.MediumEffort,
	ExpectedWhen: "A server that waits for requests, a paced loop, " +
		"or set-up and checks around the part that matters: pass range.",
	Applies:  (*diagnosis).hasReliableShares,
	Measured: func(d *diagnosis) bool { return d.isIdleCauseDecided(hostCause, minHostIdlePct) },
	Check:    checkHostGaps,
	Size:     func(d *diagnosis) (float64, bool) { return d.sizeOf(d.idle.ns[hostCause]) },
}

func checkHostGaps(d *diagnosis) *rules.Result {
	hostNS := d.idle.ns[hostCause]
	idlePct := d.pct(hostNS)
	if idlePct < minHostIdlePct {
		return nil
	}
	rangeName, rangeNS := d.idle.mainRange(hostCause)
	result := &rules.Result{
		Title: fmt.Sprintf("the GPU idles %s of the time while the host does other work%s",
			phrase.Percent(idlePct), d.mainPlace(hostCause)),
		Evidence:   []analysis.Evidence{phrase.Fact("idle_for_host_work", idlePct, "%")},
		Action:     d.hostWorkAction(rangeName),
		Confidence: phrase.HighIf(!isUnderHalf(rangeNS, hostNS)),
		GainPct:    idlePct,
		IsEstimate: true,
	}
	if d.idle.isOneOff(hostCause) {
		result.Confidence = analysis.Low
	}

	if rangeName != "" {
		result.Evidence = append(result.Evidence, phrase.Fact("share_in_named_range", percent(rangeNS, hostNS), "%"))
	}
	for _, gap := range d.idle.gaps {
		if isOverHalf(gap.byCause[hostCause].ns, gap.Length()) {
			result.Evidence = append(result.Evidence, phrase.Fact("longest_gap", milliseconds(gap.Length()), "ms"))
			break
		}
	}
	return result
}

func (d *diagnosis) hostWorkAction(rangeName string) string {
	call := d.idle.mainCall(hostCause)
	switch {
	case strings.Contains(rangeName, "DataLoader"):
		return "Load data ahead of the GPU: raise num_workers, set pin_memory and persistent_workers, " +
			"or move decoding and augmentation to the GPU."
	case strings.HasPrefix(rangeName, "MPI_"):
		return "The host waits in MPI. Post non-blocking calls and launch independent kernels meanwhile, " +
			"and compare the ranks by passing their folder."
	case call != "":
		return "Take " + call + " out of the loop: do it once and keep the result."
	case d.idle.isHostWorkBrief():
		return briefHostWorkAction
	case rangeName != "":
		return "Shorten the host work in that range, or overlap it: " +
			"queue the next GPU work before it, or move it to another thread."
	case d.trace.Format == tracedata.PyTorchFormat:
		return "Find out what the host does there: wrap the suspects in record_function, " +
			"or profile with with_stack=True. Then shorten it, or overlap it with GPU work."
	}
	return `Find out what the host does there: add NVTX ranges, or capture with extra_args ["--sample=process-tree"] ` +
		"and open the report in nsys-ui. Then shorten it, or overlap it with GPU work."
}

const briefHostWorkAction = "It comes in short stretches between launches, as a framework's dispatch does. " +
	"Replay the loop as a CUDA graph (in PyTorch, torch.compile), or raise the batch size; " +
	"or mark the code with ranges to see what else runs there."
