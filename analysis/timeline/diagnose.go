package timeline

import (
	"cmp"
	"slices"
	"strconv"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/trace/tracedata"
)

// An inspection is the reading that the answer is about, with what the rules need besides.
type inspection struct {
	*reading
	request Request
	// all has a reading for each GPU, this one among them.
	all []*reading
	// kernels is ranked by time.
	kernels []tally
	lag     *lag
}

func diagnose(trace *tracedata.Trace, request Request) (*result, error) {
	gpus, err := chosenGPUs(trace, request)
	if err = cmp.Or(err, request.interruption()); err != nil {
		return nil, err
	}
	if len(gpus) == 0 {
		return withoutGPU(trace, request), nil
	}
	var w window
	if request.choosesWindow() {
		w, err = chosenWindow(trace, gpus, request)
		if err != nil {
			return nil, err
		}
	} else {
		w = steadyWindow(trace, busiest(gpus, spans{trace.Extent}))
	}
	k := &inspection{request: request}
	for _, g := range gpus {
		k.all = append(k.all, read(trace, g, w))
		if err := request.interruption(); err != nil {
			return nil, err
		}
	}
	k.reading = k.all[slices.Index(gpus, busiest(gpus, w.spans))]
	k.lag = findLag("device", k.peers())
	if k.lag != nil {
		k.reading = k.all[k.lag.index]
	}
	k.kernels = k.kernelTallies()
	return k.answer(), nil
}

func chosenGPUs(trace *tracedata.Trace, request Request) (gpus []*gpu, err error) {
	var ids []string
	for _, device := range trace.Devices {
		ids = append(ids, strconv.Itoa(device.ID))
		if request.Device == nil || *request.Device == device.ID {
			// Work that takes no time leaves nothing to divide.
			if g := newGPU(device); g.activity().Length() > 0 {
				gpus = append(gpus, g)
			}
		}
	}
	if request.Device != nil && len(ids) > 0 && !slices.Contains(ids, strconv.Itoa(*request.Device)) {
		return nil, analysis.Errorf(analysis.InvalidArgument, "%s has no work on device %d. Pass one of: %s.", request.Path, *request.Device, phrase.List(ids, 16))
	}
	return gpus, nil
}

// busiest leaves collectives aside, since a GPU that waits for its peers looks busy in them.
func busiest(gpus []*gpu, window spans) (found *gpu) {
	most := int64(-1)
	for _, g := range gpus {
		if p := g.divide(window); p.kernel+p.copy > most {
			found = g
			most = p.kernel + p.copy
		}
	}
	return found
}

// peers are the GPUs that can be compared: those that take part in collectives. Others may have unrelated jobs.
func (k *inspection) peers() (peers []peer) {
	for i, r := range k.all {
		if r.collectiveCount > 0 {
			peers = append(peers, r.peer(i, r.gpu.ID))
		}
	}
	return peers
}

func (k *inspection) answer() *result {
	doubts := k.weighDoubts() // first, since it can change the verdict
	found := &result{verdict: k.verdictSentences(), evidence: k.evidence(), leads: k.review(), peer: new(k.peer(0, 0)), rankCount: k.trace.RankCount}
	found.Analysis = Analysis{
		Summary: summaryStart + found.verdict + k.closingSentence(found.leads),
		Class:   k.class, Limiter: k.limiter, Confidence: k.confidence, Format: k.trace.Format, Rank: k.trace.Rank,
		Window: k.windowAnswer(), Idle: k.idleRows(), GPUMetrics: k.metrics,
		TopKernels: kernelRows(k.trace, k.kernels), APICalls: callRows(k.trace, k.window.spans), Copies: k.copyRows(),
		Ranges: rangeRows(k.trace, k.hostWindow(), k.gpu), Gaps: k.gapRows(),
	}
	if k.lag != nil {
		found.Straggler = &Straggler{Device: &k.gpu.ID, WaitPct: phrase.Round(k.lag.waitPct)}
	}
	for _, r := range k.all {
		found.count(r.gpu.Device)
		found.Devices = append(found.Devices, r.deviceRow())
		if k.request.Buckets > 0 {
			found.Strips = append(found.Strips, r.gpu.strip(k.window.spans, k.request.Buckets))
		}
	}
	found.Warnings, found.NextSteps = slices.Concat(k.trace.Warnings, doubts, k.warnings(found.GraphLaunchCount)), k.nextSteps(found.leads)
	found.page(k.request)
	return found
}

func (found *result) count(device *tracedata.Device) {
	for i := range device.Work {
		if w := &device.Work[i]; w.IsKernel() {
			found.KernelCount++
			found.kernelSumNS += float64(w.Length())
		} else if w.Kind == tracedata.Graph {
			found.GraphLaunchCount++
		}
	}
}

// withoutGPU is never host: a capture that lost its GPU events looks just like a program that has none.
func withoutGPU(trace *tracedata.Trace, request Request) *result {
	whole := spans{trace.Extent}
	found := &result{Analysis: Analysis{
		Class: analysis.Unknown, Confidence: analysis.Low, Format: trace.Format, Rank: trace.Rank, APICalls: callRows(trace, whole), Ranges: rangeRows(trace, whole, nil),
	}}
	submitted := 0
	eachCall(trace.Threads, whole, func(call *tracedata.Call, _ int64) {
		if call.Role.Submits() {
			submitted++
		}
	})
	for _, device := range trace.Devices {
		if request.Device == nil || *request.Device == device.ID {
			found.count(device)
		}
	}
	found.verdict = "unknown: the capture holds no GPU activity."
	reason := "No GPU activity was traced. Either the program did not use the GPU while the profiler ran, or GPU tracing was off or failed."
	if submitted > 0 {
		found.verdict += " It has " + phrase.Count(submitted, "call that submits", "calls that submit") + " GPU work, so it is incomplete."
		reason = "The host submitted work that the capture lacks. That does not make the program host-bound."
	}
	found.Summary = summaryStart + found.verdict
	found.evidence = []analysis.Evidence{phrase.Fact("kernels_traced", found.KernelCount, "kernel"), phrase.Fact("submitting_calls", submitted, "call")}
	found.Warnings = slices.Concat(trace.Warnings, []string{reason}, diagnostics(trace, true))
	found.NextSteps = []string{captureAdvice(trace)}
	found.page(request)
	return found
}
