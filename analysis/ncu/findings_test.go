package ncu

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
	fixture "gpudiag/internal/ncufixture"
)

type at = fixture.ByInstruction

const (
	warps       = 32_768 // that execute each instruction of fixture.Full
	sectors     = "memory_l2_theoretical_sectors_global"
	wavefronts  = "memory_l1_wavefronts_shared"
	theoretical = "sm__maximum_warps_per_active_cycle_pct"
	achieved    = "sm__warps_active.avg.pct_of_peak_sustained_active"
	activeSMs   = "pmsampling:sm__cycles_active.avg"
	smSeries    = "pmsampling:sm__throughput" + fixture.Elapsed
	dataPipe    = "l1tex__data_pipe_lsu_wavefronts"
	fp64Pipe    = "sm__pipe_fp64_cycles_active"
)

// loaded is a fully measured launch without a defect, with its units at those loads.
func loaded(issue, dram float64, more counters) fixture.Result {
	return withLoads(fixture.Full("k"), issue, dram, more)
}

func withLoads(launch fixture.Result, issue, dram float64, more counters) fixture.Result {
	sm, memory := counters{"sm__issue_active": issue}, counters{"dram__cycles_active": dram, "lts__t_sectors": dram / 2}
	for name, pct := range more {
		if strings.HasPrefix(name, "sm__") {
			sm[name] = pct
		} else {
			memory[name] = pct
		}
	}
	return launch.Busy(sm, memory)
}

// waiting is such a launch that is latency-bound.
func waiting() fixture.Result { return loaded(20, 25, nil) }

func diagnosed(t *testing.T, launch fixture.Result) Analysis {
	t.Helper()
	got, err := Analyze(t.Context(), Selection{Report: fixture.SaveResults(t, launch)}, Extent{Limit: 1, Findings: len(playbook)})
	require.NoError(t, err)
	return got
}

func ids(findings []analysis.Finding) (all []string) {
	for _, finding := range findings {
		all = append(all, finding.ID)
	}
	return all
}

func findingOf(t *testing.T, launch fixture.Result, id string) analysis.Finding {
	t.Helper()
	findings := diagnosed(t, launch).Findings
	require.Contains(t, ids(findings), id)
	return findings[slices.Index(ids(findings), id)]
}

// withOpcode changes the instruction on line 6.
func withOpcode(launch fixture.Result, opcode uint16) fixture.Result {
	code := fixture.TransposeCode()
	code.Code[fixture.AtStore].Opcode = opcode
	return launch.WithCode(code, fixture.TransposeSources())
}

func debugCode(debug, debugInfo bool) fixture.Result {
	code := fixture.TransposeCode()
	code.Debug, code.DebugInfo = debug, debugInfo
	return loaded(10, 91, nil).WithCode(code, nil)
}

func teeth(count int) []float64 {
	return slices.Repeat(slices.Concat(fixture.Level(80, 49/count), fixture.Level(5, 49/count)), count)
}

func conflicted(launch fixture.Result, ways float64) fixture.Result {
	return launch.At(wavefronts, at{fixture.AtShared: uint64(ways * warps)})
}

func spilling(loads float64) fixture.Result {
	return waiting().WithAll(counters{"sass__inst_executed_local_loads": loads, "launch__registers_per_thread": 80}).
		At("memory_l2_theoretical_sectors_local", at{fixture.AtIndex: uint64(4 * loads)})
}

func capped(launch fixture.Result) fixture.Result {
	return launch.WithAll(counters{theoretical: 100.0 / 6, achieved: 16, "launch__registers_per_thread": 150, "launch__occupancy_limit_registers": 1})
}

func tiledProduct(name string) fixture.Result {
	return withLoads(fixture.Full(name), 60, 10, counters{"sm__pipe_fma_cycles_active": 55}).Executing(map[string]uint64{"FFMA": 85, "LDS.128": 15})
}

func naiveProduct(name string) fixture.Result {
	return withLoads(fixture.Full(name), 20, 25, nil).Executing(map[string]uint64{"FFMA": 25, "LDG.E": 50, "IADD3": 25})
}

// specialised is a Hopper matrix product whose warps hand tiles over through barrier objects.
func specialised(tensorPct float64) fixture.Result {
	return loaded(15, 20, counters{"sm__pipe_tensor_cycles_active": tensorPct}).On("H100", 9, 0).Executing(map[string]uint64{"HGMMA.64x256x16.F32": 90, "UTMALDG.2D": 9, "SYNCS.PHASECHK": 50})
}

// beside adds 220 MB of texture or TMA traffic, which is not among the requested sectors.
func beside(launch fixture.Result) fixture.Result {
	return launch.WithAll(counters{"dram__bytes_read.sum": 220e6, "lts__t_sectors.sum": 9e6})
}

func atomicAdds(samples uint64) fixture.Result {
	return withOpcode(waiting(), fixture.RED).Executing(map[string]uint64{"RED.E.ADD.STRONG.GPU": warps}).
		Sampled(map[string]at{"lg_throttle": {fixture.AtStore: samples}, "wait": {fixture.AtIndex: 1000 - samples}})
}

type ruleCase struct {
	name   string
	launch fixture.Result
	// For a case that fires: a part of the finding's text, and its line if it has one.
	says string
	line int
}

var ruleCases = map[string]struct{ fires, nearMisses []ruleCase }{
	"debug_build": {
		[]ruleCase{{"even at peak", debugCode(true, false), "-lineinfo in place of -G", 0}},
		[]ruleCase{{name: "debug_info alone, as from Triton", launch: debugCode(false, true)}},
	},
	"small_grid": {
		[]ruleCase{
			{"fewer blocks than SMs", waiting().WithGrid(12, 0.025), "about 480 blocks", 0},
			{"a matrix product", withLoads(fixture.Full("my_gemm"), 5, 5, nil).WithGrid(12, 0.025), "split-K", 0},
			{"a very short launch", waiting().WithGrid(1, 0.002).With(fixture.Duration, 3000), "fuse", 0},
		},
		[]ruleCase{{name: "a persistent kernel", launch: waiting().WithGrid(432, 0.9)}, {name: "half a wave at peak", launch: loaded(10, 88, nil).WithGrid(240, 0.5)}},
	},
	"tail_effect": {
		[]ruleCase{
			{"a partial wave", loaded(70, 10, nil).WithGrid(96, 1.2).With("sm__cycles_active.avg", 84_000), "multiple of 80 blocks", 0},
			{"uneven blocks", waiting().With("sm__cycles_active.avg", 70_000), "longest items first", 0},
			{"a tail in the timeline", waiting().Without("sm__cycles_active").WithSeries(activeSMs, slices.Concat(fixture.Level(1400, 60), fixture.Level(90, 39))...), "longest items first", 0},
			{"a thin last wave that idles no SM", waiting().WithGrid(560, 560.0/480), "multiple of 480 blocks", 0},
		},
		[]ruleCase{
			{name: "a partial wave with no idle SM in a busy kernel", launch: loaded(70, 10, nil).WithGrid(640, 640.0/480)},
			{name: "an epilogue", launch: waiting().WithSeries(smSeries, slices.Concat(fixture.Level(70, 70), fixture.Level(8, 28))...)},
			{name: "8% idle", launch: waiting().With("sm__cycles_active.avg", 126_000)},
			{name: "a short launch in an old report", launch: waiting().Without("sm__cycles_active.m").WithAll(counters{fixture.Duration: 13_000, "gpc__cycles_elapsed.max": 8000, "sm__cycles_active.avg": 3400})},
		},
	},
	"uncoalesced_access": {
		[]ruleCase{
			{"a column walk", waiting().At(sectors, at{fixture.AtLoad: 32 * warps, fixture.AtStore: 4 * warps}), "contiguous axis", 3},
			{"an array of small structs", waiting().At(sectors, at{fixture.AtLoad: 12 * warps, fixture.AtStore: 4 * warps}), "flat array", 3},
			{"a column walk in a 16 by 16 block", func() fixture.Result {
				launch := waiting().At(sectors, at{fixture.AtLoad: 16 * warps, fixture.AtStore: 4 * warps})
				launch.Block = [3]uint64{16, 16, 1}
				return launch
			}(), "contiguous axis", 3},
			{"in atomics", atomicAdds(0).At(sectors, at{fixture.AtLoad: 4 * warps, fixture.AtStore: 32 * warps}), "The excess is in atomics", 6},
			{"more sectors than any load needs", idle().With("l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_ld.ratio", 32), "at least 50.0%", 0},
			{"few bytes of many sectors", idle().WithAll(counters{
				"l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_ld.ratio": 16, "smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct": 25,
			}), "at least 75.0%", 0},
		},
		[]ruleCase{
			{name: "16 sectors a request, all needed", launch: waiting().At(sectors, at{fixture.AtLoad: 16 * warps}).At(sectors+"_ideal", at{fixture.AtLoad: 16 * warps}).
				WithAll(counters{"l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum": 16 * warps, "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum": warps})},
			{name: "a trifle beside texture traffic", launch: beside(loaded(10, 85, nil)).At(sectors, at{fixture.AtLoad: 8000}).At(sectors+"_ideal", at{fixture.AtLoad: 1000})},
			{name: "unaligned rows", launch: waiting().At(sectors, at{fixture.AtLoad: 5 * warps, fixture.AtStore: 5 * warps})},
		},
	},
	"sparse_stores": {
		[]ruleCase{{"one lane in 32, with no excess", waiting().At("thread_inst_executed_true", at{fixture.AtStore: warps}).
			At(sectors, at{fixture.AtLoad: 4 * warps, fixture.AtStore: warps}).At(sectors+"_ideal", at{fixture.AtLoad: 4 * warps, fixture.AtStore: warps}), "only 4 of the 32 bytes", 6}},
		[]ruleCase{
			{name: "a reduction's one result", launch: waiting().At("thread_inst_executed_true", at{fixture.AtStore: 4096}).At(sectors, at{fixture.AtLoad: 4 * warps, fixture.AtStore: 4096})},
			{name: "half-full sectors", launch: waiting().With("smsp__sass_average_data_bytes_per_sector_mem_global_op_st.ratio", 16)},
		},
	},
	"bank_conflicts": {
		[]ruleCase{{"a column of floats", conflicted(waiting(), 32), "Pad each row", 5}, {"between atomics", withOpcode(waiting(), fixture.ATOMS).At(wavefronts, at{fixture.AtStore: 32 * warps}), "its own copy", 6}},
		[]ruleCase{
			{name: "only the conflict counter", launch: waiting().With("l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum", 24_793)},
			{name: "a few conflicts", launch: conflicted(waiting(), 1.2)},
		},
	},
	"local_memory": {
		[]ruleCase{
			{"of unknown kind", spilling(8 * warps), "-Xptxas -v", 2},
			{"spills", spilling(8*warps).With("sass__inst_executed_register_spilling_mem_local", 8*warps), "These are register spills", 2},
			{"an array", spilling(8*warps).With("sass__inst_executed_register_spilling_mem_local", 0), "not spills", 2},
		},
		[]ruleCase{{name: "many registers", launch: waiting().With("launch__registers_per_thread", 216)}, {name: "a rare call", launch: spilling(100)},
			{name: "a rare call beside texture fetches", launch: spilling(100).WithAll(counters{"sass__inst_executed_global_loads": 0, "sass__inst_executed_global_stores": 0})}},
	},
	"fp64_arithmetic": {
		[]ruleCase{
			{"on float data", withOpcode(loaded(5, 2, counters{fp64Pipe: 85}), fixture.DFMA), "f suffix", 6},
			{"a stray literal behind DRAM", loaded(5, 85, counters{fp64Pipe: 20}), "not what limits", 0},
			{"a narrow result from no input", loaded(5, 2, counters{fp64Pipe: 85}).At(sectors, at{fixture.AtStore: 4 * warps}), "Where float is accurate enough", 0},
			{"divisions of doubles", loaded(50, 40, counters{fp64Pipe: 70}).At("memory_access_size_type", at{fixture.AtLoad: 64, fixture.AtStore: 64}).
				Executing(map[string]uint64{"DFMA": 300, "DMUL": 100, "MUFU.RCP64H": 39}), "Much of it is division", 0},
		},
		[]ruleCase{
			{name: "doubles that wait for DRAM", launch: loaded(5, 90, counters{fp64Pipe: 31}).At("memory_access_size_type", at{fixture.AtLoad: 64, fixture.AtStore: 64})},
			{name: "a trace", launch: loaded(20, 25, counters{fp64Pipe: 0.8})},
		},
	},
	"atomic_contention": {
		[]ruleCase{
			{"samples at the atomic", atomicAdds(700), "70.0% of their time queueing", 6},
			{"one busy slice", atomicAdds(0).With("lts__d_atomic_input_cycles_active.max.pct_of_peak_sustained_elapsed", 95), "one atomic", 6},
			{"in shared memory", withOpcode(waiting(), fixture.ATOMS).Sampled(map[string]at{"mio_throttle": {fixture.AtStore: 600}, "wait": {fixture.AtIndex: 400}}), "its own copy", 6},
		},
		[]ruleCase{
			{name: "many atomics that nobody waits for", launch: atomicAdds(100)},
			{name: "an atomic that waits for a load", launch: atomicAdds(0).Sampled(map[string]at{"long_scoreboard": {fixture.AtStore: 900}})},
		},
	},
	"branch_divergence": {
		[]ruleCase{
			{"a branch", waiting().With("smsp__thread_inst_executed_per_inst_executed.ratio", 9).At("smsp__branch_targets_threads_divergent", at{fixture.AtLoad: 500}), "same path", 3},
			{"a block of 8 threads", func() fixture.Result {
				launch := waiting().With("smsp__thread_inst_executed_per_inst_executed.ratio", 8)
				launch.Block = [3]uint64{8, 1, 1}
				return launch
			}(), "not a branch", 0},
		},
		[]ruleCase{
			{name: "divergent branches around little code", launch: waiting().WithAll(counters{"smsp__thread_inst_executed_per_inst_executed.ratio": 27, "smsp__sass_average_branch_targets_threads_uniform.pct": 60})},
			{name: "one thread issues the matrix work", launch: loaded(20, 25, counters{"sm__pipe_tensor_cycles_active": 75}).With("smsp__thread_inst_executed_per_inst_executed.ratio", 12)},
		},
	},
	"tensor_cores_unused": {
		[]ruleCase{{"by its instructions", tiledProduct("k"), "mma.sync", 0}, {"by its name", naiveProduct("matmul_naive"), "cuBLAS", 0}, {"in a library", tiledProduct("ampere_sgemm_128x64_nn"), "Allow TF32", 0}},
		[]ruleCase{
			{name: "a polynomial", launch: tiledProduct("k").With("launch__shared_mem_per_block_static", 0)},
			{name: "a GPU without them", launch: tiledProduct("sgemm").On("NVIDIA GeForce GTX 1660 Ti", 7, 5)},
			{name: "a small grid that uses them", launch: tiledProduct("hgemm").Executing(map[string]uint64{"HMMA.16816.F32": 10}).With("sm__pipe_tensor_cycles_active"+fixture.Elapsed, 0.5)},
			{name: "convert", launch: naiveProduct("convert_gemma_weights")},
			{name: "fused around a product", launch: naiveProduct("triton_poi_fused_convolution_relu_3")},
			{name: "a name without multiplications", launch: withLoads(fixture.Full("gemm_pack_operands"), 30, 10, nil)},
			{name: "a thin product that waits for DRAM", launch: withLoads(naiveProduct("skinny_gemm"), 30, 85, nil)},
		},
	},
	"barrier_stalls": {
		[]ruleCase{
			{"at the barrier, not after it", waiting().Stalled(counters{"barrier": 20, "wait": 10}), "warp shuffles", 4},
			{"split arrival", waiting().Stalled(counters{"barrier": 20}).At("thread_inst_executed", at{fixture.AtBarrier: 16 * warps}), "in parts", 4},
			{"a hand-over between blocks", waiting().Stalled(counters{"barrier": 20}).Executing(map[string]uint64{"LDG.E.STRONG.GPU": 9, "STG.E.STRONG.GPU": 1}), "poll with one lane", 4},
			{"fences", waiting().Stalled(counters{"membar": 20}), "narrowest fence", 0},
		},
		[]ruleCase{{name: "18%", launch: waiting().Stalled(counters{"barrier": 18, "wait": 81})}, {name: "at DRAM's peak", launch: loaded(10, 89, nil).Stalled(counters{"barrier": 33, "wait": 60})},
			{name: "specialised warps", launch: specialised(70).Stalled(counters{"sleeping": 20})}},
	},
	"low_occupancy": {
		[]ruleCase{
			{"capped by registers", capped(waiting()), "from 150 to 128", 0},
			{"far below its cap", waiting().With(achieved, 30), "not the cause", 0},
		},
		[]ruleCase{
			{name: "near peak", launch: capped(loaded(97, 10, nil))},
			{name: "a small grid", launch: capped(waiting()).WithGrid(12, 0.15)},
			{name: "specialised warps", launch: capped(specialised(40))},
			{name: "warps to spare", launch: capped(waiting()).Stalled(counters{"not_selected": 3, "wait": 4})},
		},
	},
	"no_overlap": {
		[]ruleCase{
			{"a sawtooth", loaded(45, 40, nil).WithSeries(smSeries, teeth(7)...), "falls 7 times", 3},
			{"a tiled loop", loaded(45, 40, nil).Stalled(counters{"long_scoreboard": 7, "barrier": 3, "wait": 9}), "Double-buffer", 3},
		},
		[]ruleCase{
			{name: "two phases", launch: loaded(45, 40, nil).WithSeries(smSeries, teeth(2)...)},
			{name: "DRAM bursts beside steady SMs", launch: loaded(76, 40, nil).WithSeries(smSeries, fixture.Level(76, 98)...).WithSeries(dramSeries, teeth(7)...)},
			{name: "both sides overlap", launch: loaded(60, 70, nil).Stalled(counters{"long_scoreboard": 7, "barrier": 3, "wait": 9})},
			{name: "asynchronous copies", launch: loaded(45, 40, nil).Stalled(counters{"long_scoreboard": 7, "barrier": 3, "wait": 9}).Executing(map[string]uint64{"LDGSTS.E": 5})},
		},
	},
	"memory_latency": {
		[]ruleCase{{"idle DRAM", waiting().Stalled(counters{"long_scoreboard": 30, "wait": 3}), "more loads in flight", 3},
			{"with cp.async", waiting().Stalled(counters{"long_scoreboard": 30}).Executing(map[string]uint64{"LDGSTS.E": 5}), "add a pipeline stage", 3}},
		[]ruleCase{
			{name: "the queue at DRAM's peak", launch: loaded(10, 90, nil).Stalled(counters{"long_scoreboard": 110})},
			{name: "a large share of few cycles", launch: waiting().Stalled(counters{"long_scoreboard": 2.5})},
			{name: "specialised warps", launch: specialised(76).Stalled(counters{"long_scoreboard": 30})},
			{name: "35%", launch: waiting().Stalled(counters{"long_scoreboard": 35, "wait": 64})},
		},
	},
	"bandwidth_saturated": {
		[]ruleCase{
			{"DRAM", loaded(10, 90, nil), "fewer bytes", 0},
			{"Jetson", fixture.Full("k").Busy(counters{"sm__issue_active": 10}, counters{"lts__d_sectors_fill_sysmem": 85}).Without(fixture.DRAMPct), "Jetson", 0},
		},
		[]ruleCase{{name: "75%", launch: loaded(10, 75, nil)}, {name: "L1 at its peak", launch: loaded(10, 5, counters{dataPipe: 97})}},
	},
}

func TestEachRuleFiresAndMissesNarrowly(t *testing.T) {
	require.Len(t, ruleCases, len(playbook))
	for _, rule := range playbook {
		cases := ruleCases[rule.id]
		require.NotEmpty(t, cases.fires, rule.id)
		require.NotEmpty(t, cases.nearMisses, rule.id)
		for _, c := range cases.fires {
			t.Run(rule.id+"/"+c.name, func(t *testing.T) {
				finding := findingOf(t, c.launch, rule.id)
				assert.Contains(t, finding.Title+" "+finding.Action, c.says)
				assert.NotEmpty(t, finding.Evidence)
				assert.NotEmpty(t, finding.ExpectedWhen)
				if c.line == 0 {
					assert.Nil(t, finding.Location)
				} else if assert.NotNil(t, finding.Location) {
					assert.Equal(t, c.line, finding.Location.Line)
				}
			})
		}
		for _, c := range cases.nearMisses {
			t.Run(rule.id+"/not "+c.name, func(t *testing.T) {
				got := diagnosed(t, c.launch)
				assert.NotContains(t, ids(got.Findings), rule.id)
				assert.NotContains(t, got.NotChecked, rule.id)
			})
		}
	}
}

func TestADefectRanksByTheUnitThatLimits(t *testing.T) {
	both := func(launch fixture.Result) fixture.Result {
		return launch.At(sectors, at{fixture.AtLoad: 32 * warps, fixture.AtStore: 4 * warps}).Stalled(counters{"math_pipe_throttle": 20, "long_scoreboard": 1})
	}
	got := diagnosed(t, both(loaded(4, 1, counters{fp64Pipe: 85, dataPipe: 2})))
	require.Equal(t, []string{"fp64_arithmetic", "uncoalesced_access"}, ids(got.Findings))
	assert.Equal(t, []*float64{new(93.0), new(0.0)}, []*float64{got.Findings[0].ImpactPct, got.Findings[1].ImpactPct}) // (85 - 4) / 85, less the fixed 2 us
	assert.Equal(t, new(false), got.Healthy)

	got = diagnosed(t, both(loaded(4, 1, counters{fp64Pipe: 10, "l1tex__m_l1tex2xbar_req_cycles_active": 85})))
	assert.Equal(t, []string{"uncoalesced_access", "fp64_arithmetic"}, ids(got.Findings))
	assert.Contains(t, got.Summary, "Fix first: 77.8% of the global-memory sectors are excess, from uncoalesced accesses (transpose.cu:3)")
}

func TestAGainEndsWhereTheNextUnitLimits(t *testing.T) {
	launch := conflicted(loaded(10, 60, counters{dataPipe: 90}), 32).With(dataPipe+"_mem_shared.sum.pct_of_peak_sustained_elapsed", 85)
	assert.Equal(t, new(33.0), findingOf(t, launch, "bank_conflicts").ImpactPct) // (90 - 60) / 90, less the fixed 2 us
}

func TestExcessSectorsRelieveDRAMOnlyIfTheyReachIt(t *testing.T) {
	strided := loaded(10, 88, nil).At(sectors, at{fixture.AtLoad: 12 * warps, fixture.AtStore: 4 * warps})
	assert.Less(t, *findingOf(t, strided, "uncoalesced_access").ImpactPct, 2.0)
	reaching := strided.WithAll(counters{"dram__bytes_read.sum": 3 * 128 * warps, "lts__t_sectors.sum": 16 * warps})
	assert.Equal(t, new(49.0), findingOf(t, reaching, "uncoalesced_access").ImpactPct)
}

func TestAGainThatTheFileCannotShowIsNotCalledSmall(t *testing.T) {
	noStalls := conflicted(waiting(), 32).Without("smsp__average").Without("smsp__pcsamp")
	noLimiter := conflicted(fixture.Full("k"), 32).WithAll(counters{fixture.SMPct: 8, fixture.MemoryPct: 90})
	for _, launch := range []fixture.Result{noStalls, noLimiter} {
		finding := findingOf(t, launch, "bank_conflicts")
		assert.Nil(t, finding.ImpactPct)
		assert.NotContains(t, finding.Action, "expect little")
	}
}

func TestARewriteForTensorCoresFollowsAMeasuredDefectInTheLimiter(t *testing.T) {
	got := diagnosed(t, conflicted(withLoads(fixture.Full("sgemm"), 54, 9, counters{dataPipe: 87}), 1.5).Executing(map[string]uint64{"FFMA": 85, "LDS": 15}))
	assert.Equal(t, []string{"bank_conflicts", "tensor_cores_unused"}, ids(got.Findings))
}

func TestFloatGainsNoMoreThanItsSpeedRatio(t *testing.T) {
	launch := loaded(30, 10, counters{fp64Pipe: 97}).With("device__attribute_single_to_double_precision_perf_ratio", 2)
	assert.Equal(t, new(49.0), findingOf(t, launch, "fp64_arithmetic").ImpactPct)
}

func TestContentionOutranksTheExcessThatAtomicsShow(t *testing.T) {
	got := diagnosed(t, atomicAdds(900).Stalled(counters{"lg_throttle": 90}).At(sectors, at{fixture.AtLoad: 4 * warps, fixture.AtStore: 32 * warps}))
	assert.Equal(t, "atomic_contention", got.Findings[0].ID)
}

func TestSectorsPerRequestAloneRulesNothingInOrOut(t *testing.T) {
	got := diagnosed(t, idle().With("l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_ld.ratio", 16))
	assert.Empty(t, got.Findings)
	assert.Contains(t, got.NotChecked, "uncoalesced_access")
}

func TestADebugBuildComesBeforeAnyGain(t *testing.T) {
	code := fixture.TransposeCode()
	code.Debug = true
	got := diagnosed(t, loaded(4, 1, counters{fp64Pipe: 85}).WithCode(code, nil))
	assert.Equal(t, []string{"debug_build", "fp64_arithmetic"}, ids(got.Findings))
}

func TestNvidiasEstimatesAreOnlyEvidence(t *testing.T) {
	launch := conflicted(loaded(10, 89, nil), 2)
	launch.Rules = []fixture.Rule{{ID: "UncoalescedSharedAccess", Type: 4, Message: "m", SpeedupType: 1, Speedup: 50}}
	finding := findingOf(t, launch, "bank_conflicts")
	assert.Contains(t, finding.Evidence, analysis.Evidence{Name: "nvidia_local_speedup_pct", Value: 50, Unit: "%"})
	assert.Less(t, *finding.ImpactPct, 2.0)
}

func TestOnlyAFullyCheckedKernelNearAUsefulPeakIsHealthy(t *testing.T) {
	for name, c := range map[string]struct {
		launch  fixture.Result
		healthy *bool
		says    string
	}{
		"at DRAM's peak":                {loaded(10, 90, nil), new(true), "It is healthy"},
		"with a harmless defect":        {conflicted(loaded(10, 90, nil), 2), new(true), "bank conflicts (transpose.cu:5), but that costs little"},
		"tensor cores, basic set":       {busy(counters{"sm__pipe_tensor_cycles_active": 90}, counters{"dram__cycles_active": 30}), new(true), "It is healthy"},
		"at DRAM's peak, basic set":     {busy(counters{"sm__issue_active": 10}, counters{"dram__cycles_active": 90}), nil, "lacks the counters"},
		"at the peak of L1":             {loaded(10, 5, counters{dataPipe: 95}), nil, "more reuse"},
		"reading host memory":           {loaded(10, 1, counters{"lts__d_sectors_fill_sysmem": 88}), nil, "rarely meant to be limited by that"},
		"an uncertain lead":             {naiveProduct("matmul"), nil, "The best lead is uncertain"},
		"idle for no reason that fits":  {waiting(), nil, "No known defect explains that: for 40% of their time warps wait a few cycles"},
		"a defect of unknown relevance": {conflicted(fixture.Full("k"), 32), nil, "cannot tell what it costs"},
	} {
		got := diagnosed(t, c.launch)
		assert.Equal(t, c.healthy, got.Healthy, name)
		assert.Contains(t, got.Summary, c.says, name)
	}
}

func TestAdviceFitsTheGeneration(t *testing.T) {
	for _, c := range []struct {
		major, minor float64
		loads, mma   string
		never        []string
	}{
		{7, 0, "spare registers", "WMMA (FP16 inputs)", []string{"TMA", "cp.async", "TF32", "wgmma"}},
		{7, 5, "spare registers", "INT8", []string{"TMA", "cp.async", "TF32"}},
		{8, 7, "cp.async", "mma.sync", []string{"TMA", "wgmma", "tcgen05", "FP8"}},
		{9, 0, "TMA", "wgmma", []string{"tcgen05", "FP4"}},
		{10, 0, "TMA", "tcgen05", []string{"wgmma"}},
		{12, 0, "TMA", "mma.sync", []string{"wgmma", "tcgen05"}},
	} {
		launch := naiveProduct("gemm").Stalled(counters{"long_scoreboard": 30}).On("GPU", c.major, c.minor)
		advice := findingOf(t, launch, "memory_latency").Action + findingOf(t, launch, "tensor_cores_unused").Action
		assert.Contains(t, advice, c.loads)
		assert.Contains(t, advice, c.mma)
		for _, word := range c.never {
			assert.NotContains(t, advice, word, c)
		}
	}
}

func TestOnlyFourByteElementsArePadded(t *testing.T) {
	const twoBytes = 8 // as ncu writes it
	half := conflicted(waiting(), 8)
	half.Demangled = "k<__half>(__half *)"
	for _, launch := range []fixture.Result{
		conflicted(waiting(), 8).At("memory_access_size_type", at{fixture.AtShared: twoBytes}), conflicted(waiting(), 8).At("memory_access_size_type", at{fixture.AtShared: 128}), half,
	} {
		action := strings.ToLower(findingOf(t, launch, "bank_conflicts").Action)
		assert.Contains(t, action, "swizzle")
		assert.NotRegexp(t, "pad|one more element", action)
	}
}

func TestOlderMetricNamesGiveTheSameFindings(t *testing.T) {
	for _, names := range [][4]string{
		{"memory_l2_sectors_global", "memory_l2_sectors_global_ideal", "memory_l1_sectors_shared", "memory_l1_sectors_shared_ideal"},
		{"memory_l2_transactions_global", "memory_ideal_l2_transactions_global", "memory_shared_transactions", "memory_ideal_shared_transactions"},
	} {
		launch := waiting().Without(sectors).Without(wavefronts).
			At(names[0], at{fixture.AtLoad: 32 * warps}).At(names[1], at{fixture.AtLoad: 4 * warps}).At(names[2], at{fixture.AtShared: 8}).At(names[3], at{fixture.AtShared: 1})
		assert.Equal(t, 3, findingOf(t, launch, "uncoalesced_access").Location.Line)
		assert.Equal(t, 5, findingOf(t, launch, "bank_conflicts").Location.Line)
	}
}

func TestAnExportsMessagesStandInForItsMissingCounters(t *testing.T) {
	launch := idle()
	launch.Rules = []fixture.Rule{
		{Type: 4, Message: "Synthetic: a total of 900 excessive sectors (75% of the total 1200 sectors)."},
		{Type: 4, Message: "Synthetic: 20.5 cycles being stalled at a CTA barrier. That represents about 65.0% of the total average."},
	}
	got := diagnosed(t, launch)
	assert.ElementsMatch(t, []string{"uncoalesced_access", "barrier_stalls"}, ids(got.Findings))
	assert.NotContains(t, got.NotChecked, "memory_latency", "only 35% is left for it")
	assert.Contains(t, got.NotChecked, "bank_conflicts")
}

func TestMoreFindingsThanShownAreNamed(t *testing.T) {
	launch := capped(conflicted(spilling(8*warps), 32)).At(sectors, at{fixture.AtLoad: 32 * warps, fixture.AtStore: 32 * warps}).
		Stalled(counters{"long_scoreboard": 30, "barrier": 20}).With("smsp__thread_inst_executed_per_inst_executed.ratio", 9)
	launch.Rules = slices.Repeat([]fixture.Rule{{ID: "Wordy", Type: 4, Message: strings.Repeat("word ", 100)}}, 9)
	got := analyze(t, Selection{Report: fixture.SaveResults(t, launch)})
	assert.Len(t, got.Findings, 5)
	assert.Contains(t, strings.Join(got.Warnings, " "), "findings lists 5 of 8")
	encoded, err := json.Marshal(got)
	require.NoError(t, err)
	assert.Less(t, len(encoded), answerBudget)
}

func TestAFailedMeasurementGivesNoFindings(t *testing.T) {
	launch := conflicted(waiting(), 32).WithGrid(1, 0.01)
	for i, metric := range launch.Metrics {
		if !strings.HasPrefix(metric.Name, "device__") {
			launch.Metrics[i] = fixture.Metric{Name: metric.Name, Value: fixture.Double(math.NaN())}
		}
	}
	launch.Grid = [3]uint64{}
	got := diagnosed(t, launch)
	assert.Empty(t, got.Findings)
	assert.Nil(t, got.Healthy)
	assert.Len(t, got.NotChecked, len(playbook)-1, "only the code is left to check")
	assert.Equal(t, Dimension{Reading: "No values: the measurement failed.", MissingSection: "WarpStateStats"}, got.Dimensions.Stalls.Dimension)
	assert.Contains(t, got.NextSteps[0], "--replay-mode application")
}

// Whatever is lost from a clean launch, no defect may appear; and whatever the values are, the answers stay JSON.
func TestDamagedMetricsNeverGiveAGuessOrACrash(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for round := range 200 {
		launch, hostile := loaded(30, 50, counters{dataPipe: 20}), round%2 == 1
		for i, metric := range launch.Metrics {
			values := []float64{math.NaN(), math.Inf(1), -1}
			if hostile {
				values = append(values, 0, 0, 1e-300, 1e300, 1, 100)
			}
			switch choice := random.IntN(12); {
			case metric.Name == "device__attribute_display_name":
			case choice == 0:
				launch.Metrics[i].Name += "_gone"
			case choice == 1:
				launch.Metrics[i] = fixture.Metric{Name: metric.Name, Value: fixture.Double(values[random.IntN(len(values))])}
			}
		}
		selection := Selection{Report: fixture.SaveResults(t, launch)}
		got := analyze(t, selection)
		if !hostile {
			assert.Empty(t, ids(got.Findings), "round %d", round)
		}
		spots, spotsErr := FindHotspots(t.Context(), selection, HotspotQuery{Top: 5})
		plot, plotErr := PlotTimeline(t.Context(), selection, TimelineQuery{Width: 10, Limit: 5})
		compared, compareErr := Compare(t.Context(), CompareRequest{Baseline: selection, Candidate: selection, Limit: 5})
		require.Equal(t, []error{nil, nil, nil}, []error{spotsErr, plotErr, compareErr})
		encoded, err := json.Marshal([]any{got, spots, plot, compared})
		require.NoError(t, err, "round %d", round)
		assert.NotRegexp(t, `NaN|Inf\b`, string(encoded), "round %d", round)
	}
}
