package ncudata

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestUnitOf(t *testing.T) {
	for name, want := range map[string]string{
		"gpu__time_duration.sum":                                  "ns",
		"sm__throughput" + OfElapsed:                              "%",
		"lts__t_sector_hit_rate.pct":                              "%",
		"dram__bytes_read.sum":                                    "byte",
		"dram__bytes.sum.per_second":                              "byte/s",
		"dram__bytes.sum.peak_sustained":                          "byte/cycle",
		"gpc__cycles_elapsed.avg.per_second":                      "hz",
		"sm__inst_executed.avg.per_cycle_active":                  "inst/cycle",
		"sm__warps_active.avg.per_cycle_active":                   "warp",
		"SM_B.TriageCompute.l1tex__t_sectors.sum":                 "sector",
		"derived__memory_l2_theoretical_sectors_global_excessive": "sector",
		"launch__shared_mem_per_block_static":                     "byte/block",
		"l1tex__data_pipe_lsu_wavefronts.sum":                     "",
		"launch__grid_size":                                       "",
		"smsp__thread_inst_executed_per_inst_executed.ratio":      "",
		"": "",
	} {
		assert.Equal(t, want, UnitOf(name), name)
	}
}

func TestKernelsAreRankedByTotalTime(t *testing.T) {
	report := NewReport([]Launch{
		{Name: "untimed"}, {Name: "once", DurationNS: Measured(10)},
		{Name: "often"}, {Name: "often", DurationNS: Measured(7)}, {Name: "often", DurationNS: Measured(7)},
	}, nil)
	assert.Equal(t, []Kernel{
		{Positions: []int{2, 3, 4}, Longest: 3, LaunchCount: 3, TotalNS: Measured(14)},
		{Positions: []int{1}, Longest: 1, LaunchCount: 1, TotalNS: Measured(10)},
		{Positions: []int{0}, Longest: 0, LaunchCount: 1},
	}, report.Kernels())
}
