package ncu

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/answer/rules"
	"gpudiag/analysis/internal/kernel/ncudata"
)

// A comparison is two launches that stand for one kernel.
type comparison struct {
	before checkedLaunch
	after  checkedLaunch
}

func (c comparison) speedup() ncudata.Number {
	return ifPositive(c.before.launch.DurationNS.Over(c.after.launch.DurationNS).Value)
}

// answer is the part of the answer that is about the two launches.
func (c comparison) answer() Comparison {
	findings := rules.Diff(c.before.outcome, c.after.outcome)
	noiseWarning := c.noiseWarning()
	isNoise := noiseWarning != ""
	answer := Comparison{
		Summary:    c.summary(findings, isNoise),
		Speedup:    roundedRatio(c.speedup()),
		Baseline:   c.before.version(),
		Candidate:  c.after.version(),
		Changes:    c.metricChanges(),
		Resolved:   findings.Resolved,
		Introduced: findings.Introduced,
		Remaining:  findings.Remaining,
		Opcodes:    c.opcodeChanges(),
		Lines:      c.lineChanges(),
		Notes:      analysis.Notes{Warnings: c.conditionWarnings(), NextSteps: c.nextSteps(isNoise)},
	}
	if c.speedup().Known {
		answer.WithinNoise = &isNoise
	}
	if isNoise {
		answer.Warnings = append(answer.Warnings, noiseWarning)
	}
	answer.Warnings = append(answer.Warnings, findings.Warnings()...)
	return answer
}

// roundedRatio keeps a digit more than other figures, since a ratio near 1 differs only in its last ones.
func roundedRatio(ratio ncudata.Number) *float64 {
	if !ratio.AtLeast(1) {
		return rounded(ratio)
	}
	return new(math.Round(ratio.Value*1e4) / 1e4)
}

func (l checkedLaunch) version() Version {
	version := Version{
		ID:                 l.launch.ID,
		Name:               l.launch.ShownName(),
		DurationUS:         microseconds(l.launch.DurationNS),
		Class:              l.class,
		Limiter:            l.limiter(),
		SMPct:              rounded(l.sm),
		MemoryPct:          rounded(l.memory),
		DRAMPct:            rounded(l.dram),
		TensorPct:          rounded(l.number(ncudata.TensorPipe)),
		OccupancyPct:       rounded(l.number(ncudata.AchievedOccupancy)),
		RegistersPerThread: rounded(l.number(ncudata.Registers)),
		L2HitPct:           rounded(l.number(ncudata.L2HitRate)),
	}
	if stall, found := topStall(l.stalls.shares); found {
		version.TopStall = phrase.Shorten(stall.reason, maxShortText)
	}
	if top := l.topResult(); top != nil {
		version.TopFinding = top.ID
	}
	return version
}

func (c comparison) summary(findings rules.Changes, isNoise bool) string {
	summary := c.speedupClause(isNoise)
	for _, d := range c.differences() {
		if d.what == differentGPU || d.what == differentShape {
			summary += ", with another " + d.what
		}
	}
	summary += c.medianClause() + "."

	var clauses []string
	if resolved := defectsAmong(findings.Resolved); len(resolved) > 0 {
		clauses = append(clauses, "resolved: "+strings.Join(resolved, ", "))
	}
	if introduced := defectsAmong(findings.Introduced); len(introduced) > 0 {
		clauses = append(clauses, "introduced: "+strings.Join(introduced, ", "))
	}
	if clause := c.bottleneckClause(); clause != "" {
		clauses = append(clauses, clause)
	}
	if len(clauses) > 0 {
		summary += " " + phrase.Capitalize(strings.Join(clauses, "; ")) + "."
	}
	return summary
}

func (c comparison) speedupClause(isNoise bool) string {
	name := c.after.shortName()
	if before := c.before.shortName(); before != name {
		name += ", against " + before + ","
	}
	times := fmt.Sprintf("(%s to %s)",
		phrase.Duration(c.before.launch.DurationNS.Value), phrase.Duration(c.after.launch.DurationNS.Value))
	speedup := c.speedup()
	switch {
	case !speedup.Known:
		return name + " has no speed-up, because a duration is missing"
	case isNoise:
		return name + " is no faster or slower than the noise allows " + times
	case speedup.Value >= 1:
		return fmt.Sprintf("%s is %.2f times as fast %s", name, speedup.Value, times)
	}
	return fmt.Sprintf("%s is slower, and takes %.2f times as long %s", name, 1/speedup.Value, times)
}

// defectsAmong leaves out bandwidth_saturated.
// Reaching the roof is no defect, and the clause on the bottleneck says it.
func defectsAmong(ids []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return id == bandwidthSaturated.ID })
}

func (c comparison) bottleneckClause() string {
	before := c.before.bottleneckName()
	after := c.after.bottleneckName()
	switch {
	case before == "" || after == "":
		return ""
	case before == after:
		return "the limit is still " + after
	}
	return fmt.Sprintf("the limit moved from %s to %s", before, after)
}

func (c comparison) nextSteps(isNoise bool) (steps []string) {
	switch {
	case isNoise:
		steps = append(steps, "To resolve so small a change, capture several launches on each side (launch_count), "+
			"or time both without ncu.")
	case c.speedup().Known:
		steps = append(steps, "Confirm it without ncu, which fixes the clocks and empties the caches, "+
			"and check that the results are still right.")
	}
	if top := c.after.topResult(); top != nil {
		steps = append(steps, fmt.Sprintf("Next for the candidate is %s: %s. analyze_ncu with id %d has the action.",
			top.ID, top.Title, c.after.launch.ID))
	}
	return steps
}
