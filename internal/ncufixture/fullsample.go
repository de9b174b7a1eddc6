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

// fullWarps is how many warps execute each instruction in a launch that Full makes.
const fullWarps = 32_768

// Full makes a launch of 100 us with all that --set full collects, and no defect.
// It has no speed-of-light figures until Busy adds them.
func Full(function string) Result {
	return Launch(function, 100_000).
		WithGrid(4096, 4096.0/480).
		WithCode(TransposeCode(), TransposeSources()).
		withSourceCounters().
		Executing(map[string]uint64{
			"IMAD":     fullWarps,
			"LDG.E":    fullWarps,
			"BAR.SYNC": fullWarps,
			"LDS":      fullWarps,
			"STG.E":    fullWarps,
		}).
		Stalled(Counters{"long_scoreboard": 2, "wait": 4, "barrier": 1, "short_scoreboard": 2}).
		Sampled(map[string]ByInstruction{
			"long_scoreboard":  {AtLoad: 200},
			"wait":             {AtIndex: 400},
			"barrier":          {AtShared: 100},
			"short_scoreboard": {AtStore: 200},
			"selected":         {AtIndex: 100},
		}).
		WithSeries("pmsampling:sm__cycles_active.avg", steadySeries(1400, 98)...).
		withFullTotals()
}

// steadySeries is count samples of one value, with the idle samples that the sampler takes before and after a launch.
func steadySeries(value float64, count int) []float64 {
	return slices.Concat(Level(0, 30), Level(value, count), Level(0, 5))
}

// withSourceCounters adds the counts for each instruction: whole warps, and ideal accesses of 4 bytes.
func (r Result) withSourceCounters() Result {
	// The codes of ncu's memory_type, memory_access_type and memory_access_size_type.
	const (
		global    = 4
		shared    = 16
		load      = 2
		store     = 4
		fourBytes = 32
	)
	everywhere := func(count uint64) ByInstruction {
		return ByInstruction{AtIndex: count, AtLoad: count, AtBarrier: count, AtShared: count, AtStore: count}
	}
	sectors := ByInstruction{AtLoad: 4 * fullWarps, AtStore: 4 * fullWarps}
	wavefronts := ByInstruction{AtShared: fullWarps}
	return r.
		At("inst_executed", everywhere(fullWarps)).
		At("thread_inst_executed", everywhere(32*fullWarps)).
		At("thread_inst_executed_true", everywhere(32*fullWarps)).
		At("memory_type", ByInstruction{AtLoad: global, AtShared: shared, AtStore: global}).
		At("memory_access_type", ByInstruction{AtLoad: load, AtShared: load, AtStore: store}).
		At("memory_access_size_type", ByInstruction{AtLoad: fourBytes, AtShared: fourBytes, AtStore: fourBytes}).
		At("memory_l2_theoretical_sectors_global", sectors).
		At("memory_l2_theoretical_sectors_global_ideal", sectors).
		At("memory_l1_wavefronts_shared", wavefronts).
		At("memory_l1_wavefronts_shared_ideal", wavefronts).
		At("memory_l2_theoretical_sectors_local", nil).
		At("smsp__branch_targets_threads_divergent", nil)
}

func (r Result) withFullTotals() Result {
	return r.WithAll(Counters{
		"gpc__cycles_elapsed.max":            140_000,
		"gpc__cycles_elapsed.avg.per_second": 1.4e9,
		"sm__cycles_active.avg":              136_000,
		"sm__cycles_active.max":              137_000,
		"sm__cycles_active.min":              135_000,

		"launch__block_size":                   256,
		"launch__registers_per_thread":         32,
		"launch__shared_mem_per_block_static":  4096,
		"launch__shared_mem_per_block_dynamic": 0,
		"launch__occupancy_limit_registers":    8,
		"launch__occupancy_limit_shared_mem":   20,
		"launch__occupancy_limit_warps":        6,
		"launch__occupancy_limit_blocks":       16,

		"sm__maximum_warps_per_active_cycle_pct":             100,
		"sm__warps_active.avg.pct_of_peak_sustained_active":  91,
		"sm__pipe_fp64_cycles_active" + Elapsed:              0,
		"sm__pipe_tensor_cycles_active" + Elapsed:            0,
		"smsp__thread_inst_executed_per_inst_executed.ratio": 32,

		"sass__inst_executed_global_loads":  fullWarps,
		"sass__inst_executed_global_stores": fullWarps,
		"sass__inst_executed_local_loads":   0,
		"sass__inst_executed_local_stores":  0,
		"l1tex__t_sector_hit_rate.pct":      0,
		"lts__t_sector_hit_rate.pct":        50,
		"lts__t_sectors.sum":                8 * fullWarps,
		"dram__bytes_read.sum":              128 * fullWarps,
		"dram__bytes_write.sum":             128 * fullWarps,
	})
}

// FullSample is a made-up transpose with bank conflicts (id 0), and the same after padding its tile (id 1).
func FullSample() Report {
	return Report{Results: []Result{conflictedTranspose(), paddedTranspose()}}
}

func conflictedTranspose() Result {
	sm := Counters{"sm__issue_active": 9.8}
	memory := Counters{l1DataPipe: 92.6, "dram__cycles_active": 58.2, "lts__t_sectors": 27.4}
	return Full("transpose").
		Busy(sm, memory).
		WithAll(Counters{sharedInL1DataPipe: 86.1}).
		At("memory_l1_wavefronts_shared", ByInstruction{AtShared: 32 * fullWarps}).
		Stalled(Counters{"mio_throttle": 50, "long_scoreboard": 15, "barrier": 12, "wait": 2}).
		Sampled(map[string]ByInstruction{
			"mio_throttle":    {AtShared: 5000},
			"long_scoreboard": {AtLoad: 1500},
			"barrier":         {AtShared: 1200},
			"wait":            {AtIndex: 200},
			"selected":        {AtIndex: 100},
		}).
		WithSeries("pmsampling:dram__throughput"+Elapsed, steadySeries(59, 98)...)
}

func paddedTranspose() Result {
	code := TransposeCode()
	code.Code = append(code.Code, Instruction{Opcode: NOP}) // so that the machine code differs
	sm := Counters{"sm__issue_active": 15.1}
	memory := Counters{l1DataPipe: 21.5, "dram__cycles_active": 89.5, "lts__t_sectors": 42.2}
	return Full("transpose_padded").
		WithCode(code, TransposeSources()).
		Busy(sm, memory).
		WithAll(Counters{Duration: 65_000, sharedInL1DataPipe: 4.1}).
		Stalled(Counters{"long_scoreboard": 35, "barrier": 14, "wait": 2}).
		Sampled(map[string]ByInstruction{
			"long_scoreboard": {AtLoad: 3500},
			"barrier":         {AtShared: 1400},
			"wait":            {AtIndex: 200},
			"selected":        {AtIndex: 100},
		}).
		WithSeries("pmsampling:sm__cycles_active.avg", steadySeries(1400, 63)...)
}
