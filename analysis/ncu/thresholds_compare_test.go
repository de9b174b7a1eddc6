package ncu

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	fixture "gpudiag/internal/ncufixture"
)

// A comparisonThreshold is like a threshold, with the value in the candidate.
type comparisonThreshold struct {
	name      string
	baseline  launches
	candidate func(value float64) launches
	claim     func(Comparison) bool
	holdsAt   float64
	failsAt   float64
}

func checkComparisonThresholds(t *testing.T, thresholds []comparisonThreshold) {
	t.Helper()
	for _, c := range thresholds {
		t.Run(c.name, func(t *testing.T) {
			holding := compared(t, c.baseline, c.candidate(c.holdsAt), CompareRequest{})
			assert.True(t, c.claim(holding), "at %v: %s", c.holdsAt, holding.Summary)
			failing := compared(t, c.baseline, c.candidate(c.failsAt), CompareRequest{})
			assert.False(t, c.claim(failing), "at %v: %s", c.failsAt, failing.Summary)
		})
	}
}

func alone(launch launchOf) func(float64) launches {
	return func(value float64) launches { return launches{launch(value)} }
}

func mentions(text string) func(Comparison) bool {
	return func(got Comparison) bool { return strings.Contains(fmt.Sprint(got.Summary, got.Warnings), text) }
}

func TestThresholdsOfNoise(t *testing.T) {
	isNoise := func(got Comparison) bool { return *got.WithinNoise }
	once := func(us float64) launches { return timed("k", us) }
	repeated := func(times float64) launches { return timed("k", []float64{990, 991, 992}[:int(times)]...) }
	besideLongest := func(us float64) launches { return timed("k", 100, us) }
	withMedian := func(us float64) launches { return timed("k", 100, us, us) }
	checkComparisonThresholds(t, []comparisonThreshold{
		{"a share of the time", once(1000), once, isNoise, 981, 979},
		{"an absolute time", once(10), once, isNoise, 8.6, 8.4},
		{"too few repeats", timed("k", 1000, 1001, 1002), repeated, isNoise, 2, 3},
		{"a repeat, and not other work", once(110), besideLongest, isNoise, 82, 78},
		{"the medians disagree", withMedian(100), withMedian, mentions("but the medians"), 78, 82},
	})
}

func TestThresholdsOfTheClocks(t *testing.T) {
	const clock = "gpc__cycles_elapsed.avg.per_second"
	differ := mentions("clocks differ")
	lasting := func(us float64) fixture.Result { return fixture.Launch("k", 1000*us).With(clock, 1000) }
	checkComparisonThresholds(t, []comparisonThreshold{
		{"3% in a long launch", launches{lasting(100)}, alone(varying(lasting(100), clock)), differ, 1032, 1028},
		{"6% in 25 us", launches{lasting(25)}, alone(varying(lasting(25), clock)), differ, 1063, 1057},
		{"25% at most", launches{lasting(1)}, alone(varying(lasting(1), clock)), differ, 1265, 1235},
	})
}

func TestThresholdsOfChanges(t *testing.T) {
	lists := func(name string) func(Comparison) bool {
		return func(got Comparison) bool {
			return slices.ContainsFunc(got.Changes, func(change Change) bool { return change.Name == name })
		}
	}
	listsOpcodes := func(got Comparison) bool { return len(got.Opcodes) > 0 }
	launch := latencyBound()
	withInstructions := alone(varying(launch, "smsp__inst_executed.sum"))
	withLoadCount := func(count float64) launches {
		return launches{launch.Executing(map[string]uint64{"IMAD": 900, "LDG": uint64(count)})}
	}
	checkComparisonThresholds(t, []comparisonThreshold{
		{"a percentage", launches{dramAt(50)}, alone(dramAt), lists("dram_pct"), 55.3, 54.7},
		{"a count", withInstructions(1000), withInstructions, lists("instructions"), 895, 905},
		{"an opcode", withLoadCount(100), withLoadCount, listsOpcodes, 68, 72},
	})
}

func TestThresholdOfResolvedLatency(t *testing.T) {
	// The baseline waits for 80 us with DRAM idle. At 90% DRAM, 55% of the wait counts, and must be under 64 us.
	baseline := launches{stalledFor(dramAt(0), "long_scoreboard", 80)}
	saturated := varying(stalledFor(dramAt(90), "long_scoreboard", 80), fixture.Duration)
	isResolved := func(got Comparison) bool { return slices.Contains(got.Resolved, "memory_latency") }
	checkComparisonThresholds(t, []comparisonThreshold{
		{"waiting for bandwidth", baseline, alone(saturated), isResolved, 138_000, 153_000},
	})
}

func TestThresholdsOfWhatAComparisonHasRoomFor(t *testing.T) {
	selection := Selection{Report: fixture.SaveResults(t, timed("k", 100)...)}
	withOthers := func(count int) error {
		others := slices.Repeat([]string{selection.Report}, count)
		_, err := Compare(t.Context(), CompareRequest{Baseline: selection, Candidate: selection, Others: others})
		return err
	}
	assert.NoError(t, withOthers(8))
	assert.ErrorContains(t, withOthers(9), "invalid_argument: more_candidates has 9 reports")

	withMatches := func(count int) Comparison {
		launch := fixture.Launch("k", 100_000)
		for i := range count {
			launch = launch.With(fmt.Sprintf("unit__counter_%d.sum", i), 1)
		}
		return compared(t, launches{launch}, launches{launch}, CompareRequest{Pattern: "unit__counter"})
	}
	assert.False(t, mentions("pattern matches")(withMatches(16)))
	assert.True(t, mentions("pattern matches 17")(withMatches(17)))
}
