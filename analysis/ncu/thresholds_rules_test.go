package ncu

import (
	"slices"
	"testing"

	"gpudiag/analysis"
	fixture "gpudiag/internal/ncufixture"
)

func finds(id string) func(Analysis) bool {
	return func(got Analysis) bool { return slices.Contains(ids(got.Findings), id) }
}

func findsClearly(id string) func(Analysis) bool {
	return func(got Analysis) bool {
		return slices.ContainsFunc(got.Findings, func(finding analysis.Finding) bool {
			return finding.ID == id && finding.Confidence == analysis.High
		})
	}
}

func varyingStall(launch fixture.Result, reason string) launchOf {
	return func(pct float64) fixture.Result { return stalledFor(launch, reason, pct) }
}

func TestThresholdsOfCoalescing(t *testing.T) {
	found := finds("uncoalesced_access")
	withStride := func(stride float64) fixture.Result {
		return latencyBound().At(sectors, at{fixture.AtLoad: uint64(stride * warps)}).
			At(sectors+"_ideal", at{fixture.AtLoad: warps})
	}
	// It has 28 excess sectors for each warp, which are 3% of 933.
	strided := withExcessPct(100 * 28.0 / 36)
	besideL2 := func(perWarp float64) fixture.Result { return strided.With("lts__t_sectors.sum", 3*perWarp*warps) }
	besideDRAM := func(perWarp float64) fixture.Result {
		return strided.With("dram__bytes_read.sum", 4*32*perWarp*warps)
	}
	fewBytesUsed := idle().With("smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct", 25)
	checkThresholds(t, []threshold{
		{"excess sectors", withExcessPct, found, 26, 24},
		{"clearly excess sectors", withExcessPct, findsClearly("uncoalesced_access"), 47, 43},
		{"a small stride", withStride, says("small stride"), 7.5, 8.5},
		{"enough of L2's traffic", besideL2, found, 890, 980},
		{"enough of DRAM's traffic", besideDRAM, found, 890, 980},
		{"more sectors than a broadcast", varying(fewBytesUsed, sectorsPerRequest), found, 4.2, 3.8},
		{"a quarter more than a vector load's 16", varying(idle(), sectorsPerRequest), found, 22, 20.7},
	})
}

func TestThresholdsOfSparseStores(t *testing.T) {
	bytesPerSector := varying(latencyBound(), storedBytesMetric)
	withStorePct := func(pct float64) fixture.Result {
		counts := at{fixture.AtLoad: uint64((100 - pct) * warps), fixture.AtStore: uint64(pct * warps)}
		return bytesPerSector(4).At(sectors, counts).At(sectors+"_ideal", counts)
	}
	// The store writes 32 sectors for each warp, a quarter full, and so wastes 24.
	withExcessInStore := func(excess float64) fixture.Result {
		return bytesPerSector(8).At(sectors, at{fixture.AtLoad: 4 * warps, fixture.AtStore: 32 * warps}).
			At(sectors+"_ideal", at{fixture.AtLoad: 4 * warps, fixture.AtStore: uint64((32 - excess) * warps)})
	}
	// The gain is the lead of L1, at 90%, over DRAM.
	conflictsBesideDRAM := func(pct float64) fixture.Result {
		return conflicted(loaded(10, pct, counters{dataPipe: 90}), 32).Stalled(counters{"wait": 9})
	}
	comesFirst := func(got Analysis) bool { return got.Findings[0].ID == "bank_conflicts" }
	checkThresholds(t, []threshold{
		{"sparse", bytesPerSector, finds("sparse_stores"), 15, 17},
		{"clearly sparse", bytesPerSector, findsClearly("sparse_stores"), 8.5, 9.5},
		{"enough stores", withStorePct, finds("sparse_stores"), 10.5, 9.5},
		{"a stride is the cause", withExcessInStore, says(`"covers":["sparse_stores"]`), 19, 17},
		{"a defect outranks saturated DRAM", conflictsBesideDRAM, comesFirst, 89.05, 89.15},
	})
}

func TestThresholdsOfSharedAndLocalMemory(t *testing.T) {
	withWays := func(ways float64) fixture.Result { return conflicted(latencyBound(), ways) }
	withLocalPct := func(pct float64) fixture.Result { return spilling(2 * warps * pct / (100 - pct)) }
	spills := spilling(1000).With("sass__inst_executed_global_loads", 0).With("sass__inst_executed_global_stores", 0)
	checkThresholds(t, []threshold{
		{"bank conflicts", withWays, finds("bank_conflicts"), 1.27, 1.23},
		{"a share of the accesses", withLocalPct, finds("local_memory"), 5.3, 4.7},
		{"a share of the instructions", varying(spills, "inst_executed"), finds("local_memory"), 950_000, 1_050_000},
		{"mostly spills", varying(spills, spillCount), says("These are register spills"), 530, 470},
		{"too few registers to spill", varying(spills, "launch__registers_per_thread"), says("not spills"), 30, 34},
	})
}

func TestThresholdsOfFP64(t *testing.T) {
	found := finds("fp64_arithmetic")
	busiestUnit := func(pct float64) fixture.Result { return onDoubles(loaded(5, 5, counters{fp64Pipe: pct})) }
	onFloats := func(pct float64) fixture.Result { return loaded(5, 85, counters{fp64Pipe: pct}) }
	withDivisions := func(perThousand float64) fixture.Result {
		return busiestUnit(70).Executing(map[string]uint64{"DFMA": 1000, "MUFU.RCP64H": uint64(perThousand)})
	}
	withRatio := varying(busiestUnit(70), "device__attribute_single_to_double_precision_perf_ratio")
	checkThresholds(t, []threshold{
		{"the busiest unit", busiestUnit, found, 16, 14},
		{"accidental doubles", onFloats, found, 5.3, 4.7},
		{"many divisions", withDivisions, says("Much of it is division"), 32, 28},
		{"a GPU with slow FP64", withRatio, says("faster on this GPU"), 17, 15},
	})
}

func TestThresholdsOfAtomics(t *testing.T) {
	found := finds("atomic_contention")
	withSamples := func(perThousand float64) fixture.Result { return atomicAdds(uint64(perThousand)) }
	unitAt := varying(atomicAdds(0), "lts__d_atomic_input_cycles_active.max.pct_of_peak_sustained_elapsed")
	withRequestsPct := func(pct float64) fixture.Result {
		const requests = "l1tex__t_requests_pipe_lsu_mem_global_op_"
		return stalledFor(atomicAdds(0), "lg_throttle", 80).WithAll(counters{
			requests + "atom.sum": pct,
			requests + "red.sum":  0,
			requests + "ld.sum":   100 - pct,
			requests + "st.sum":   0,
		})
	}
	checkThresholds(t, []threshold{
		{"samples", withSamples, found, 210, 190},
		{"the unit in L2", unitAt, found, 42, 38},
		{"a share of the requests", withRequestsPct, found, 26, 24},
		{"waiting for memory", varyingStall(withRequestsPct(50), "lg_throttle"), found, 52, 48},
	})
}

func TestThresholdsOfDivergenceAndBarriers(t *testing.T) {
	withThreads := varying(latencyBound(), threadsPerWarp)
	atBarriers := varyingStall(latencyBound(), "barrier")
	arrivingWith := func(threads float64) fixture.Result {
		return atBarriers(50).At("thread_inst_executed", at{fixture.AtBarrier: uint64(threads * warps)})
	}
	checkThresholds(t, []threshold{
		{"divergence", withThreads, finds("branch_divergence"), 23, 25},
		{"clear divergence", withThreads, findsClearly("branch_divergence"), 15, 17},
		{"barrier stalls", atBarriers, finds("barrier_stalls"), 21, 19},
		{"clear barrier stalls", atBarriers, findsClearly("barrier_stalls"), 42, 38},
		{"diverged at a barrier", arrivingWith, says("reach the barrier diverged"), 27, 29},
	})
}

func TestThresholdsOfTheTail(t *testing.T) {
	idleFor := func(launch fixture.Result) launchOf {
		return func(pct float64) fixture.Result { return launch.With("sm__cycles_active.avg", 137_000*(1-pct/100)) }
	}
	// With 1.4 blocks for each SM, equal blocks idle for 30% of the time, which is 60% of 50%.
	unevenGrid := dramAt(70).WithGrid(112, 1.4)
	withWaves := varyingWaves(latencyBound(), 4080)
	checkThresholds(t, []threshold{
		{"idle SMs", idleFor(latencyBound()), finds("tail_effect"), 10.5, 9.5},
		{"the grid explains it", idleFor(unevenGrid), says("a multiple of"), 48, 52},
		{"a thin last wave", withWaves, finds("tail_effect"), 1.47, 1.53},
		{"few waves", withWaves, finds("tail_effect"), 3.25, 4.1},
		{"the last wave is reported", withWaves, says("last_wave_pct"), 3.9, 4.1},
	})
}

func TestThresholdsOfTensorCores(t *testing.T) {
	found := finds("tensor_cores_unused")
	withMultiplyAdds := func(name string) launchOf {
		return func(pct float64) fixture.Result {
			perThousand := uint64(10 * pct)
			return naiveProduct(name).Executing(map[string]uint64{"FFMA": perThousand, "LDS": 1000 - perThousand})
		}
	}
	withoutOpcodes := latencyBound().Without("sass__inst_executed_per_opcode")
	// 80 SMs with 4 schedulers issue 64 warp instructions a cycle at 20%, and 60% of them have 1229 threads.
	byRate := varying(withoutOpcodes, "smsp__sass_thread_inst_executed_op_ffma_pred_on"+perCycle)
	checkThresholds(t, []threshold{
		{"by the instruction mix", withMultiplyAdds("k"), found, 62, 58},
		{"by the name", withMultiplyAdds("gemm"), found, 4.2, 3.8},
		{"by the FMA pipe", varying(withoutOpcodes, "sm__pipe_fma_cycles_active"+fixture.Elapsed), found, 52, 48},
		{"by the rates", byRate, found, 1270, 1190},
	})
}

func TestThresholdsOfOccupancy(t *testing.T) {
	found := finds("low_occupancy")
	limited := registerLimited(latencyBound())
	halfFull := latencyBound().With(theoretical, 50)
	checkThresholds(t, []threshold{
		{"theoretical", varying(latencyBound(), theoretical), found, 38, 42},
		{"achieved, of a theoretical 50%", varying(halfFull, achieved), found, 28.5, 31.5},
		{"no spare warps", varyingStall(limited, "not_selected"), found, 19, 21},
		{"the calculator's 16.667% is ncu's", varying(limited, theoretical), says("from 150 to 128"), 16.76, 16.775},
	})
}

func TestThresholdsOfLatencyAndOverlap(t *testing.T) {
	withCycles := func(cycles float64) fixture.Result {
		return latencyBound().Stalled(counters{"long_scoreboard": cycles})
	}
	tiledLoop := func(smPct, dramPct, loadPct, barrierPct float64) fixture.Result {
		rest := 99 - loadPct - barrierPct
		return loaded(smPct, dramPct, nil).
			Stalled(counters{"long_scoreboard": loadPct, "barrier": barrierPct, "wait": rest})
	}
	withDRAM := func(pct float64) fixture.Result { return tiledLoop(50, pct, 30, 15) }
	withLoadStall := func(pct float64) fixture.Result { return tiledLoop(50, 40, pct, 15) }
	withBarrierStall := func(pct float64) fixture.Result { return tiledLoop(50, 40, 30, pct) }
	checkThresholds(t, []threshold{
		{"a share of warp time", varyingStall(latencyBound(), "long_scoreboard"), finds("memory_latency"), 42, 38},
		{"cycles for each instruction", withCycles, finds("memory_latency"), 3.2, 2.8},
		{"room for more warps", varying(waitingForLoads(), achieved), says("Higher occupancy also helps"), 58, 62},
		{"the shorter phase", withDRAM, finds("no_overlap"), 31, 29},
		{"the phases' sum", withDRAM, finds("no_overlap"), 53, 57},
		{"the wait for a tile", withLoadStall, finds("no_overlap"), 26, 24},
		{"the barrier after it", withBarrierStall, finds("no_overlap"), 10.5, 9.5},
	})
}
