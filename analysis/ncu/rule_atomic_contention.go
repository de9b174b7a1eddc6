package ncu

import (
	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/cuda/cubin"
	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/ncusource"
)

const (
	// busyAtomicUnitPct is where atomics start to queue in an L2 slice.
	busyAtomicUnitPct = 40
	// minAtomicSamplesPct of all samples, on the atomics and just after them, is a wait worth removing.
	minAtomicSamplesPct = 20
	// Without samples by address, atomics have to be minAtomicRequestsPct of the global requests, in a kernel
	// that spends minAtomicStallPct of its time waiting for memory while no unit is busy.
	minAtomicRequestsPct, minAtomicStallPct = 25, 50
	// atomicsRemoved is what a reduction within each warp leaves out.
	atomicsRemoved = 31.0 / 32
)

// atomicContention needs a sign that warps wait for atomics. Their count cannot tell: spread over many addresses, they are cheap.
var atomicContention = rule{
	id: "atomic_contention", effort: analysis.MediumEffort,
	expectedWhen: "Communication kernels, locks and work queues.",
	measured: func(k *inspection) bool {
		return k.globalAtomics().Known || k.number(ncudata.AtomicUnit).AtLeast(busyAtomicUnitPct) || (k.listing.HasCode && k.listing.Total.Samples >= minSamples)
	},
	check: checkAtomics,
}

func (k *inspection) globalAtomics() ncudata.Number {
	return k.number(ncudata.AtomicRequests).Plus(k.number(ncudata.ReductionRequests)).Or(k.executedOf("ATOM", "ATOMG", "RED", "REDG"))
}

func (k *inspection) atomics() ncudata.Number {
	return k.globalAtomics().Plus(k.number(ncudata.SharedAtomics).Or(k.executedOf("ATOMS")))
}

func checkAtomics(k *inspection) *lead {
	// An atomic that waits for a load before it shows long_scoreboard too, so for global ones only the queue and the exit count.
	inGlobal := k.waitsAt(cubin.GlobalAtomic, lgThrottle, drain, mioThrottle)
	inShared := k.waitsAt(cubin.SharedAtomic, mioThrottle, shortScoreboard)
	samples := ncudata.Number{Value: k.listing.Total.Samples, Known: k.listing.HasCode && k.listing.Total.Samples >= minSamples}
	globalPct := ncudata.Measured(k.listing.Sum(inGlobal)).PercentOf(samples)
	sharedPct := ncudata.Measured(k.listing.Sum(inShared)).PercentOf(samples)
	unitPct := k.number(ncudata.AtomicUnit)
	requests := k.globalAtomics()
	requestsPct := requests.PercentOf(requests.Plus(k.number(ncudata.LoadRequests)).Plus(k.number(ncudata.StoreRequests)))
	waitingPct := k.stalls.pct(memoryStalls...)

	found := &lead{
		confidence: analysis.High,
		action:     "Reduce within each warp (__shfl_down_sync) and then within the block, so that one thread of a block makes one atomic; or spread the updates over several copies and add those up afterwards.",
	}
	stalledPct := max(globalPct.Value, waitingPct.Value*requestsPct.Value/100)
	switch {
	case sharedPct.AtLeast(max(minAtomicSamplesPct, globalPct.Value)):
		found.title = "warps spend " + percent(sharedPct) + " of their time at atomics on shared memory"
		found.action = "Combine a warp's updates to one address before the atomic (__match_any_sync, __shfl_down_sync), or give each warp its own copy of the counters."
		found.location, _ = k.locate(inShared)
		found.evidence = evidence{}.add("samples_at_atomics_pct", sharedPct, "%").add("atomics", k.atomics(), "inst")
		found.gainPct = k.gain(relieving(sharedPct.Value/100, l1OrShared, shared), sharedPct.Value)
		return found
	case globalPct.AtLeast(minAtomicSamplesPct):
		found.title = "warps spend " + percent(globalPct) + " of their time queueing at global atomics"
	case unitPct.AtLeast(busyAtomicUnitPct):
		found.title, found.confidence = "atomics keep an atomic unit in L2 "+percent(unitPct)+" busy", phrase.HighIf(unitPct.AtLeast(wellUsedPct))
		stalledPct = max(stalledPct, unitPct.Value)
	case requestsPct.AtLeast(minAtomicRequestsPct) && waitingPct.AtLeast(minAtomicStallPct) && k.class == analysis.Latency:
		found.title = "atomics are " + percent(requestsPct) + " of the global requests, and warps mostly wait for memory"
		found.confidence = analysis.Low
	default:
		return nil
	}
	found.location, _ = k.locate(only(cubin.GlobalAtomic, func(i *ncusource.Instruction) float64 {
		return inGlobal(i) + i.Executed/max(k.listing.Total.Executed, 1) // the executions decide where there are no samples
	}))
	found.evidence = evidence{}.add("samples_at_atomics_pct", globalPct, "%").add("l2_atomic_unit_pct", unitPct, "%").
		add("atomic_share_of_requests_pct", requestsPct, "%").add("atomics", requests, "inst")
	found.gainPct = k.gain(anyOf(relieving(atomicsRemoved, l2Atomics), relieving(requestsPct.Value/100, l2, l1, l1OrShared)), stalledPct)
	return found
}
