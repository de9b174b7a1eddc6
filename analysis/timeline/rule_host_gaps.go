package timeline

import (
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
)

// minHostIdlePct is above what logging and bookkeeping cost a healthy loop.
const minHostIdlePct = 10

// hostGaps counts only time in which the whole GPU is idle. A gap on one stream is not time to win.
var hostGaps = rule{
	id: "host_gaps", effort: analysis.MediumEffort,
	expectedWhen: "A server that waits for requests, a paced loop, or set-up and checks around the part that matters: pass range.",
	check:        checkHostWork,
}

func checkHostWork(k *inspection) *lead {
	idlePct := k.idlePct(otherWork)
	if idlePct < minHostIdlePct {
		return nil
	}
	evidence := []analysis.Evidence{phrase.Fact("idle_for_host_work", idlePct, "%")}
	where, whereNS := k.causes.mainRange(otherWork)
	if where != "" {
		evidence = append(evidence, phrase.Fact("share_in_named_range", percent(whereNS, k.causes.idle[otherWork]), "%"))
	}
	if i := slices.IndexFunc(k.causes.gaps, func(g gap) bool { return 2*g.idle[otherWork] > g.Length() }); i >= 0 {
		evidence = append(evidence, phrase.Fact("longest_gap", milliseconds(k.causes.gaps[i].Length()), "ms"))
	}
	confidence := phrase.HighIf(2*whereNS >= k.causes.idle[otherWork])
	if k.causes.isOneOff(otherWork) {
		confidence = analysis.Low
	}
	return &lead{
		title:    fmt.Sprintf("the GPU idles %s of the time while the host does other work%s", phrase.Percent(idlePct), k.place(otherWork)),
		evidence: evidence, action: k.hostAdvice(where), confidence: confidence, gainPct: idlePct,
	}
}

func (k *inspection) hostAdvice(where string) string {
	switch call := k.causes.mainCall(otherWork); {
	case strings.Contains(where, "DataLoader"):
		return "Load data ahead of the GPU: raise num_workers, set pin_memory and persistent_workers, or move decoding and augmentation to the GPU."
	case strings.HasPrefix(where, "MPI_"):
		return "The host waits in MPI. Post non-blocking calls and launch independent kernels meanwhile, and compare the ranks by passing their folder."
	case call != "":
		return "Take " + call + " out of the loop: do it once and keep the result."
	case k.causes.isBrief():
		return "It comes in short stretches between launches, as a framework's dispatch does. Replay the loop as a CUDA graph (in PyTorch, torch.compile), or raise the batch size; or mark the code with ranges to see what else runs there."
	case where != "":
		return "Shorten the host work in that range, or overlap it: queue the next GPU work before it, or move it to another thread."
	case k.trace.Format == "pytorch":
		return "Find out what the host does there: wrap the suspects in record_function, or profile with with_stack=True. Then shorten it, or overlap it with GPU work."
	}
	return `Find out what the host does there: add NVTX ranges, or capture with extra_args ["--sample=process-tree"] and open the report in nsys-ui. Then shorten it, or overlap it with GPU work.`
}
