package ncu

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
)

// A comparison is two launches that stand for one kernel.
type comparison struct{ before, after side }

func (c comparison) speedup() ncudata.Number {
	return ifPositive(c.before.launch.DurationNS.Over(c.after.launch.DurationNS).Value)
}

func (c comparison) answer(pattern *regexp.Regexp) Comparison {
	answer := Comparison{
		Speedup: preciseRatio(c.speedup()), Baseline: c.before.version(), Candidate: c.after.version(),
		Changes: c.changes(), Opcodes: c.opcodeChanges(), Lines: c.lineChanges(),
	}
	var unknown []string
	for _, rule := range playbook {
		switch was, is := c.before.has(rule.id), c.after.has(rule.id); {
		case was && is:
			answer.Remaining = append(answer.Remaining, rule.id)
		case (was || is) && (!c.before.judged(rule.id) || !c.after.judged(rule.id)):
			unknown = append(unknown, rule.id)
		case was:
			answer.Resolved = append(answer.Resolved, rule.id)
		case is:
			answer.Introduced = append(answer.Introduced, rule.id)
		}
	}
	answer.Warnings = slices.Concat(prefixed("Baseline: ", c.before.choice.warnings), prefixed("Candidate: ", c.after.choice.warnings))
	for _, d := range c.differences() {
		answer.Warnings = append(answer.Warnings, d.warning)
	}
	if c.sameCode() {
		answer.Warnings = append(answer.Warnings, "The kernel's machine code is the same in both. If you changed it, the change was not built or made no difference to the compiler.")
	}
	noise := c.noise()
	isNoise := noise != ""
	if c.speedup().Known {
		answer.WithinNoise = &isNoise
	}
	if isNoise {
		answer.Warnings = append(answer.Warnings, noise)
	}
	if len(unknown) > 0 {
		answer.Warnings = append(answer.Warnings, "Only one of the launches can be checked for "+phrase.List(unknown, len(unknown))+", so that is neither resolved nor introduced.")
	}
	if pattern != nil {
		asked, warnings := c.askedChanges(pattern)
		answer.Changes = append(answer.Changes, asked...)
		answer.Warnings = append(answer.Warnings, warnings...)
	}
	answer.Summary, answer.NextSteps = c.summary(answer, isNoise), c.nextSteps(isNoise)
	return answer
}

// preciseRatio keeps a digit more than other figures, since a ratio near 1 has its news in the last ones.
func preciseRatio(ratio ncudata.Number) *float64 {
	if !ratio.Known || ratio.Value < 1 {
		return rounded(ratio)
	}
	return new(math.Round(ratio.Value*1e4) / 1e4)
}

func prefixed(prefix string, texts []string) (all []string) {
	for _, text := range texts {
		all = append(all, prefix+text)
	}
	return all
}

func (s side) version() Version {
	version := Version{
		ID: s.launch.ID, Name: s.launch.ShownName(), DurationUS: microseconds(s.launch.DurationNS), Class: s.class, Limiter: s.limiter(),
		SMPct: rounded(s.sm), MemoryPct: rounded(s.memory), DRAMPct: rounded(s.dram), TensorPct: rounded(s.number(ncudata.TensorPipe)),
		OccupancyPct: rounded(s.number(ncudata.AchievedOccupancy)), RegistersPerThread: rounded(s.number(ncudata.Registers)), L2HitPct: rounded(s.number(ncudata.L2HitRate)),
	}
	if worst, found := worstStall(s.stalls.shares); found {
		version.TopStall = phrase.Shorten(worst.reason, maxShortText)
	}
	if best := s.best(); best != nil {
		version.TopFinding = best.id
	}
	return version
}

func (c comparison) summary(answer Comparison, isNoise bool) string {
	name := phrase.Shorten(c.after.launch.PlainName(), maxSubjectName)
	if before := phrase.Shorten(c.before.launch.PlainName(), maxSubjectName); before != name {
		name += ", against " + before + ","
	}
	times := " (" + phrase.Duration(c.before.launch.DurationNS.Value) + " to " + phrase.Duration(c.after.launch.DurationNS.Value) + ")"
	var summary string
	switch speedup := c.speedup(); {
	case !speedup.Known:
		summary = name + " has no speed-up, because a duration is missing"
	case isNoise:
		summary = name + " is no faster or slower than the noise allows" + times
	case speedup.Value >= 1:
		summary = fmt.Sprintf("%s is %.2f times as fast%s", name, speedup.Value, times)
	default:
		summary = fmt.Sprintf("%s is slower, and takes %.2f times as long%s", name, 1/speedup.Value, times)
	}
	for _, d := range c.differences() {
		if d.what == otherGPU || d.what == otherShape {
			summary += ", with another " + d.what
		}
	}
	summary += c.medianClause() + "."
	var clauses []string
	for i, ids := range [][]string{answer.Resolved, answer.Introduced} {
		// Reaching the roof is no defect, and the clause on the limit says it.
		if defects := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return id == bandwidthSaturated.id }); len(defects) > 0 {
			clauses = append(clauses, []string{"resolved: ", "introduced: "}[i]+strings.Join(defects, ", "))
		}
	}
	if was, is := c.before.limitName(), c.after.limitName(); was != is && was != "" && is != "" {
		clauses = append(clauses, "the limit moved from "+was+" to "+is)
	} else if is != "" && was == is {
		clauses = append(clauses, "the limit is still "+is)
	}
	if len(clauses) > 0 {
		summary += " " + phrase.Capitalize(strings.Join(clauses, "; ")) + "."
	}
	return summary
}

func (c comparison) nextSteps(isNoise bool) (steps []string) {
	if isNoise {
		steps = append(steps, "To resolve so small a change, capture several launches on each side (launch_count), or time both without ncu.")
	} else if c.speedup().Known {
		steps = append(steps, "Confirm it without ncu, which fixes the clocks and empties the caches, and check that the results are still right.")
	}
	if best := c.after.best(); best != nil {
		steps = append(steps, fmt.Sprintf("Next for the candidate is %s: %s. analyze_ncu with id %d has the action.", best.id, best.title, c.after.launch.ID))
	}
	return steps
}
