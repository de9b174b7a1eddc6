package ncurep

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/internal/loader"
	fixture "gpudiag/internal/ncufixture"
)

func read(t testing.TB, content []byte) (*ncudata.Report, error) {
	t.Helper()
	file, err := input.Open(t.Context(), fixture.Save(t, "report", content))
	if err != nil {
		return nil, err
	}
	t.Cleanup(file.Close)
	index, err := Read(t.Context(), file)
	if err != nil {
		return nil, err
	}
	return index.Report(file), nil
}

func resultsOf(t *testing.T, report *ncudata.Report, position int) (results *ncudata.Results) {
	t.Helper()
	keep := func(_ int, loaded *ncudata.Results) { results = loaded }
	require.NoError(t, report.Load(t.Context(), []int{position}, ncudata.WithInstances, keep))
	return results
}

func zstdOf(t *testing.T, content []byte) []byte {
	encoder, err := zstd.NewWriter(nil)
	require.NoError(t, err)
	return encoder.EncodeAll(content, nil)
}

func TestEveryLayoutOfOneReportReadsTheSame(t *testing.T) {
	sample := fixture.Sample()
	late := fixture.Report{Results: sample.Results, LateNames: true, CubinBytes: 5000}
	for name, content := range map[string][]byte{
		"plain":               sample.Bytes(),
		"names defined later": late.Bytes(),
		"one block":           fixture.Report{Results: sample.Results, OneBlock: true}.Bytes(),
		"zstd":                zstdOf(t, late.Bytes()),
		"gzip over zstd":      fixture.Gzip(t, zstdOf(t, sample.Bytes())),
	} {
		t.Run(name, func(t *testing.T) {
			report, err := read(t, content)
			require.NoError(t, err)
			require.Len(t, report.Launches, 8)
			assert.Equal(t, fixture.Version, report.ToolVersion)
			assert.Empty(t, report.Warnings)
			assert.Equal(t, ncudata.Launch{
				ID:         3,
				Kind:       ncudata.KernelLaunch,
				Name:       "transpose_tiled(float *)",
				Function:   "transpose_tiled",
				Mangled:    "_Z15transpose_tiledPf",
				Grid:       [3]uint64{65536, 1, 1},
				Block:      [3]uint64{256, 1, 1},
				DurationNS: ncudata.Measured(1236992),
			}, report.Launches[3])

			memory := map[int]float64{}
			keep := func(position int, results *ncudata.Results) {
				memory[position] = results.Metrics.Number(ncudata.MemoryThroughput).Value
			}
			require.NoError(t, report.Load(t.Context(), []int{7, 0, 3, 7}, ncudata.Totals, keep))
			assert.Equal(t, map[int]float64{0: 21.7, 3: 92.6, 7: 1.3}, memory)
		})
	}
}

func TestValueTypes(t *testing.T) {
	launch := fixture.Launch("k", 1)
	launch.Metrics = append(launch.Metrics,
		fixture.Metric{Name: "text", Value: fixture.Text("CachePreferNone")},
		fixture.Metric{Name: "float", Value: fixture.Float(1.5)},
		fixture.Metric{Name: "zero", Value: fixture.Uint32(0)},
		fixture.Metric{Name: "huge", Value: fixture.Uint64(1<<63 + 1)},
		fixture.Metric{Name: "nan", Value: fixture.Double(math.NaN())},
		fixture.Metric{Name: "inf", Value: fixture.Double(math.Inf(1))},
		fixture.Metric{
			Name: "series",
			Instances: [][2]fixture.Value{
				{fixture.Text("FFMA"), fixture.Uint64(7)},
				{fixture.Uint64(16), fixture.Double(0.5)},
			},
		},
		fixture.Metric{Name: fixture.Duration, Value: fixture.Uint64(2)},
		fixture.Metric{Name: "float", Value: fixture.Double(math.NaN())}, // does not replace a number
	)
	report, err := read(t, fixture.Report{Results: []fixture.Result{launch, fixture.Launch("other", 9)}}.Bytes())
	require.NoError(t, err)
	metrics := resultsOf(t, report, 0).Metrics
	resultsOf(t, report, 1) // must not disturb the instances of the first

	for name, want := range map[string]ncudata.Value{
		"text":           {Text: "CachePreferNone"},
		"float":          {Number: ncudata.Measured(1.5)},
		"zero":           {Number: ncudata.Measured(0)},
		"huge":           {Number: ncudata.Measured(1 << 63), Text: "9223372036854775809"},
		"nan":            {Text: "NaN"},
		"inf":            {Text: "+Inf"},
		"series":         {},
		fixture.Duration: {Number: ncudata.Measured(2)}, // stored twice; the later value counts
	} {
		metric, found := metrics.Find(name)
		assert.True(t, found, name)
		assert.Equal(t, want, metric.Value, name)
	}
	assert.Equal(t, ncudata.Measured(2), report.Launches[0].DurationNS)

	series, _ := metrics.Find("series")
	var instances []ncudata.Value
	for key, value := range series.Instances {
		instances = append(instances, key, value)
	}
	assert.Equal(t, []ncudata.Value{
		{Text: "FFMA"},
		{Number: ncudata.Measured(7)},
		{Number: ncudata.Measured(16)},
		{Number: ncudata.Measured(0.5)},
	}, instances)
}

func TestEveryKindOfResultHasMetricsRulesAndRanges(t *testing.T) {
	var results []fixture.Result
	for kind := fixture.Kernel; kind <= fixture.Graph; kind++ {
		result := fixture.Launch("k", float64(100+kind))
		result.Kind = kind
		result.PushPop = []string{"outer", "inner"}
		result.StartEnd = []string{"epoch"}
		result.ClockLockFailed = true
		result.Rules = []fixture.Rule{
			{ID: "A", Message: "whole", Type: 4, SpeedupType: 2, Speedup: 30},
			{ID: "B", Message: "old", Type: 2},
		}
		results = append(results, result)
	}
	report, err := read(t, fixture.Report{Results: results, OneBlock: true}.Bytes())
	require.NoError(t, err)
	kinds := []ncudata.Kind{ncudata.KernelLaunch, ncudata.Range, ncudata.CommandList, ncudata.Graph}
	for position, kind := range kinds {
		assert.Equal(t, kind, report.Launches[position].Kind)
		assert.Equal(t, ncudata.Measured(float64(100+position)), report.Launches[position].DurationNS)
		got := resultsOf(t, report, position)
		assert.Equal(t, []string{"outer", "inner", "epoch"}, got.NVTX)
		assert.True(t, got.ClockLockFailed)
		assert.Equal(t, []ncudata.Rule{
			{
				ID:          "A",
				Severity:    ncudata.Optimization,
				Message:     "whole",
				SpeedupPct:  ncudata.Measured(30),
				WholeKernel: true,
			},
			{ID: "B", Severity: ncudata.Warning, Message: "old"},
		}, got.Rules)
	}
	assert.Equal(t, "graph", report.Launches[3].Name)
}

func TestAMissingDemangledNameIsWorkedOut(t *testing.T) {
	mangled := fixture.Launch("Kernel", 1)
	plain := fixture.Launch("triton_poi_0", 1)
	mangled.Demangled = ""
	mangled.Mangled = "_ZN7cutlass6KernelI4GemmEEvPf"
	plain.Demangled = ""
	plain.Mangled = "triton_poi_0"
	report, err := read(t, fixture.Report{Results: []fixture.Result{mangled, plain}}.Bytes())
	require.NoError(t, err)
	assert.Equal(t, "cutlass::Kernel<Gemm>", report.Launches[0].ShownName())
	assert.Equal(t, "triton_poi_0", report.Launches[1].ShownName())
}

func TestACutAnywhereIsMalformedOrLosesOnlyWholeBlocks(t *testing.T) {
	results := []fixture.Result{fixture.Launch("a", 1), fixture.Launch("b", 2)}
	for _, late := range []bool{false, true} {
		whole := fixture.Report{Results: results, LateNames: late, CubinBytes: 20}.Bytes()
		var readable []int
		for size := 5; size < len(whole); size++ {
			if report, err := read(t, whole[:size]); err != nil {
				require.Equal(t, analysis.Malformed, analysis.Coded(err).Code, "cut at %d: %v", size, err)
			} else {
				readable = append(readable, len(report.Launches))
			}
		}
		// The format has no trailer, so a cut between blocks shows only if names are missing.
		assert.Equal(t, map[bool][]int{false: {0, 1, 2}, true: {0}}[late], readable)
	}
}

func TestDamageHasACode(t *testing.T) {
	sample := fixture.Sample().Bytes()
	const fileHeaderSize = 10
	packed := zstdOf(t, sample)
	header := slices.Clip(sample[:fileHeaderSize])
	for name, content := range map[string][]byte{
		"a length past the end":             binary.LittleEndian.AppendUint32(header, 1<<32-1),
		"the same in a compressed file":     zstdOf(t, binary.LittleEndian.AppendUint32(header, 400<<20)),
		"a tail of zeros after a crash":     append(slices.Clone(sample), make([]byte, 4096)...),
		"line ends converted":               bytes.ReplaceAll(sample, []byte("\n"), []byte("\r\n")),
		"compressed and then cut":           packed[:len(packed)/2],
		"more results than the block holds": append(header, 6, 0, 0, 0, 0x10, 0xff, 0xff, 0xff, 0xff, 0x0f),
	} {
		_, err := read(t, content)
		require.Error(t, err, name)
		assert.Equal(t, analysis.Malformed, analysis.Coded(err).Code, "%s: %v", name, err)
	}
}

func TestANewerFormatIsReadWithWarnings(t *testing.T) {
	content := fixture.Sample().Bytes()
	content[9] = 8                                                // the container's version
	content = append(content, 2, 0, 0, 0, 0x28, 3, 'n', 'e', 'w') // a block with a payload of no known kind
	report, err := read(t, content)
	require.NoError(t, err)
	assert.Len(t, report.Launches, 8)
	assert.Contains(t, fmt.Sprint(report.Warnings), "format version 8")
	assert.Contains(t, fmt.Sprint(report.Warnings), "Skipped records")
}

func FuzzRead(f *testing.F) {
	f.Add(fixture.Report{Results: fixture.Sample().Results[:2], LateNames: true, CubinBytes: 8}.Bytes())
	f.Fuzz(func(t *testing.T, content []byte) {
		report, err := read(t, content)
		for position := 0; err == nil && position < len(report.Launches); position++ {
			assert.NotEmpty(t, report.Launches[position].Name)
			report.Launches[position].FunctionName()
			err = report.Load(t.Context(), []int{position}, ncudata.WithInstances, func(int, *ncudata.Results) {})
		}
		if err != nil {
			assert.NotEqual(t, analysis.Internal, analysis.Coded(err).Code, err)
		}
	})
}

func TestACompressedReportIsHeldOnlyUpToALimit(t *testing.T) {
	launch := fixture.Report{Results: []fixture.Result{fixture.Launch("k", 7)}, CubinBytes: 20 << 20}.Bytes()
	const fileHeaderSize = 10
	start := zstdOf(t, launch[:fileHeaderSize])
	frame := zstdOf(t, launch[fileHeaderSize:])
	for launches, isHeld := range map[int]bool{9: true, 10: false} {
		path := fixture.Save(t, "report", slices.Concat(start, bytes.Repeat(frame, launches)))
		file, err := input.Open(t.Context(), path)
		require.NoError(t, err)
		t.Cleanup(file.Close)
		index, err := Read(t.Context(), file)
		require.NoError(t, err)
		assert.Less(t, index.MemoryBytes(), int64(1<<20), "only a server gets a second question")

		index, err = Read(loader.New().Begin(t.Context()), file)
		require.NoError(t, err)
		assert.Equal(t, isHeld, index.MemoryBytes() > 1<<20, launches)
		last := resultsOf(t, index.Report(file), launches-1)
		assert.Equal(t, ncudata.Measured(7), last.Metrics.Number(ncudata.Duration))
	}
}
