package timeline

import (
	"fmt"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
)

// minExposedCommunicationPct is above the last bucket's all-reduce, which nothing can hide.
const minExposedCommunicationPct = 10

var exposedCommunication = rule{
	id: "exposed_communication", effort: analysis.HighEffort,
	expectedWhen: "Tensor parallelism, whose next layer needs the result; or a collective that is really a wait for a slower rank.",
	check:        checkCommunication,
}

func checkCommunication(k *inspection) *lead {
	exposedPct := k.pct(k.communication)
	if exposedPct < minExposedCommunicationPct {
		return nil
	}
	all := k.collectiveNS()
	return &lead{
		title: fmt.Sprintf("collectives take %s of the time with no other kernel running", phrase.Percent(exposedPct)),
		evidence: []analysis.Evidence{
			phrase.Fact("exposed_communication", exposedPct, "%"), phrase.Fact("hidden_behind_kernels", percent(all-k.communication, all), "%"), phrase.Fact("collectives", k.collectiveCount, "launch"),
		},
		action: "Rule out a straggler first, by comparing the ranks. Then overlap collectives with compute (DDP buckets, FSDP prefetch, async_op=True), " +
			"send less (bf16, gradient accumulation), and check the transport with NCCL_DEBUG=INFO.",
		confidence: analysis.Medium, gainPct: exposedPct, // one GPU's trace cannot part sending from waiting
	}
}
