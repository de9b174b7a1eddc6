package ncu

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fixture "gpudiag/internal/ncufixture"
)

func TestDimensionsOfAFullReport(t *testing.T) {
	launch := registerLimited(latencyBound()).WithGrid(100, 1.25).WithAll(counters{"sm__cycles_active.avg": 85_625})
	got := diagnosed(t, launch).Dimensions
	assert.Equal(t, OccupancyDimension{
		Dimension:           Dimension{Reading: "Occupancy is limited by registers."},
		Waves:               new(1.25),
		LastWavePct:         new(25.0),
		TheoreticalPct:      new(16.67),
		AchievedPct:         new(16.0),
		BlocksPerSM:         new(1.0),
		Limiters:            []string{"registers"},
		RegistersPerThread:  new(150.0),
		SharedBytesPerBlock: new(4096.0),
	}, got.Occupancy)
	assert.Equal(t, new(37.5), got.BlockBalance.SMIdlePct)
	assert.Equal(t, "Some SMs get one block fewer than others, and then idle.", got.BlockBalance.Reading)
	stalls := []Stall{{"wait", 40}, {"long_scoreboard", 20}, {"short_scoreboard", 20}, {"barrier", 10}}
	assert.Equal(t, stalls, got.Stalls.Reasons)
	// 10 cycles for each of 163,840 instructions, over 800 warps, at 1.4 GHz
	assert.Equal(t, new(1.463), got.Stalls.WarpLifetimeUS)
	assert.Equal(t, "Not used. This matters only for matrix work.", got.TensorCores.Reading)
	assert.Equal(t, "flat_low", got.Timeline.Shape)
	assert.Equal(t, 98, got.Timeline.Samples)
	reading := "DRAM is at 25.0% of peak; most L2 accesses hit; global accesses are coalesced."
	assert.Equal(t, reading, got.Memory.Reading)
	assert.Equal(t, new(32.0), got.Memory.StoredBytesPerSector)
}

func TestADimensionNamesTheSectionThatItLacks(t *testing.T) {
	got := diagnosed(t, fixture.Launch("k", 1e6))
	d := got.Dimensions
	var sections []string
	all := []Dimension{
		d.Occupancy.Dimension,
		d.BlockBalance.Dimension,
		d.Stalls.Dimension,
		d.TensorCores.Dimension,
		d.Timeline.Dimension,
		d.Memory.Dimension,
		d.Roofline.Dimension,
	}
	for _, dimension := range all {
		assert.Equal(t, "Not collected.", dimension.Reading)
		sections = append(sections, dimension.MissingSection)
	}
	want := []string{
		"Occupancy", "WorkloadDistribution", "WarpStateStats", "SpeedOfLight", "PmSampling",
		"MemoryWorkloadAnalysis", "SpeedOfLight_RooflineChart",
	}
	assert.Equal(t, want, sections)
	assert.Equal(t, MemoryDimension{Dimension: d.Memory.Dimension}, d.Memory, "missing is never zero")
	assert.Empty(t, got.Findings)
}

func TestStallsFromEachSource(t *testing.T) {
	noCounters := latencyBound().Without("smsp__average")
	for name, c := range map[string]struct {
		launch fixture.Result
		want   []Stall
	}{
		"samples": {
			noCounters.Sampled(map[string]at{"no_instruction": {0: 75}, "wait": {1: 25}}),
			[]Stall{{"no_instruction", 75}, {"wait", 25}},
		},
		"too few samples": {noCounters.Sampled(map[string]at{"barrier": {0: 9}}), nil},
		"a chosen share": {
			idle().With("smsp__warp_issue_stalled_barrier_per_warp_active.pct", 31),
			[]Stall{{"barrier", 31}},
		},
		"a ratio by itself": {idle().With("smsp__average_warps_issue_stalled_barrier_per_issue_active.ratio", 4), nil},
		"a ratio and the total": {idle().WithAll(counters{
			"smsp__average_warps_issue_stalled_barrier_per_issue_active.ratio": 4,
			"smsp__average_warp_latency_per_inst_issued.ratio":                 16,
		}), []Stall{{"barrier", 25}}},
	} {
		assert.Equal(t, c.want, diagnosed(t, c.launch).Dimensions.Stalls.Reasons, name)
	}
}

func TestBlackwellsNames(t *testing.T) {
	launch := loaded(10, 20, counters{tensorPipe: 70}).
		On("B200", 10, 0).
		Executing(map[string]uint64{"UTCHMMA.2CTA": 9}).
		Without("dram__bytes").
		With("sm__pipe_tensor_subpipe_hmma_cycles_active.avg.pct_of_peak_sustained_active", 72).
		With("dram__bytes_op_read.sum", 64)
	got := diagnosed(t, launch).Dimensions
	want := TensorDimension{Dimension: Dimension{Reading: "Well utilized."}, ActivePct: new(70.0), FloatPct: new(72.0)}
	assert.Equal(t, want, got.TensorCores)
	assert.Equal(t, new(64.0), got.Memory.DRAMReadBytes)
}

func TestRoofline(t *testing.T) {
	const op = "smsp__sass_thread_inst_executed_op_"
	const path = "sm__ops_path_tensor_op_utchmma_src_bf16_dst_fp32_sparsity_off"
	launch := latencyBound().WithAll(counters{
		"gpc__cycles_elapsed.avg.per_second":                           1e9,
		"dram__cycles_elapsed.avg.per_second":                          2e9,
		"dram__bytes.sum.peak_sustained":                               500,
		"dram__bytes.sum.per_second":                                   250e9,
		op + "fadd_pred_on" + perCycle:                                 100,
		op + "fmul_pred_on" + perCycle:                                 200,
		op + "ffma_pred_on" + perCycle:                                 350,
		"sm__sass_thread_inst_executed_op_ffma_pred_on" + peakPerCycle: 5000,
		op + "dadd_pred_on" + perCycle:                                 0,
		op + "dmul_pred_on" + perCycle:                                 0,
		op + "dfma_pred_on" + perCycle:                                 0,
		"sm__sass_thread_inst_executed_op_dfma_pred_on" + peakPerCycle: 80,
	})
	fp32 := RooflinePoint{
		Work:             "fp32",
		AchievedGflops:   new(1000.0),
		PeakGflops:       new(10_000.0),
		FlopPerByte:      new(4.0),
		RidgeFlopPerByte: new(10.0),
	}
	assert.Equal(t, RooflineDimension{
		Dimension: Dimension{
			Reading: "FP32 throughput is 10.0% of peak. " +
				"At 4 FLOP/byte the bandwidth roof applies, and the kernel reaches 25.0% of it.",
		},
		DRAMPeakGBPerS: new(1000.0), Points: []RooflinePoint{fp32},
	}, diagnosed(t, launch).Dimensions.Roofline)

	matrix := launch.Executing(map[string]uint64{"UTCHMMA": 1})
	section := diagnosed(t, matrix).Dimensions.Roofline.MissingSection
	assert.Equal(t, "SpeedOfLight_HierarchicalTensorRooflineChart", section)

	// The same work is counted again by type, and must not be added.
	got := diagnosed(t, matrix.WithAll(counters{
		path + perCycle:     60_000,
		path + peakPerCycle: 100_000,
		"sm__ops_path_tensor_src_bf16_dst_fp32" + perCycle:     60_000,
		"sm__ops_path_tensor_src_bf16_dst_fp32" + peakPerCycle: 200_000,
		op + "dfma_pred_on" + perCycle:                         4,
	})).Dimensions.Roofline
	reading := "Tensor throughput is 60.0% of peak. At 240 FLOP/byte the compute roof applies, not bandwidth."
	assert.Equal(t, reading, got.Reading)
	assert.Equal(t, []RooflinePoint{
		fp32,
		{
			Work:             "fp64",
			AchievedGflops:   new(8.0),
			PeakGflops:       new(160.0),
			FlopPerByte:      new(0.032),
			RidgeFlopPerByte: new(0.16),
		},
		{
			Work:             "tensor",
			TensorPath:       "utchmma_src_bf16_dst_fp32_sparsity_off",
			AchievedGflops:   new(60_000.0),
			PeakGflops:       new(100_000.0),
			FlopPerByte:      new(240.0),
			RidgeFlopPerByte: new(100.0),
		},
	}, got.Points)

	paired := diagnosed(t, launch.With(op+"ffma2_pred_on"+perCycle, 500)).Dimensions.Roofline
	assert.Equal(t, new(3000.0), paired.Points[0].AchievedGflops)
	assert.Equal(t, "No FP64 work was counted.", diagnosed(t, launch.Without(op+"fadd")).Dimensions.Roofline.Reading)

	jetson := diagnosed(t, launch.Without("dram__")).Dimensions.Roofline
	ratesOnly := []RooflinePoint{{Work: "fp32", AchievedGflops: new(1000.0), PeakGflops: new(10_000.0)}}
	assert.Equal(t, ratesOnly, jetson.Points)
}

func TestVoltasTensorWorkIsCountedFromItsInstructions(t *testing.T) {
	launch := latencyBound().On("V100", 7, 0).With("smsp__inst_executed_pipe_tensor"+perCycle, 10)
	points := diagnosed(t, launch).Dimensions.Roofline.Points
	require.Len(t, points, 1)
	assert.Equal(t, new(7168.0), points[0].AchievedGflops) // 10 x 512 at 1.4 GHz
}
