package ncufixture

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// The metrics that tests set most.
const (
	Elapsed   = ".avg.pct_of_peak_sustained_elapsed"
	Duration  = "gpu__time_duration.sum"
	SMPct     = "sm__throughput" + Elapsed
	MemoryPct = "gpu__compute_memory_throughput" + Elapsed
	DRAMPct   = "gpu__dram_throughput" + Elapsed
	L2Pct     = "lts__throughput" + Elapsed
	L1Pct     = "l1tex__throughput.avg.pct_of_peak_sustained_active"
	Waves     = "launch__waves_per_multiprocessor"
	GridSize  = "launch__grid_size"

	l1DataPipe         = "l1tex__data_pipe_lsu_wavefronts"
	sharedInL1DataPipe = "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum.pct_of_peak_sustained_elapsed"
)

// Counters maps a counter's name, without its suffix, to its percentage of peak.
type Counters map[string]float64

// Launch makes a kernel launch of 4096 blocks on a made-up GPU with 80 SMs, with only a duration.
func Launch(function string, durationNS float64) Result {
	return Result{
		Function:  function,
		Demangled: function + "(float *)",
		Mangled:   fmt.Sprintf("_Z%d%sPf", len(function), function),
		Grid:      [3]uint64{4096, 1, 1},
		Block:     [3]uint64{256, 1, 1},
		Metrics: []Metric{
			{Name: "device__attribute_display_name", Value: Text("Synthetic GPU")},
			{Name: "device__attribute_compute_capability_major", Value: Uint32(8)},
			{Name: "device__attribute_compute_capability_minor", Value: Uint32(6)},
			// ncu looks units up by chip, and prints none without these. They are those of a GA102.
			{Name: "device__attribute_architecture", Value: Uint32(368)},
			{Name: "device__attribute_implementation", Value: Uint32(370)},
			{Name: "device__attribute_chip", Value: Uint32(370)},
			{Name: "device__attribute_device_index", Value: Uint32(0)},
			{Name: "device__attribute_multiprocessor_count", Value: Uint32(80)},
			{Name: Duration, Value: Double(durationNS)},
		},
	}
}

// With sets one metric.
func (r Result) With(name string, value float64) Result {
	r = r.Without(name)
	r.Metrics = append(r.Metrics, Metric{Name: name, Value: Double(value)})
	return r
}

// Without removes the metrics whose names start with prefix.
func (r Result) Without(prefix string) Result {
	hasPrefix := func(m Metric) bool { return strings.HasPrefix(m.Name, prefix) }
	r.Metrics = slices.DeleteFunc(slices.Clone(r.Metrics), hasPrefix)
	return r
}

// WithGrid sets the number of blocks and the waves that they make.
func (r Result) WithGrid(blocks uint64, waves float64) Result {
	r.Grid = [3]uint64{blocks, 1, 1}
	r = r.With(Waves, waves).Without(GridSize)
	r.Metrics = append(r.Metrics, Metric{Name: GridSize, Value: Uint64(blocks)})
	return r
}

// Busy adds the counters, their breakdown lists, and each speed-of-light figure as the maximum of its counters.
func (r Result) Busy(sm, memory Counters) Result {
	return r.
		withBreakdown(SMPct, sm).
		withBreakdown(MemoryPct, memory).
		With(DRAMPct, memory.highest("dram__")).
		With(L2Pct, memory.highest("lts__")).
		With(L1Pct, memory.highest("l1tex__"))
}

func (r Result) withBreakdown(figure string, counters Counters) Result {
	var names []string
	for _, counter := range slices.Sorted(maps.Keys(counters)) {
		names = append(names, counter+Elapsed)
		r = r.With(counter+Elapsed, counters[counter])
	}
	r = r.With(figure, counters.highest(""))
	r.Metrics = append(r.Metrics, Metric{Name: "breakdown:" + figure, Value: Text(strings.Join(names, ","))})
	return r
}

// highest is the largest value among the counters whose names start with prefix.
func (c Counters) highest(prefix string) (highest float64) {
	for name, value := range c {
		if strings.HasPrefix(name, prefix) {
			highest = max(highest, value)
		}
	}
	return highest
}

// Sample is a short made-up program: a random fill, three steps of two kernels, and a last reduction.
// The transpose has the most time, and its second launch (id 3) is its longest.
func Sample() Report {
	results := []Result{sampleFill()}
	for _, transposeNS := range []float64{1_204_480, 1_236_992, 1_211_136} {
		results = append(results, sampleTranspose(transposeNS), sampleScale())
	}
	return Report{Results: append(results, sampleReduction())}
}

func sampleFill() Result {
	launch := Launch("fill_random", 41_216).WithGrid(4096, 8.53).Busy(
		Counters{"sm__issue_active": 83.4, "sm__pipe_alu_cycles_active": 61.2},
		Counters{"dram__cycles_active": 21.7, "lts__t_sectors": 12.5, "l1tex__lsuin_requests": 9.25},
	)
	launch.PushPop = []string{"setup"}
	return launch
}

func sampleTranspose(durationNS float64) Result {
	launch := Launch("transpose_tiled", durationNS).WithGrid(65_536, 136.53).Busy(
		Counters{"sm__inst_executed_pipe_lsu": 24.3, "sm__issue_active": 9.8},
		Counters{l1DataPipe: 92.6, "dram__cycles_active": 38.2, "lts__t_sectors": 17.4},
	).With(sharedInL1DataPipe, 86.1)
	launch.PushPop = []string{"step"}
	launch.Rules = []Rule{{
		ID:          "SyntheticRule",
		Type:        4,
		Message:     "Synthetic advice, see @section:SourceCounters:Source Counters@.",
		SpeedupType: 2,
		Speedup:     54.5,
	}}
	return launch
}

func sampleScale() Result {
	launch := Launch("scale_rows", 402_048).WithGrid(16_384, 34.13).Busy(
		Counters{"sm__issue_active": 14.9},
		Counters{"dram__cycles_active": 90.3, "lts__t_sectors": 39.6, "l1tex__lsuin_requests": 12.1},
	)
	launch.PushPop = []string{"step"}
	return launch
}

func sampleReduction() Result {
	return Launch("reduce_final", 6_336).WithGrid(1, 0.0021).Busy(
		Counters{"sm__issue_active": 0.21},
		Counters{"lts__t_sectors": 1.3, "dram__cycles_active": 0.44, "l1tex__lsuin_requests": 0.1},
	)
}

// Save writes content to a new file that lasts as long as the test, and returns its path.
func Save(t testing.TB, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// SaveResults writes a report of those results, and returns its path.
func SaveResults(t testing.TB, results ...Result) string {
	t.Helper()
	return Save(t, "synthetic.ncu-rep", Report{Results: results}.Bytes())
}

// Gzip compresses content.
func Gzip(t testing.TB, content []byte) []byte {
	t.Helper()
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write(content)
	if err := errors.Join(err, writer.Close()); err != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}
