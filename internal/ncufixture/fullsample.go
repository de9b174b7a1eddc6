package ncufixture

import "slices"

// SourcePath is the file of the kernel that Full makes. Its folders must never show in an answer.
const SourcePath = "/secret-folder/transpose.cu"

// The instructions of that kernel.
const (
	AtIndex = iota
	AtLoad
	AtBarrier
	AtShared
	AtStore
)

const transposeSource = `__global__ void transpose(float* data) {
  int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
  tile[threadIdx.y][threadIdx.x] = data[y * N + x];
  __syncthreads();
  float value = tile[threadIdx.x][threadIdx.y];
  data[(N + y) * N + x] = value;
}`

// TransposeCode is that kernel with line info: one instruction on each of lines 2 to 6.
func TransposeCode() Cubin {
	var code Cubin
	for i, opcode := range []uint16{NOP, NOP, BAR, NOP, NOP} {
		code.Code = append(code.Code, Instruction{Opcode: opcode, Lines: []Line{{SourcePath, i + 2}}})
	}
	return code
}

// TransposeSources is its text.
func TransposeSources() map[string]string { return map[string]string{SourcePath: transposeSource} }

// Full makes a launch of 100 us with all that --set full collects, and no defect. It has no speed-of-light figures until Busy adds them.
func Full(function string) Result {
	const warps = 32_768
	each := func(count uint64) ByInstruction {
		return ByInstruction{AtIndex: count, AtLoad: count, AtBarrier: count, AtShared: count, AtStore: count}
	}
	return Launch(function, 100_000).WithGrid(4096, 4096.0/480).WithCode(TransposeCode(), TransposeSources()).
		At("inst_executed", each(warps)).At("thread_inst_executed", each(32*warps)).At("thread_inst_executed_true", each(32*warps)).
		At("memory_type", ByInstruction{AtLoad: 4, AtShared: 16, AtStore: 4}).At("memory_access_type", ByInstruction{AtLoad: 2, AtShared: 2, AtStore: 4}).
		At("memory_access_size_type", ByInstruction{AtLoad: 32, AtShared: 32, AtStore: 32}).
		At("memory_l2_theoretical_sectors_global", ByInstruction{AtLoad: 4 * warps, AtStore: 4 * warps}).
		At("memory_l2_theoretical_sectors_global_ideal", ByInstruction{AtLoad: 4 * warps, AtStore: 4 * warps}).
		At("memory_l1_wavefronts_shared", ByInstruction{AtShared: warps}).At("memory_l1_wavefronts_shared_ideal", ByInstruction{AtShared: warps}).
		At("memory_l2_theoretical_sectors_local", nil).At("smsp__branch_targets_threads_divergent", nil).
		Executing(map[string]uint64{"IMAD": warps, "LDG.E": warps, "BAR.SYNC": warps, "LDS": warps, "STG.E": warps}).
		Stalled(Counters{"long_scoreboard": 2, "wait": 4, "barrier": 1, "short_scoreboard": 2}).
		Sampled(map[string]ByInstruction{"long_scoreboard": {AtLoad: 200}, "wait": {AtIndex: 400}, "barrier": {AtShared: 100}, "short_scoreboard": {AtStore: 200}, "selected": {AtIndex: 100}}).
		WithSeries("pmsampling:sm__cycles_active.avg", slices.Concat(Level(0, 30), Level(1400, 98), Level(0, 5))...).
		WithAll(Counters{
			"gpc__cycles_elapsed.max": 140_000, "gpc__cycles_elapsed.avg.per_second": 1.4e9, "sm__cycles_active.avg": 136_000, "sm__cycles_active.max": 137_000, "sm__cycles_active.min": 135_000,
			"launch__block_size": 256, "launch__registers_per_thread": 32, "launch__shared_mem_per_block_static": 4096, "launch__shared_mem_per_block_dynamic": 0,
			"launch__occupancy_limit_registers": 8, "launch__occupancy_limit_shared_mem": 20, "launch__occupancy_limit_warps": 6, "launch__occupancy_limit_blocks": 16,
			"sm__maximum_warps_per_active_cycle_pct": 100, "sm__warps_active.avg.pct_of_peak_sustained_active": 91,
			"sm__pipe_fp64_cycles_active" + Elapsed: 0, "sm__pipe_tensor_cycles_active" + Elapsed: 0, "smsp__thread_inst_executed_per_inst_executed.ratio": 32,
			"sass__inst_executed_global_loads": warps, "sass__inst_executed_global_stores": warps, "sass__inst_executed_local_loads": 0, "sass__inst_executed_local_stores": 0,
			"l1tex__t_sector_hit_rate.pct": 0, "lts__t_sector_hit_rate.pct": 50, "lts__t_sectors.sum": 8 * warps,
			"dram__bytes_read.sum": 128 * warps, "dram__bytes_write.sum": 128 * warps,
		})
}

// FullSample is a made-up transpose with bank conflicts (id 0), and the same after padding its tile (id 1).
func FullSample() Report {
	const wavefronts, sharedWavefronts = "l1tex__data_pipe_lsu_wavefronts", "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum.pct_of_peak_sustained_elapsed"
	before := Full("transpose").Busy(Counters{"sm__issue_active": 9.8}, Counters{wavefronts: 92.6, "dram__cycles_active": 58.2, "lts__t_sectors": 27.4}).
		WithAll(Counters{sharedWavefronts: 86.1}).At("memory_l1_wavefronts_shared", ByInstruction{AtShared: 32 * 32_768}).
		Stalled(Counters{"mio_throttle": 50, "long_scoreboard": 15, "barrier": 12, "wait": 2}).
		Sampled(map[string]ByInstruction{"mio_throttle": {AtShared: 5000}, "long_scoreboard": {AtLoad: 1500}, "barrier": {AtShared: 1200}, "wait": {AtIndex: 200}, "selected": {AtIndex: 100}}).
		WithSeries("pmsampling:dram__throughput"+Elapsed, slices.Concat(Level(0, 30), Level(59, 98), Level(0, 5))...)
	padded := TransposeCode()
	padded.Code = append(padded.Code, Instruction{Opcode: NOP})
	after := Full("transpose_padded").WithCode(padded, TransposeSources()).
		Busy(Counters{"sm__issue_active": 15.1}, Counters{wavefronts: 21.5, "dram__cycles_active": 89.5, "lts__t_sectors": 42.2}).
		WithAll(Counters{Duration: 65_000, sharedWavefronts: 4.1}).Stalled(Counters{"long_scoreboard": 35, "barrier": 14, "wait": 2}).
		Sampled(map[string]ByInstruction{"long_scoreboard": {AtLoad: 3500}, "barrier": {AtShared: 1400}, "wait": {AtIndex: 200}, "selected": {AtIndex: 100}}).
		WithSeries("pmsampling:sm__cycles_active.avg", slices.Concat(Level(0, 30), Level(1400, 63), Level(0, 5))...)
	return Report{Results: []Result{before, after}}
}
