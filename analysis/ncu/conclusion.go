package ncu

import (
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis"
)

// healthyPct is within a third of the most that a unit gives.
const healthyPct = 70

// conclusion is the summary's sentence on what to do, and whether the launch is healthy, if that can be said.
func (k *inspection) conclusion(r review) (sentence string, healthy *bool) {
	if best := r.best(); best != nil {
		return k.firstFix(r, best)
	}
	minor := ""
	if i := slices.IndexFunc(r.leads, func(l *lead) bool { return l.gainPct.Known }); i >= 0 {
		minor = "; " + r.leads[i].title + atPlace(r.leads[i]) + ", but that costs little here"
	}
	worst, hasStalls := worstStall(k.stalls.shares)
	switch {
	case k.class == analysis.Unknown:
		return "", nil
	case k.mayHideWaste(r):
		return "The file lacks the counters that would show why" + minor + ".", nil
	case k.class == analysis.Latency && hasStalls:
		return fmt.Sprintf("No known defect explains that: for %.0f%% of their time warps %s%s.", worst.pct, meaningOf(worst.reason), minor), nil
	case k.busiestPct().Below(healthyPct):
		return "No defect worth fixing was found" + minor + ".", nil
	case k.isLimitedOnChip():
		return "No access is wasteful enough to matter, so only more reuse in registers or shared memory can help" + minor + ".", nil
	case !k.limitIsTheWork():
		return "No defect was found, but a kernel is rarely meant to be limited by that; see next_steps" + minor + ".", nil
	}
	return "It is healthy, and only less work can make it much faster" + minor + ".", new(true)
}

func (k *inspection) firstFix(r review, best *lead) (sentence string, healthy *bool) {
	if !best.gainPct.Or(best.rank).Known {
		return "The file cannot tell what it costs, but " + best.title + atPlace(best) + ".", nil
	}
	sentence = "Fix first: "
	healthy = new(false)
	if best.confidence == analysis.Low {
		sentence = "The best lead is uncertain: "
		healthy = nil
	}
	sentence += best.title + atPlace(best)
	if impact := k.impactPct(best); impact.AtLeast(1) {
		sentence += fmt.Sprintf("; that could save about %.0f%% of its time", impact.Value)
	}
	if others := r.worthwhile()[1:]; len(others) > 0 {
		sentence += "; then " + strings.Join(others[:min(len(others), 2)], " and ")
	}
	return sentence + ".", healthy
}

func atPlace(l *lead) string {
	if l.location == nil {
		return ""
	}
	return " (" + placeName(*l.location) + ")"
}

// worthwhile lists the ids of the leads worth the work.
func (r review) worthwhile() (ids []string) {
	for _, l := range r.leads {
		if l.worth() >= worthwhilePct {
			ids = append(ids, l.id)
		}
	}
	return ids
}

// mayHideWaste reports whether an unchecked rule could be what keeps the limiter busy.
func (k *inspection) mayHideWaste(r review) bool {
	suspects := []*rule{&uncoalescedAccess, &localMemory}
	switch {
	case k.limit.unit == tensor:
		return false
	case k.class == analysis.Compute:
		suspects = []*rule{&branchDivergence, &fp64Arithmetic}
	case k.class == analysis.Latency:
		suspects = append(suspects, &memoryLatency, &barrierStalls)
	}
	return slices.ContainsFunc(suspects, func(suspect *rule) bool { return slices.Contains(r.unchecked, suspect.id) })
}

// isLimitedOnChip reports whether the limit is in moving data between the caches and the SM, which is never the work itself.
func (k *inspection) isLimitedOnChip() bool {
	u := k.limit.unit
	if u == nil {
		return k.class == analysis.Memory
	}
	return u.inL1() || u.movesData() || u == l2
}

// limitIsTheWork reports whether the limiter does what the kernel is there for: it moves the data once, or computes.
func (k *inspection) limitIsTheWork() bool {
	isJetsonsDRAM := k.limit.unit == l2FromSystem && !k.dram.Known
	return isJetsonsDRAM || slices.Contains([]*unit{dram, tensor, fp64, fp32, fp16, alu, xu, issue}, k.limit.unit)
}
