package ncu

import (
	"cmp"
	"slices"
	"strings"

	"gpudiag/analysis/internal/kernel/ncudata"
)

// The stall reasons that rules ask about.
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

// commonReasons are those that every GPU has. Shares of a list that lacks one would come out too large.
var commonReasons = []string{
	longScoreboard, shortScoreboard, barrier, membar, sleeping, drain, lgThrottle, mioThrottle, texThrottle, mathThrottle, branchResolving, notSelected, selected,
	"wait", "dispatch_stall", "no_instruction",
}

func hasAllReasons(found []stall) bool {
	return !slices.ContainsFunc(commonReasons, func(reason string) bool {
		return !slices.ContainsFunc(found, func(s stall) bool { return s.reason == reason })
	})
}

// stallMeanings finish the sentence "Warps ...".
var stallMeanings = map[string]string{
	longScoreboard:     "wait for global or local memory",
	shortScoreboard:    "wait for shared memory or a special-function result",
	barrier:            "wait at a barrier for the rest of their block",
	membar:             "wait for a memory fence",
	sleeping:           "sleep, as in a polling loop",
	drain:              "wait at their exit for stores to finish",
	lgThrottle:         "queue to issue global or local accesses",
	mioThrottle:        "queue to issue shared-memory or special instructions",
	texThrottle:        "queue for the texture path, which also carries FP64 on GPUs with few FP64 units",
	mathThrottle:       "queue for a busy arithmetic pipe",
	branchResolving:    "wait for a branch's target",
	notSelected:        "are ready while another warp issues, so there are enough of them",
	selected:           "issue an instruction",
	"wait":             "wait a few cycles for their previous instruction's result",
	"dispatch_stall":   "are held back by the dispatcher",
	"no_instruction":   "wait for instructions to be fetched, as in a very short launch or very long code",
	"imc_miss":         "wait for constants, mostly the kernel's arguments at its start",
	"gmma":             "wait for a warpgroup matrix instruction",
	"warpgroup_arrive": "wait for a warpgroup matrix instruction",
}

func meaningOf(reason string) string {
	return cmp.Or(stallMeanings[reason], "stall for a reason that NVIDIA does not explain")
}

// A stall is one reason's share of the warps' time.
type stall struct {
	reason string
	pct    float64
}

// stalls is how the warps spent their time, largest share first.
type stalls struct {
	shares []stall
	// complete is set when a reason that is not listed did not occur.
	complete bool
	// cycles is a warp's time for each instruction.
	cycles ncudata.Number
}

// stallsOf prefers the counters, which are exact, to samples, and those to what an export's messages quote.
func stallsOf(results *ncudata.Results) stalls {
	metrics := results.Metrics
	s := stalls{cycles: metrics.Number(ncudata.CyclesPerInstruction)}
	counted, countedSum := stallsNamed(metrics, ncudata.StallCyclesPrefix, ncudata.StallCyclesSuffix)
	given, _ := stallsNamed(metrics, ncudata.StallSharePrefix, ncudata.StallShareSuffix)
	sampled, samples := stallsNamed(metrics, ncudata.StallSamplesPrefix, "")
	switch {
	case hasAllReasons(counted) && countedSum > 0:
		s.shares, s.complete, s.cycles = sharesOf(counted, countedSum), true, s.cycles.Or(ncudata.Measured(countedSum))
	case hasAllReasons(sampled) && samples >= minSamples:
		s.shares = sharesOf(sampled, samples)
		s.complete = true
	case len(given) > 0:
		s.shares, s.complete = given, hasAllReasons(given)
	case len(counted) > 0 && s.cycles.Value > 0:
		s.shares = sharesOf(counted, max(s.cycles.Value, countedSum))
	default:
		s.shares = stallsInRules(results.Rules)
	}
	slices.SortStableFunc(s.shares, func(a, b stall) int { return cmp.Compare(b.pct, a.pct) })
	return s
}

// stallsNamed returns the stored values as they are, and their sum.
func stallsNamed(metrics ncudata.Metrics, prefix, suffix string) (found []stall, sum float64) {
	for _, metric := range metrics.WithPrefix(prefix) {
		name, hasSuffix := strings.CutSuffix(metric.Name[len(prefix):], suffix)
		if reason := ncudata.SampledStallReason(name); hasSuffix && reason != "" && metric.Number.AtLeast(0) {
			found = append(found, stall{reason: reason, pct: metric.Number.Value})
			sum = sum + metric.Number.Value
		}
	}
	return found, sum
}

func sharesOf(values []stall, total float64) []stall {
	for i := range values {
		values[i].pct *= 100 / total
	}
	return values
}

// pct adds up the reasons' shares. It is missing if none of them was measured.
func (s stalls) pct(reasons ...string) ncudata.Number {
	sum := ncudata.Number{Known: s.complete}
	for _, share := range s.shares {
		if slices.Contains(reasons, share.reason) {
			sum = ncudata.Measured(sum.Value + share.pct)
		}
	}
	return sum
}

// rulesOut reports whether the other reasons leave this one less than limit, without its being measured.
func (s stalls) rulesOut(limit float64) bool {
	rest := 100.0
	for _, share := range s.shares {
		rest -= share.pct
	}
	return rest < limit
}
