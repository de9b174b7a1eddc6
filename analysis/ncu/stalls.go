package ncu

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
)

// The stall reasons that the code asks about.
const (
	longScoreboard  = "long_scoreboard"
	shortScoreboard = "short_scoreboard"
	barrier         = "barrier"
	membar          = "membar"
	sleeping        = "sleeping"
	drain           = "drain"
	lgThrottle      = "lg_throttle"
	mioThrottle     = "mio_throttle"
	texThrottle     = "tex_throttle"
	mathThrottle    = "math_pipe_throttle"
	branchResolving = "branch_resolving"
	notSelected     = "not_selected"
	selected        = "selected"
)

// minSamples keeps the error of a sampled share within about five points.
const minSamples = 100

// memoryStalls are the waits that fewer sectors shorten.
var memoryStalls = []string{longScoreboard, lgThrottle, drain}

// commonReasons are those that every GPU has. Shares of a list that lacks one would come out too large.
var commonReasons = []string{
	longScoreboard, shortScoreboard, barrier, membar, sleeping, drain, lgThrottle, mioThrottle, texThrottle,
	mathThrottle, branchResolving, notSelected, selected, "wait", "dispatch_stall", "no_instruction",
}

// stallMeanings finish the sentence "Warps ...".
var stallMeanings = map[string]string{
	longScoreboard:     "wait for global or local memory",
	shortScoreboard:    "wait for shared memory or a special-function result",
	barrier:            "wait at a barrier for the rest of their block",
	membar:             "wait for a memory fence",
	sleeping:           "sleep, as in a polling loop",
	drain:              "wait at exit for stores to finish",
	lgThrottle:         "queue to issue global or local accesses",
	mioThrottle:        "queue to issue shared-memory or special instructions",
	texThrottle:        "queue for the texture path, which also carries FP64 on GPUs with few FP64 units",
	mathThrottle:       "queue for a busy arithmetic pipe",
	branchResolving:    "wait for a branch target",
	notSelected:        "are ready while another warp issues, so there are enough of them",
	selected:           "issue an instruction",
	"wait":             "wait on a fixed-latency dependency",
	"dispatch_stall":   "are held back by the dispatcher",
	"no_instruction":   "wait for instruction fetch, as in a very short launch or very long code",
	"imc_miss":         "wait on constant-cache misses, mostly for kernel arguments at startup",
	"gmma":             "wait for a warpgroup matrix instruction",
	"warpgroup_arrive": "wait for a warpgroup matrix instruction",
}

func meaningOf(reason string) string {
	return cmp.Or(stallMeanings[reason], "stall for an undocumented reason")
}

// A stallShare is one reason's share of the warps' time.
type stallShare struct {
	reason string
	pct    float64
}

func (s stallShare) row() Stall {
	return Stall{Reason: phrase.Shorten(s.reason, maxShortText), SharePct: phrase.Round(s.pct)}
}

// describe is the stall in a sentence. whole names what it is a share of.
func (s stallShare) describe(whole string) string {
	reason := phrase.Shorten(s.reason, maxShortText)
	return fmt.Sprintf("%s, %s of %s (warps %s)", reason, phrase.Percent(s.pct), whole, meaningOf(s.reason))
}

func sortLargestFirst(shares []stallShare) {
	slices.SortStableFunc(shares, func(a, b stallShare) int { return cmp.Compare(b.pct, a.pct) })
}

// topStall is the largest of the sorted shares that is a real wait.
func topStall(shares []stallShare) (stallShare, bool) {
	for _, share := range shares {
		if share.reason != selected && share.reason != notSelected && share.pct > 0 {
			return share, true
		}
	}
	return stallShare{}, false
}

// A stallBreakdown is how the warps spent their time, largest share first.
type stallBreakdown struct {
	shares []stallShare
	// complete is set when a reason that is not listed did not occur.
	complete bool
	// cycles is a warp's time for each instruction.
	cycles ncudata.Number
}

// stallsOf prefers the counters, which are exact, to samples, and those to what an export's messages quote.
func stallsOf(results *ncudata.Results) stallBreakdown {
	metrics := results.Metrics
	counted := readStallMetrics(metrics, ncudata.StallCyclesPrefix, ncudata.StallCyclesSuffix)
	sampled := readStallMetrics(metrics, ncudata.StallSamplesPrefix, "")
	percentages := readStallMetrics(metrics, ncudata.StallSharePrefix, ncudata.StallShareSuffix)

	stalls := stallBreakdown{cycles: metrics.Number(ncudata.CyclesPerInstruction)}
	switch {
	case counted.hasAllReasons() && counted.sum > 0:
		stalls.shares = counted.sharesOf(counted.sum)
		stalls.complete = true
		stalls.cycles = stalls.cycles.Or(ncudata.Measured(counted.sum))
	case sampled.hasAllReasons() && sampled.sum >= minSamples:
		stalls.shares = sampled.sharesOf(sampled.sum)
		stalls.complete = true
	case len(percentages.reasons) > 0:
		stalls.shares = percentages.sharesOf(100)
		stalls.complete = percentages.hasAllReasons()
	case len(counted.reasons) > 0 && stalls.cycles.Value > 0:
		stalls.shares = counted.sharesOf(max(stalls.cycles.Value, counted.sum))
	default:
		stalls.shares = stallsInMessages(results.Rules)
	}
	sortLargestFirst(stalls.shares)
	return stalls
}

// pct adds up the reasons' shares. It is missing if none of them was measured.
func (b stallBreakdown) pct(reasons ...string) ncudata.Number {
	sum := ncudata.Number{Known: b.complete}
	for _, share := range b.shares {
		if slices.Contains(reasons, share.reason) {
			sum = ncudata.Measured(sum.Value + share.pct)
		}
	}
	return sum
}

// cyclesOf is a warp's time in that stall, for each instruction.
func (b stallBreakdown) cyclesOf(reason string) ncudata.Number {
	return fraction(b.cycles.Times(b.pct(reason)))
}

// unlistedPct is the most that a reason which was not measured can have.
func (b stallBreakdown) unlistedPct() float64 {
	rest := 100.0
	for _, share := range b.shares {
		rest -= share.pct
	}
	return max(rest, 0)
}

// pctAtMost is the reasons' share, or its upper bound if none of them was measured.
func (b stallBreakdown) pctAtMost(reasons ...string) ncudata.Number {
	return b.pct(reasons...).Or(ncudata.Measured(b.unlistedPct()))
}

// canCompare reports whether the reason was measured, or the others leave it less than the limit.
func (b stallBreakdown) canCompare(reason string, limitPct float64) bool {
	return b.pct(reason).Known || b.unlistedPct() < limitPct
}

// stallMetrics are one family of stall metrics as stored: cycles, samples or percentages. values parallels reasons.
type stallMetrics struct {
	reasons []string
	values  []float64
	sum     float64
}

func readStallMetrics(metrics ncudata.Metrics, prefix, suffix string) (family stallMetrics) {
	for _, metric := range metrics.WithPrefix(prefix) {
		name, hasSuffix := strings.CutSuffix(metric.Name[len(prefix):], suffix)
		reason := ncudata.SampledStallReason(name)
		if hasSuffix && reason != "" && metric.Number.AtLeast(0) {
			family.reasons = append(family.reasons, reason)
			family.values = append(family.values, metric.Number.Value)
			family.sum += metric.Number.Value
		}
	}
	return family
}

func (m stallMetrics) hasAllReasons() bool {
	for _, reason := range commonReasons {
		if !slices.Contains(m.reasons, reason) {
			return false
		}
	}
	return true
}

func (m stallMetrics) sharesOf(total float64) (shares []stallShare) {
	for i, reason := range m.reasons {
		shares = append(shares, stallShare{reason: reason, pct: m.values[i] * (100 / total)})
	}
	return shares
}
