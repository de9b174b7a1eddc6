package ncu

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/nculog"
	fixture "gpudiag/internal/ncufixture"
)

// chips has one of each generation from Turing on, and a Jetson.
var chips = []string{"tu104", "ga100", "ga102", "ga10b", "ad102", "gh100", "gb100", "gb202"}

func TestTheRealNcuKnowsOurMetricNames(t *testing.T) {
	ncu := fixture.Real(t, "ncu")
	// All but Pascal's names.
	counters := slices.Concat(
		ncudata.Duration[:2], ncudata.SMThroughput[:1], ncudata.MemoryThroughput[:1], ncudata.DRAMThroughput[:2],
		ncudata.L2Throughput[:1], ncudata.L1Throughput[:2], ncudata.MemoryPipes, ncudata.InstructionPipes,
		ncudata.L1Wavefronts, ncudata.SharedL1Wavefronts,
	)
	counters = append(counters, slices.Concat(ncudata.ArithmeticPipes...)...)
	var everything []string
	for _, chip := range chips {
		isJetsonDRAM := func(name string) bool { return chip == "ga10b" && strings.Contains(name, "dram") }
		wanted := slices.DeleteFunc(slices.Clone(counters), isJetsonDRAM)
		names := fixture.MetricNames(t, ncu, chip, wanted)
		for _, name := range wanted {
			assert.True(t, slices.Contains(names, name), "%s on %s", name, chip)
		}
		everything = append(everything, strings.Fields(fixture.Output(t, ncu, "--query-metrics", "--chip", chip))...)
	}
	for _, c := range slices.Concat(memoryContributors, smContributors) {
		hasPrefix := func(name string) bool { return strings.HasPrefix(name+".", c.prefix) }
		assert.True(t, slices.ContainsFunc(everything, hasPrefix), c.prefix)
	}
	attributes := slices.Concat(
		strings.Fields(fixture.Output(t, ncu, "--query-metrics-collection", "launch", "--chip", "gh100")),
		strings.Fields(fixture.Output(t, ncu, "--query-metrics-collection", "device", "--chip", "gh100")),
	)
	// ncu lists none of the driver's own attributes: the multiprocessor count and the compute capability.
	for _, name := range slices.Concat(ncudata.Waves, ncudata.GridSize, ncudata.SMCount[:1], ncudata.DeviceName) {
		assert.True(t, slices.Contains(attributes, name), name)
	}
}

func TestTheRealNcuKnowsANameForEachOfTheRulesCounters(t *testing.T) {
	ncu := fixture.Real(t, "ncu")
	quantities := []ncudata.Quantity{
		ncudata.ElapsedCycles, ncudata.SMActiveCycles, ncudata.BusiestSMCycles, ncudata.IdlestSMCycles,
		ncudata.SMClock, ncudata.IssueActive, ncudata.FMAPipe, ncudata.FP64Pipe, ncudata.TensorPipe,
		ncudata.TensorFloat, ncudata.TensorInteger, ncudata.AtomicUnit, ncudata.AchievedOccupancy,
		ncudata.CyclesPerInstruction, ncudata.ThreadsPerWarp,
		ncudata.Instructions[:2], ncudata.L1HitRate, ncudata.L2HitRate, ncudata.StoreHitRate, ncudata.L2Sectors,
		ncudata.SystemFillsPerSecond, ncudata.LoadSectors, ncudata.StoreSectors, ncudata.LoadRequests,
		ncudata.StoreRequests, ncudata.AtomicRequests, ncudata.ReductionRequests, ncudata.SharedAtomics,
		ncudata.StoreBytesPerSector, ncudata.BranchEfficiency, ncudata.LoadBytesPerSector, ncudata.LoadSectorUse,
		ncudata.SectorsPerLoad, ncudata.GlobalLoads[1:], ncudata.GlobalStores[1:], ncudata.LocalLoads[1:],
		ncudata.LocalStores[1:],
		ncudata.Operations("ffma", perCycle), ncudata.Operations("dfma", peakPerCycle),
		{ncudata.StallCyclesPrefix + barrier + ncudata.StallCyclesSuffix},
		{ncudata.StallSharePrefix + barrier + ncudata.StallShareSuffix},
	}
	inDRAM := []ncudata.Quantity{
		ncudata.DRAMClock,
		ncudata.DRAMBytesPerSecond,
		ncudata.DRAMBytesRead,
		ncudata.DRAMBytesWritten,
		ncudata.DRAMPeakPerCycle,
	}
	for _, chip := range []string{"tu104", "ga10b", "gh100", "gb100", "gb202"} {
		t.Run(chip, func(t *testing.T) {
			t.Parallel()
			wanted := slices.Concat(quantities, inDRAM)
			if chip == "ga10b" {
				wanted = quantities
			}
			counters := strings.Fields(fixture.Output(t, ncu, "--query-metrics", "--chip", chip))
			existing := slices.DeleteFunc(slices.Concat(wanted...), func(name string) bool {
				counter, _, _ := strings.Cut(name, ".")
				return !slices.Contains(counters, counter)
			})
			names := fixture.MetricNames(t, ncu, chip, existing)
			for _, quantity := range wanted {
				exists := func(name string) bool { return slices.Contains(names, name) }
				assert.True(t, slices.ContainsFunc(quantity, exists), quantity)
			}
		})
	}
	bySource := strings.Fields(fixture.Output(t, ncu, "--query-metrics-collection", "source", "--chip", "gh100"))
	for _, quantity := range []ncudata.Quantity{
		ncudata.GlobalSectors, ncudata.IdealGlobalSectors, ncudata.LocalSectors, ncudata.SharedWavefronts,
		ncudata.IdealSharedWavefronts, ncudata.WarpExecutions, ncudata.ThreadExecutions,
		ncudata.ThreadExecutionsOn, ncudata.DivergentBranches, ncudata.MemorySpace, ncudata.AccessKind,
		ncudata.AccessSize,
	} {
		assert.Contains(t, bySource, quantity[0])
	}
	sections := strings.Fields(fixture.Output(t, ncu, "--list-sections"))
	advised := []string{
		"Occupancy", "LaunchStats", "WorkloadDistribution", "WarpStateStats", "PmSampling",
		"MemoryWorkloadAnalysis", "SourceCounters", "SpeedOfLight_RooflineChart",
	}
	assert.Subset(t, sections, advised)
}

func TestTheRealNcuAcceptsTheCommandsThatWeAdvise(t *testing.T) {
	fixture.Real(t, "ncu")
	failed := idle().Without(fixture.SMPct)
	failed.Metrics = append(failed.Metrics, fixture.Metric{Name: fixture.SMPct, Value: fixture.Text("nan")})
	steps := ClassifyNumbers(new(1.0), new(1.0), nil).NextSteps
	for _, launch := range []fixture.Result{idle(), failed, fixture.Launch("copy[v1]", 1)} {
		steps = append(steps, analyze(t, Selection{Report: fixture.SaveResults(t, launch)}).NextSteps...)
	}
	steps = append(steps, analyze(t, Selection{
		Report: "../../testdata/synthetic_details_en_US.csv",
		ID:     new(0),
	}).NextSteps...)
	steps = slices.Concat(steps,
		plotted(t, idle(), "").NextSteps,
		plotted(t, sampledAs(smSeries, level(9, 3)), "").NextSteps,
		hotspotsOf(t, latencyBound().Sampled(nil), HotspotQuery{}).NextSteps,
	)
	classified, err := Classify(t.Context(), Selection{
		Report: "../../testdata/synthetic_details_en_US.csv",
		ID:     new(0),
	})
	require.NoError(t, err)
	steps = append(steps, classified.NextSteps...)
	require.Len(t, steps, 9)
	report := fixture.Save(t, "synthetic.ncu-rep", fixture.Sample().Bytes())
	for _, step := range steps {
		_, command, found := strings.Cut(step, ": ncu ")
		require.True(t, found, step)
		arguments := strings.NewReplacer("PROGRAM", "true", "REPORT", report).Replace(command)
		shell := exec.CommandContext(t.Context(), "sh", "-c", "ncu "+arguments)
		shell.Dir = t.TempDir()
		output, _ := shell.CombinedOutput() // without a GPU, even a good command line fails
		var log nculog.Log
		for line := range strings.Lines(string(output)) {
			log.Add(line)
		}
		failure, _ := log.Failure()
		assert.Contains(t, []string{"", "no_driver", "no_kernels"}, string(failure.Code), "%s: %s", step, output)
	}
}
