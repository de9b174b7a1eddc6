package timeline

import (
	"fmt"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/trace/tracedata"
)

// minChurn is needed of allocations and of frees alike. A pool that is still growing only allocates, and will stop.
const minChurn = 5

var allocationChurn = rule{
	id: "allocation_churn", effort: analysis.LowEffort,
	expectedWhen: "The first iterations, while sizes still change.",
	check:        checkAllocations,
}

func checkAllocations(k *inspection) *lead {
	idlePct := k.idlePct(allocating)
	if idlePct < worthwhilePct {
		return nil
	}
	allocations := 0
	frees := 0
	rounds := 0
	last := -1
	eachCall(k.feeders(), k.window.spans, func(call *tracedata.Call, _ int64) {
		if call.Role == tracedata.Allocate {
			allocations++
		}
		if call.Role == tracedata.Free {
			// Buffers that are all freed together, at the end, are no churn.
			frees++
			if k.gpu.startedBefore(call.Start) != last {
				rounds, last = rounds+1, k.gpu.startedBefore(call.Start)
			}
		}
	})
	if allocations < minChurn || frees < minChurn || rounds < minRecurrences {
		return nil
	}
	return &lead{
		title:      fmt.Sprintf("%d allocations and %d frees keep the GPU idle %s of the time%s", allocations, frees, phrase.Percent(idlePct), k.place(allocating)),
		evidence:   []analysis.Evidence{phrase.Fact("idle_for_allocation", idlePct, "%"), phrase.Fact("allocations", allocations, "call"), phrase.Fact("frees", frees, "call")},
		action:     "Allocate once and reuse the buffers, or take them from a pool (cudaMallocAsync). In PyTorch, remove empty_cache() and try PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
		confidence: phrase.HighIf(idlePct >= 2*worthwhilePct), gainPct: idlePct,
	}
}
