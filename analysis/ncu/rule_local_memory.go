package ncu

import (
	"fmt"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/ncusource"
)

const (
	// minLocalPct of the global and local accesses leaves alone the arguments of a rare call, such as to printf.
	minLocalPct = 5
	// minLocalInstructionsPct of all instructions does the same in a kernel with hardly any other loads.
	minLocalInstructionsPct = 0.1
	// roomyRegisters is a count at which the compiler does not spill unless it was capped.
	roomyRegisters = 32
)

// localMemory counts the local loads and stores that ran.
// The register count cannot tell: kernels with over 200 often have none, and kernels with 80 spill.
var localMemory = rule{
	id: "local_memory", effort: analysis.MediumEffort,
	expectedWhen: "Large fused kernels that spill a little to keep their occupancy, and recursion or traversal stacks.",
	nvidia:       []string{"LocalMemoryUsage"},
	measured:     func(k *inspection) bool { return k.localAccesses().Known },
	check:        checkLocalMemory,
}

func (k *inspection) localAccesses() ncudata.Number {
	counted := k.number(ncudata.LocalLoads).Plus(k.number(ncudata.LocalStores))
	return counted.Or(k.executedOf("LDL", "STL")).Or(ifPositive(k.number(ncudata.Spills).Value)).Or(ifPositive(k.listing.Sum(localExecutions))).
		Or(ncudata.Number{Known: k.number(ncudata.LocalSectors).Below(1)})
}

func localExecutions(i *ncusource.Instruction) float64 {
	if !i.IsLocal() {
		return 0
	}
	return i.Executed
}

func checkLocalMemory(k *inspection) *lead {
	local := k.localAccesses()
	// Asynchronous copies and texture fetches are global accesses too, which their counter leaves out.
	others := ncudata.Measured(k.executedOf("LDGSTS", "UTMALDG", "UTMASTG", "UBLKCP", "TEX", "TLD", "TLD4", "SULD", "SUST").Value)
	sharePct := local.PercentOf(local.Plus(k.number(ncudata.GlobalLoads)).Plus(k.number(ncudata.GlobalStores)).Plus(others))
	if local.Below(1) || sharePct.Below(minLocalPct) || local.PercentOf(k.number(ncudata.Instructions)).Below(minLocalInstructionsPct) {
		return nil
	}
	location, _ := k.locate(localExecutions)
	found := &lead{
		title: fmt.Sprintf("the kernel makes %s loads and stores to local memory", phrase.Number(local.Value)), location: location, action: k.localAdvice(local),
		evidence: evidence{}.add("local_loads", k.number(ncudata.LocalLoads), "inst").add("local_stores", k.number(ncudata.LocalStores), "inst").
			add("spills", k.number(ncudata.Spills), "inst").add("registers_per_thread", k.number(ncudata.Registers), "register"),
		confidence: phrase.HighIf(sharePct.Known),
	}
	if !sharePct.Known {
		return found
	}
	found.title = percent(sharePct) + " of the loads and stores outside shared memory go to local memory"
	sectors := k.number(ncudata.LocalSectors)
	share := k.shareOfTraffic(sectors.Value)
	inCaches := k.fewerSectors(sectors.Value)
	if !sectors.Known {
		share = sharePct.Value / 100 * symptomShare
		inCaches = relieving(share, l1, l1OrShared, l2)
	}
	issued := min(local.Over(k.number(ncudata.Instructions)).Value, 1)
	fewer := anyOf(inCaches, relieving(issued, issue), relieving(share*(1-k.sharedShareOfL1()), lsu))
	found.gainPct = k.gain(fewer, k.stalls.pct(longScoreboard, lgThrottle).Value*share)
	return found
}

// localAdvice tells spills from arrays where the report can. Local memory holds both.
func (k *inspection) localAdvice(local ncudata.Number) string {
	const (
		forSpills = "allow more registers (a looser __launch_bounds__ or -maxrregcount, or a smaller block), keep fewer values live, or split the kernel"
		forArrays = "index per-thread arrays only by constants (unroll their loops), and do not pass the address of a local variable to a function that is not inlined"
	)
	spilled := k.number(ncudata.Spills).Over(local)
	switch {
	case spilled.AtLeast(0.5):
		return "These are register spills: " + forSpills + "."
	case spilled.Known, k.number(ncudata.Registers).Below(roomyRegisters):
		return "These are variables on the stack, not spills: " + forArrays + "."
	}
	return "Compile with -Xptxas -v. If it reports spills, " + forSpills + ". If only a stack frame, " + forArrays + "."
}
