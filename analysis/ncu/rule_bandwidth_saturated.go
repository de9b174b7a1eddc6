package ncu

import (
	"gpudiag/analysis"
	"gpudiag/analysis/internal/kernel/ncudata"
)

// saturatedRank puts the finding after any defect that can still win something, and before those that cannot.
const saturatedRank = 1

// bandwidthSaturated is no defect. It is reported so that nobody tunes instructions in a kernel that waits for DRAM.
var bandwidthSaturated = rule{
	id: "bandwidth_saturated", effort: analysis.HighEffort,
	expectedWhen: "Copies, element-wise kernels, reductions and matrix-vector products: this is their best case.",
	measured:     func(k *inspection) bool { return k.dram.Known || k.memory.Known },
	check:        checkBandwidth,
}

func checkBandwidth(k *inspection) *lead {
	found := &lead{
		title: "DRAM runs at " + percent(k.dram) + " of its peak bandwidth", confidence: analysis.High, rank: ncudata.Measured(saturatedRank),
		evidence: evidence{}.add("dram_pct", k.dram, "%").add("dram_gb_per_s", k.number(ncudata.DRAMBytesPerSecond).Scaled(1e-9), "GB/s").add("dram_bytes", k.dramBytes(), "byte"),
		action:   "Only moving fewer bytes helps: use narrower types, fuse with the kernel before or after so that data makes one trip, or tile so that reused data stays in cache.",
	}
	switch {
	case k.dram.AtLeast(saturatedPct):
		return found
	case !k.dram.Known && k.limit.unit == l2FromSystem && k.limit.pct >= saturatedPct:
		// Jetson has no DRAM figure; its DRAM is the system's memory.
		found.title = "L2's path to system memory, which is the DRAM on Jetson, runs at " + percent(k.memory) + " of its peak"
		found.confidence = analysis.Medium
		found.evidence = evidence{}.add("system_memory_pct", k.memory, "%")
		return found
	}
	return nil
}
