package trt

import (
	"fmt"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
)

// transferBound draws trtexec's own line: copies overlap with compute, so the slowest of the three sets the throughput.
var transferBound = rule{
	id: "transfer_bound", effort: analysis.MediumEffort, check: checkTransfers,
	measured:     func(b *build) bool { return b.measuredCopies() && !b.streamsCouldHide(1, b.timing.H2D, b.timing.D2H) },
	expectedWhen: "The application keeps its inputs and outputs on the GPU, so that only trtexec copies them.",
}

func checkTransfers(b *build) *lead {
	compute := b.timing.Compute.Median
	found := &lead{evidence: []analysis.Evidence{phrase.Fact("gpu_compute_median", compute, "ms")}, confidence: analysis.High}
	var slowest float64
	var what, remedy string
	if h2d := b.timing.H2D; h2d != nil {
		found.evidence = append(found.evidence, phrase.Fact("h2d_median", h2d.Median, "ms"))
		slowest = h2d.Median
		what = "inputs to the GPU"
		remedy = "Send fewer bytes: 8- or 16-bit inputs, with the pre-processing on the GPU."
	}
	if d2h := b.timing.D2H; d2h != nil {
		found.evidence = append(found.evidence, phrase.Fact("d2h_median", d2h.Median, "ms"))
		if d2h.Median > slowest {
			slowest = d2h.Median
			what = "outputs to the host"
			remedy = "Fetch fewer bytes: 16-bit outputs, with the post-processing (argmax, NMS) in the engine."
		}
	}
	if slowest < compute || slowest == 0 {
		return nil
	}
	found.title = fmt.Sprintf("copying the %s takes %s, against %s of GPU compute", what, ms(slowest), ms(compute))
	found.hypothesis = "The tensors are large for the work done on them, or the PCIe link is narrow."
	found.worthPct = boundWorthPct + slowest/(slowest+compute)
	found.action = remedy + " To see the engine without copies: " + b.measure(way{cudaGraph: b.usedCUDAGraph()})
	return found
}
