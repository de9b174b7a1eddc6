package ncu

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"gpudiag/analysis/internal/ncudata"
	"gpudiag/analysis/internal/phrase"
)

const (
	// usualNoiseShare and usualNoiseNS are what two captures of unchanged code differ by, whichever is more.
	usualNoiseShare, usualNoiseNS = 0.02, 1500
	// sameClockShare allows for the clock's being worked out from one pass's cycles and another's time.
	sameClockShare = 0.03
	// steadyClockNS is the launch length from which that figure can be trusted to within sameClockShare.
	steadyClockNS = 100_000
	// boostVersion is the ncu from which clocks are locked to boost, and not to base, by default.
	boostVersion = "2026.1"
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
		case (was || is) && slices.Contains(slices.Concat(c.before.unchecked, c.after.unchecked), rule.id):
			unknown = append(unknown, rule.id)
		case was:
			answer.Resolved = append(answer.Resolved, rule.id)
		case is:
			answer.Introduced = append(answer.Introduced, rule.id)
		}
	}
	answer.Warnings = slices.Concat(prefixed("Baseline: ", c.before.choice.warnings), prefixed("Candidate: ", c.after.choice.warnings), c.conditionWarnings())
	noise, isNoise := c.noise()
	if c.speedup().Known {
		answer.WithinNoise = &isNoise
	}
	if isNoise {
		answer.Warnings = append(answer.Warnings, noise)
	}
	if len(unknown) > 0 {
		answer.Warnings = append(answer.Warnings, "Only one file has the numbers for "+phrase.List(unknown, len(unknown))+", so that is neither resolved nor introduced.")
	}
	if pattern != nil {
		asked, warnings := c.askedChanges(pattern)
		answer.Changes, answer.Warnings = append(answer.Changes, asked...), append(answer.Warnings, warnings...)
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
	if c.differentGPUs() {
		summary += ", on another GPU"
	}
	summary += "."
	var clauses []string
	if len(answer.Resolved) > 0 {
		clauses = append(clauses, "resolved: "+strings.Join(answer.Resolved, ", "))
	}
	if len(answer.Introduced) > 0 {
		clauses = append(clauses, "introduced: "+strings.Join(answer.Introduced, ", "))
	}
	if was, is := c.before.limitName(), c.after.limitName(); was != is && was != "" && is != "" {
		clauses = append(clauses, "the limit moved from "+was+" to "+is)
	} else if is != "" && was == is {
		clauses = append(clauses, "the limit is still "+is)
	}
	if len(clauses) > 0 {
		summary += " " + capitalized(strings.Join(clauses, "; ")) + "."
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

// noise says why the difference in time cannot be trusted, if it cannot.
func (c comparison) noise() (warning string, isNoise bool) {
	if !c.speedup().Known {
		return "", false
	}
	before, after := c.before.repeats(), c.after.repeats()
	was, is := c.before.launch.DurationNS.Value, c.after.launch.DurationNS.Value
	spread := max(before[len(before)-1]-before[0], after[len(after)-1]-after[0])
	overlap := before[0] <= after[len(after)-1] && after[0] <= before[len(before)-1]
	switch {
	case len(before)+len(after) > 2 && (overlap || math.Abs(was-is) <= spread && !disjointWithRepeats(before, after)):
		return fmt.Sprintf("The change is within the spread of repeated launches: the baseline has %s, and the candidate %s.", describeRepeats(before), describeRepeats(after)), true
	case math.Abs(was-is) <= max(was*usualNoiseShare, usualNoiseNS) && !disjointWithRepeats(before, after):
		return "The change is no more than two captures of the same code usually differ by (2%, or 1.5 us).", true
	}
	return "", false
}

// disjointWithRepeats reports whether every one of several launches on one side beats every one on the other.
func disjointWithRepeats(a, b []float64) bool {
	const enough = 3
	return min(len(a), len(b)) >= enough && (a[len(a)-1] < b[0] || b[len(b)-1] < a[0])
}

// repeats lists the durations of the kernel's launches with this one's shape, in ascending order. It needs this one to be timed.
func (s side) repeats() (durations []float64) {
	for i := range s.report.Launches {
		if other := &s.report.Launches[i]; other.Name == s.launch.Name && sameShape(other, s.launch) && other.DurationNS.Known {
			durations = append(durations, other.DurationNS.Value)
		}
	}
	slices.Sort(durations)
	return durations
}

func describeRepeats(durations []float64) string {
	if len(durations) == 1 {
		return "1 of " + phrase.Duration(durations[0])
	}
	return fmt.Sprintf("%d from %s to %s", len(durations), phrase.Duration(durations[0]), phrase.Duration(durations[len(durations)-1]))
}

func (c comparison) differentGPUs() bool {
	a, b := c.before.gpu, c.after.gpu
	return (a.name != "" && b.name != "" && a.name != b.name) || (a.capability > 0 && b.capability > 0 && a.capability != b.capability) ||
		(c.before.sms.Known && c.after.sms.Known && c.before.sms != c.after.sms)
}

// conditionWarnings name what differs besides the code, and so could explain the result.
func (c comparison) conditionWarnings() (warnings []string) {
	warn := func(holds bool, format string, before, after string) {
		if holds {
			warnings = append(warnings, fmt.Sprintf(format, before, after))
		}
	}
	a, b := c.before, c.after
	otherGPU := c.differentGPUs()
	warn(otherGPU, "The GPUs differ (%s against %s), so the speed-up is not the code's alone, and percentages are of different peaks.", a.describeGPU(), b.describeGPU())
	// A short launch's clock figure is off by the fixed cost's share of it.
	tolerance := sameClockShare * max(1, steadyClockNS/max(min(a.launch.DurationNS.Value, b.launch.DurationNS.Value), 1)/2)
	for _, clock := range []struct {
		name     string
		quantity ncudata.Quantity
	}{{"SM", ncudata.SMClock}, {"DRAM", ncudata.DRAMClock}} {
		was, is := a.number(clock.quantity), b.number(clock.quantity)
		ratio := is.Over(was)
		warn(!otherGPU && ratio.Known && math.Abs(ratio.Value-1) > min(tolerance, 0.25),
			"The "+clock.name+" clocks differ (%s MHz against %s), which alone changes the time. Capture both with the same --clock-control.", phrase.Number(was.Value/1e6), phrase.Number(is.Value/1e6))
	}
	was, is := a.report.ToolVersion, b.report.ToolVersion
	warn(was != "" && is != "" && (was < boostVersion) != (is < boostVersion),
		"ncu %s and %s lock the clocks differently by default: base before 2026.1, and boost since.", firstWord(was), firstWord(is))
	if a.results.ClockLockFailed || b.results.ClockLockFailed {
		warnings = append(warnings, "ncu could not lock the clocks in one of the captures, so its time may vary from run to run.")
	}
	warn(a.launch.Grid[0] > 0 && b.launch.Grid[0] > 0 && !sameShape(a.launch, b.launch),
		"The launch shapes differ (%s against %s). Check that both process the same input.", describeShapeOf(a.launch), describeShapeOf(b.launch))
	warn(a.launch.Kind != b.launch.Kind, "One result is a %s and the other a %s.", string(a.launch.Kind), string(b.launch.Kind))
	if a.listing.HasCode && b.listing.HasCode {
		warn(a.listing.Debug != b.listing.Debug, "The builds differ (%s against %s), which outweighs any change in the source.", a.describeBuild(), b.describeBuild())
		warn(!otherGPU && a.listing.Architecture != b.listing.Architecture, "The builds are for different architectures (%s against %s).",
			fmt.Sprint("sm_", a.listing.Architecture), fmt.Sprint("sm_", b.listing.Architecture))
		if a.listing.Digest == b.listing.Digest {
			warnings = append(warnings, "The kernel's machine code is the same in both. If you changed it, the change was not built or made no difference to the compiler.")
		}
	}
	return warnings
}

func (s side) describeGPU() string {
	described := phrase.Shorten(s.gpu.name, maxShortText)
	if described == "" {
		described = "compute capability " + s.gpu.capabilityText()
	}
	if s.sms.Known {
		described += " with " + phrase.Number(s.sms.Value) + " SMs"
	}
	return described
}

func (s side) describeBuild() string {
	if s.listing.Debug {
		return "-G"
	}
	return "optimised"
}

func describeShapeOf(launch *ncudata.Launch) string {
	grid, block := launch.Grid, launch.Block
	return fmt.Sprintf("%dx%dx%d blocks of %dx%dx%d", grid[0], grid[1], grid[2], block[0], block[1], block[2])
}

func firstWord(text string) string {
	word, _, _ := strings.Cut(phrase.Shorten(text, maxShortText), " ")
	return word
}
