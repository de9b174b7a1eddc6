package ncu

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
	fixture "gpudiag/internal/ncufixture"
)

type counters = fixture.Counters

const sharedWavefronts = "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum.pct_of_peak_sustained_elapsed"

func busy(sm, memory counters) fixture.Result {
	return fixture.Launch("k", 500_000).WithGrid(4096, 8).Busy(sm, memory)
}

func idle() fixture.Result {
	return busy(counters{"sm__issue_active": 20}, counters{"dram__cycles_active": 25})
}

// detailsOnly keeps what a details page shows.
func detailsOnly(r fixture.Result) fixture.Result {
	hidden := []string{
		"breakdown:", "dram__", "lts__t_", "l1tex__data", "l1tex__lsu", "sm__inst", "sm__issue", "sm__pipe",
	}
	for _, prefix := range hidden {
		r = r.Without(prefix)
	}
	return r
}

func TestVerdicts(t *testing.T) {
	l1Bound := busy(
		counters{"sm__issue_active": 17},
		counters{"l1tex__data_pipe_lsu_wavefronts": 98, "dram__cycles_active": 1, "lts__t_sectors": 9},
	)
	loadBound := busy(
		counters{"sm__inst_executed_pipe_lsu": 85, "sm__issue_active": 31},
		counters{"l1tex__lsuin_requests": 85, "dram__cycles_active": 8},
	)
	dramBound := busy(counters{"sm__issue_active": 18}, counters{"dram__cycles_active": 90, "lts__t_sectors": 40})
	fp64Bound := busy(
		counters{"sm__pipe_shared_cycles_active": 70.3, "sm__pipe_fp64_cycles_active": 70.2, "sm__issue_active": 40},
		counters{"dram__cycles_active": 44.6},
	)
	smallByRule := idle().WithGrid(200, 0).Without(fixture.Waves)
	smallByRule.Rules = []fixture.Rule{{Message: "Too small, resulting in only 0.4 full waves."}}
	for _, c := range []struct {
		name   string
		launch fixture.Result
		want   string // class, limiter and confidence
		says   string
	}{
		{"DRAM", dramBound, "memory dram high", "Move fewer bytes"},
		{"L1 saturated while DRAM idles is not latency", l1Bound, "memory l1 high", "(L1 or shared memory)"},
		{"L1 full of shared accesses", l1Bound.With(sharedWavefronts, 90), "memory shared high", "bank conflicts"},
		{"L1 with few shared accesses", l1Bound.With(sharedWavefronts, 10), "memory l1 high", "(L1 cache)"},
		{
			"atomics",
			busy(counters{"sm__issue_active": 5}, counters{"lts__d_atomic_input_cycles_active": 88}),
			"memory l2 high",
			"atomic",
		},
		{"the load/store pipe is not compute", loadBound, "memory lsu high", "(load/store pipe; arithmetic 31.0%)"},
		{
			"loads and arithmetic both busy",
			busy(
				counters{"sm__inst_executed_pipe_lsu": 75, "sm__pipe_fma_cycles_active": 72},
				counters{"l1tex__lsuin_requests": 75},
			),
			"balanced lsu medium",
			"Balanced between",
		},
		{"the shared pipe is FP64, not shared memory", fp64Bound, "compute fp64 medium", "No unit reaches 80%"},
		{
			"the shared pipe is tensor",
			busy(
				counters{"sm__pipe_shared_cycles_active": 90, tensorPipe: 85, "sm__pipe_fp64_cycles_active": 0},
				counters{"lts__t_sectors": 50},
			),
			"compute tensor high",
			"tensor cores",
		},
		{
			"a close second is named",
			busy(
				counters{"sm__pipe_alu_cycles_active": 80, "sm__pipe_fp64_cycles_active": 76},
				counters{"lts__t_sectors": 9},
			),
			"compute alu high",
			"Next limiter: FP64 pipe",
		},
		{
			"an unexplained counter names no unit",
			busy(counters{"sm__new_thing": 90, "sm__pipe_alu_cycles_active": 50}, counters{"lts__t_sectors": 9}),
			"compute  high",
			"does not name the limiting unit",
		},
		{
			"a lead of under ten points",
			busy(counters{"sm__pipe_fma_cycles_active": 81}, counters{"dram__cycles_active": 90}),
			"balanced dram high",
			"Remove work from both",
		},
		{
			"a lead of ten points",
			busy(counters{"sm__pipe_fma_cycles_active": 80}, counters{"dram__cycles_active": 90}),
			"memory dram high",
			"",
		},
		{
			"just under well used",
			busy(counters{"sm__issue_active": 20}, counters{"dram__cycles_active": 59.9}),
			"latency  medium",
			"",
		},
		{"idle with enough blocks", idle(), "latency  high", "--set full"},
		{"idle with stalls collected", idle().Stalled(counters{"wait": 3}), "latency  high", "analyze_ncu"},
		{"a tiny grid", idle().WithGrid(12, 0.05), "underfilled  high", "12 blocks on 80 SMs"},
		{"most of a wave", idle().WithGrid(64, 0.8), "underfilled  medium", ""},
		{"a persistent kernel that leaves two SMs out", idle().WithGrid(78, 0.975), "latency  high", ""},
		{"no waves, but fewer blocks than SMs", idle().WithGrid(12, 0).Without(fixture.Waves), "underfilled  high", ""},
		{
			"no waves, and a grid that could go either way",
			idle().WithGrid(200, 0).Without(fixture.Waves),
			"latency  low",
			"unless the grid is too small",
		},
		{"no waves, and a grid that fills any GPU", idle().Without(fixture.Waves), "latency  high", ""},
		{"a small grid that saturates DRAM", dramBound.WithGrid(40, 0.1), "memory dram high", ""},
		{
			"Jetson has no DRAM figure",
			busy(counters{"sm__issue_active": 9}, counters{"lts__t_sectors": 85}).Without(fixture.DRAMPct),
			"memory l2 high",
			"no DRAM metrics",
		},
		{
			"Jetson without a breakdown",
			detailsOnly(busy(counters{"sm__issue_active": 9}, counters{"lts__t_sectors": 85})).Without(fixture.DRAMPct),
			"memory l2 medium",
			"L2 cache or DRAM",
		},
		{
			"far above peak",
			busy(counters{"sm__issue_active": 9}, counters{"lts__t_sectors": 140}),
			"memory l2 low",
			"above 100%",
		},
		{
			"Pascal",
			fixture.Launch("k", 1e6).
				With("sm__sol_pct", 20).
				With("gpu__compute_memory_sol_pct", 85).
				With("fbpa__sol_pct", 85),
			"memory dram high",
			"",
		},

		{"raw export without the list", fp64Bound.Without("breakdown:"), "compute fp64 medium", ""},
		{
			"an idle pipe does not stand for the missing ones",
			loadBound.Without("breakdown:").Without("sm__issue").With(tensorPipe+fixture.Elapsed, 0),
			"memory lsu medium",
			"(load/store pipe, not arithmetic)",
		},
		{"details: waves only in NVIDIA's message", smallByRule, "underfilled  high", "0.40 waves"},
		{"details: DRAM", detailsOnly(dramBound), "memory dram high", ""},
		{"details: L1", detailsOnly(l1Bound), "memory l1 high", ""},
		{"details: equal figures are the load/store pipe", detailsOnly(loadBound), "memory lsu medium", ""},
		{"details: no compute unit is guessed", detailsOnly(fp64Bound), "compute  medium", ""},

		{
			"DRAM alone does not stand in for memory",
			idle().Without(fixture.MemoryPct),
			"unknown  low",
			"--section SpeedOfLight --section LaunchStats --section Occupancy --kernel-name k",
		},
		{"nothing collected", fixture.Launch("k", 1), "unknown  low", "Capture the missing sections"},
		{"a failed pass", idle().With(fixture.SMPct, math.NaN()), "unknown  low", "--replay-mode application"},
		{"a negative figure", idle().With(fixture.SMPct, -1), "unknown  low", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := Classify(t.Context(), Selection{Report: fixture.SaveResults(t, c.launch)})
			require.NoError(t, err)
			assert.Equal(t, c.want, fmt.Sprint(got.Class, " ", got.Limiter, " ", got.Confidence), got.Summary)
			assert.Contains(t, fmt.Sprint(got.Summary, got.Notes), c.says)
			assert.NotEmpty(t, got.NextSteps)
		})
	}
}

func TestBareNumbers(t *testing.T) {
	none := math.NaN()
	for _, c := range []struct {
		sm, memory, dram float64
		want, says       string
	}{
		{85, 20, 10, "compute  high", "Pass a report"},
		{20, 88, 88, "memory dram high", "Move fewer bytes"},
		{17, 98, 1, "memory  high", "on chip"},
		{20, 88, none, "memory  high", ""},
		{15, 20, 12, "latency  low", "underfilled"},
		{0, 0, 0, "latency  low", ""},
		{72, 68, 68, "balanced  medium", ""},
		{64.83, 64.83, 8, "balanced  low", "load/store pipe"},
		{20, 30, 85, "memory dram high", "cannot be below dram_pct"},
		{17, none, 1, "unknown  low", "cannot replace"},
	} {
		got := ClassifyNumbers(&c.sm, &c.memory, &c.dram)
		assert.Equal(t, c.want, fmt.Sprint(got.Class, " ", got.Limiter, " ", got.Confidence), c)
		assert.Contains(t, fmt.Sprint(got.Notes), c.says)
		assert.NotEmpty(t, got.NextSteps)
	}
	evidence := ClassifyNumbers(new(5.0), nil, nil).Evidence
	assert.Equal(t, []analysis.Evidence{{Name: "sm_pct", Value: 5, Unit: "%"}}, evidence)
}

func TestANameInAFileCannotReachTheShell(t *testing.T) {
	got, err := Classify(t.Context(), Selection{
		Report: fixture.SaveResults(t, fixture.Launch("copy[v1]'; rm -r $HOME", 1)),
	})
	require.NoError(t, err)
	ending := "--kernel-name regex:copy --launch-count 1 --export recapture PROGRAM"
	assert.True(t, strings.HasSuffix(got.NextSteps[0], ending), got.NextSteps)
}
