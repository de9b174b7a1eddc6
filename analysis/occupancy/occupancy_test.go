package occupancy

import (
	"encoding/csv"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
)

func launchOf(capability string, threads, registers, shared int) Launch {
	return Launch{
		ComputeCapability:   capability,
		ThreadsPerBlock:     threads,
		RegistersPerThread:  registers,
		SharedBytesPerBlock: shared,
	}
}

func (l Launch) withCarveOut(bytes int) Launch {
	l.SharedBytesPerSM = &bytes
	return l
}

func (l Launch) withBarriers(count int) Launch {
	l.BarriersPerBlock = &count
	return l
}

func calculate(t *testing.T, launch Launch) Answer {
	t.Helper()
	answer, err := Calculate(launch)
	require.NoError(t, err)
	return answer
}

// The rows are answers of NVIDIA's ncu_occupancy module.
func TestAgreesWithNvidia(t *testing.T) {
	file, err := os.ReadFile("testdata/ncu_occupancy.csv")
	require.NoError(t, err)
	rows, err := csv.NewReader(strings.NewReader(string(file))).ReadAll()
	require.NoError(t, err)
	require.Greater(t, len(rows), 1)
	for _, row := range rows[1:] {
		number := func(column int) float64 {
			value, err := strconv.ParseFloat(row[column], 64)
			require.NoError(t, err)
			return value
		}
		answer := calculate(t, launchOf(row[0], int(number(1)), int(number(2)), int(number(3))))
		assert.Equal(t, int(number(4)), answer.BlocksPerSM, row)
		assert.Equal(t, number(5), answer.OccupancyPct, row)
		if answer.OccupancyPct == 100 {
			continue // NVIDIA may name no limiter
		}
		// NVIDIA's "blocks" covers the warp limit too, and it also lists resources that are not the cause.
		for _, limiter := range answer.Limiters {
			assert.Contains(t, row[6], strings.Replace(limiter, byWarps, byBlocks, 1), row)
		}
	}
}

func TestAnswer(t *testing.T) {
	const capRegisters = "Cut registers from 168 to 128 per thread (__launch_bounds__(256, 2) or -maxrregcount=128)."
	assert.Equal(t, Answer{
		Summary: "12.5% theoretical occupancy, limited by registers: " +
			"1 block per SM, 8 of 64 warps (compute capability 8.0). " +
			capRegisters + " That gives 2 blocks per SM (25.0%).",
		ComputeCapability: "8.0",
		BlocksPerSM:       1,
		WarpsPerSM:        8,
		MaxWarpsPerSM:     64,
		OccupancyPct:      12.5,
		Limiters:          []string{"registers"},
		Limits:            Limits{Registers: new(1), SharedMemory: new(164), Warps: 8, Blocks: 32},
		Changes: []Change{
			{RegistersPerThread: new(128), BlocksPerSM: 2, OccupancyPct: 25, Action: capRegisters},
			{
				ThreadsPerBlock: new(192),
				BlocksPerSM:     2,
				OccupancyPct:    18.75,
				Action:          "Cut the block from 256 to 192 threads.",
			},
		},
		Notes: analysis.Notes{
			Warnings: []string{
				"A register cap can cause spills to local memory, which may cost more than the occupancy gains. " +
					"Check for spills with nvcc -Xptxas -v.",
			},
			NextSteps: []string{
				"Higher occupancy only helps a latency-bound kernel. Check its class with profile_ncu first.",
			},
		},
	}, calculate(t, launchOf("8.0", 256, 168, 0)))
}

func TestLimiters(t *testing.T) {
	for name, test := range map[string]struct {
		launch   Launch
		blocks   int
		limiters []string
	}{
		"registers are split four ways": {launchOf("9.0", 32, 200, 0), 8, []string{byRegisters}},
		"the driver reserves 1 KiB":     {launchOf("8.6", 128, 32, 50*kib), 1, []string{byShared}},
		"but not before 8.0":            {launchOf("7.0", 128, 32, 48*kib), 2, []string{byShared}},
		"the most shared memory":        {launchOf("9.0", 128, 32, 227*kib), 1, []string{byShared}},
		"warps":                         {launchOf("8.8", 1024, 16, 0), 1, []string{byWarps}},
		"blocks":                        {launchOf("7.2", 32, 16, 0), 32, []string{byBlocks}},
		"one barrier per block slot":    {launchOf("10.1", 32, 16, 0), 24, []string{byBlocks, byBarriers}},
		"no barriers":                   {launchOf("12.0", 32, 16, 0).withBarriers(0), 24, []string{byBlocks}},
		"barriers":                      {launchOf("9.0", 128, 32, 0).withBarriers(16), 4, []string{byBarriers}},
		"barriers are free before 9.0":  {launchOf("8.9", 32, 32, 0).withBarriers(16), 24, []string{byBlocks}},
		"a carve-out":                   {launchOf("9.0", 32, 32, 7*kib).withCarveOut(32 * kib), 4, []string{byShared}},
		"a carve-out as ncu prints it":  {launchOf("9.0", 32, 32, 7*kib).withCarveOut(32770), 4, []string{byShared}},
		"the largest as ncu prints it":  {launchOf("8.0", 32, 32, 40*kib).withCarveOut(167940), 4, []string{byShared}},
		"a carve-out between two sizes": {launchOf("9.0", 32, 32, 7*kib).withCarveOut(40000), 8, []string{byShared}},
		"a carve-out under one block":   {launchOf("9.0", 32, 32, 20000).withCarveOut(8 * kib), 1, []string{byShared}},
	} {
		answer := calculate(t, test.launch)
		assert.Equal(t, test.blocks, answer.BlocksPerSM, name)
		assert.Equal(t, test.limiters, answer.Limiters, name)
	}
}

func TestUnusedResourcesSetNoLimit(t *testing.T) {
	assert.Equal(t, Limits{Warps: 16, Blocks: 32}, calculate(t, launchOf("7.0", 128, 0, 0)).Limits)
}

func TestLaunchThatCannotFit(t *testing.T) {
	for _, test := range []struct {
		launch         Launch
		limiters       []string
		reason, action string
	}{
		{
			launch:   launchOf("9.0", 1025, 32, 0),
			limiters: []string{byWarps},
			reason:   "1025 threads per block exceeds the maximum of 1024",
			action:   "the block from 1025 to 1024 threads",
		},
		{
			launch:   launchOf("9.0", 32, 256, 0),
			limiters: []string{byRegisters},
			reason:   "256 registers per thread exceeds the maximum of 255",
			action:   "registers from 256 to 255",
		},
		{
			launch:   launchOf("9.0", 1024, 65, 0),
			limiters: []string{byRegisters},
			reason:   "1024 threads with 65 registers",
			action:   "registers from 65 to 64",
		},
		{
			launch:   launchOf("9.0", 32, 32, 227*kib+1),
			limiters: []string{byShared},
			reason:   "exceeds the maximum of 232448",
			action:   "from 232449 to 232448 bytes",
		},
		{
			launch:   launchOf("7.5", math.MaxInt, math.MaxInt, math.MaxInt),
			limiters: []string{byRegisters, byShared, byWarps},
			reason:   "exceeds the maximum of 65536",
			action:   "to 1024 threads, registers from",
		},
	} {
		answer := calculate(t, test.launch)
		assert.Zero(t, answer.BlocksPerSM, test.reason)
		assert.Zero(t, answer.OccupancyPct, test.reason)
		assert.Equal(t, test.limiters, answer.Limiters)
		assert.Contains(t, answer.Summary, test.reason)
		require.NotEmpty(t, answer.Changes, test.reason)
		assert.Contains(t, answer.Changes[0].Action, test.action)
	}
}

func TestNotes(t *testing.T) {
	assert.Empty(t, calculate(t, launchOf("7.0", 1024, 32, 48*kib)).Warnings)
	for _, test := range []struct {
		launch Launch
		want   string
	}{
		{launchOf("9.0", 256, 32, 48*kib+1), "cudaFuncAttributeMaxDynamicSharedMemorySize"},
		{launchOf("9.0", 100, 32, 0), "last warp uses 4 of 32 lanes"},
		{launchOf("9.0", 256, 0, 0), "registers set no limit"},
		{launchOf("9.0", 256, 32, 0).withCarveOut(40000), "rounded up from 40000 to 65536 bytes"},
		{launchOf("8.6", 1024, 32, kib), "usually scales with the block size"},
		{launchOf("9.0", 32, 32, 0), "Raise the block from 32 to 64 threads. That gives 32 blocks per SM (100.0%)."},
		{launchOf("9.0", 32, 64, 0), "Raise the block from 32 to 64 threads and cut registers from 64 to 56"},
		{launchOf("12.0", 1024, 32, 0).withBarriers(16), "each block takes 16 of the SM's 24"},
		{launchOf("9.0", 32, 32, kib), "if shared memory does not grow with the block"},
		{launchOf("9.0", 128, 32, 0).withCarveOut(8 * kib), "Raise the carve-out from 8192 to 233472 bytes"},
		{launchOf("9.0", 128, 64, 0).withCarveOut(8 * kib), "other limits first: shared memory allows 228 blocks"},
	} {
		assert.Contains(t, notesOf(t, test.launch), test.want)
	}
}

// notesOf joins the warnings and the next steps.
func notesOf(t *testing.T, launch Launch) string {
	t.Helper()
	answer := calculate(t, launch)
	return strings.Join(slices.Concat(answer.Warnings, answer.NextSteps), "\n")
}

func TestCapabilitySpellings(t *testing.T) {
	for want, spellings := range map[string][]string{
		"9.0":  {"9", "90", "sm_90", "sm_90a", "SM90", " 9.0 ", "9,0", "9.0a"},
		"10.0": {"10", "100", "sm_100f"},
		"10.1": {"101", "sm_101a"},
		"12.0": {"12", "compute_120"},
	} {
		for _, spelling := range spellings {
			assert.Equal(t, want, calculate(t, launchOf(spelling, 32, 32, 0)).ComputeCapability, spelling)
		}
	}
}

func TestUnknownCapabilityListsTheKnownOnes(t *testing.T) {
	const known = "7.0, 7.2, 7.5, 8.0, 8.6, 8.7, 8.8, 8.9, 9.0, 10.0, 10.1, 10.3, 11.0, 12.0, 12.1."
	tooLong := strings.Repeat("9", 10_000)
	for _, spelling := range []string{"", "6.1", "9.1", "13", "sm_12", "sm_9", "-9.0", "9.0.1", "H100", tooLong} {
		_, err := Calculate(launchOf(spelling, 32, 32, 0))
		require.ErrorContains(t, err, known, spelling)
		assert.Equal(t, analysis.InvalidArgument, analysis.Coded(err).Code)
		assert.Less(t, len(err.Error()), 250)
	}
}

func TestInvalidLaunch(t *testing.T) {
	valid := launchOf("8.6", 32, 32, 0)
	for text, launch := range map[string]Launch{
		"threads_per_block is 0":        launchOf("8.6", 0, 32, 0),
		"threads_per_block is -32":      launchOf("8.6", -32, 32, 0),
		"registers_per_thread is -1":    launchOf("8.6", 32, -1, 0),
		"shared_bytes_per_block is -1":  launchOf("8.6", 32, 32, -1),
		"shared_bytes_per_sm is -1":     valid.withCarveOut(-1),
		"shared_bytes_per_sm is 233472": valid.withCarveOut(228 * kib),
		"barriers_per_block is -1":      valid.withBarriers(-1),
		"barriers_per_block is 17":      valid.withBarriers(17),
	} {
		_, err := Calculate(launch)
		assert.ErrorContains(t, err, "invalid_argument: "+text)
	}
}
