package ncudata

import "strings"

// exactUnits are for names that follow no rule.
var exactUnits = map[string]string{
	"launch__registers_per_thread":           "register/thread",
	"launch__registers_per_thread_allocated": "register/thread",
	"launch__shared_mem_config_size":         "byte",
	"launch__sm_count":                       "SM",
	"launch__thread_count":                   "thread",
	"profiler__pmsampler_interval_time":      "ns",
	"inst_executed":                          "inst",
}

// countedUnits maps a word in a counter's name to what it counts. The earliest word in the name wins,
// since the later ones qualify it: sectors_op_red_bytes would count sectors.
// An empty unit marks things that ncu gives no unit.
var countedUnits = map[string]string{
	"bytes": "byte", "sectors": "sector", "cycles": "cycle", "requests": "request", "inst": "inst",
	"warps": "warp", "duration": "ns", "wavefronts": "", "ops": "", "conflicts": "",
}

// UnitOf works out a metric's base unit from its name, because a binary report stores none.
// It returns "" for plain counts and ratios, and wherever the name leaves doubt.
func UnitOf(name string) string {
	if unit, ok := exactUnits[name]; ok {
		return unit
	}
	base, suffix, _ := strings.Cut(CounterOf(name), ".")
	switch {
	case strings.Contains(suffix, "pct"), strings.HasSuffix(base, "_pct"):
		return "%"
	case strings.HasPrefix(base, "launch__shared_mem_per_block"):
		return "byte/block"
	case strings.HasPrefix(base, "launch__occupancy_limit_"):
		return "block"
	case strings.HasPrefix(base, "memory_l2_theoretical_sectors_"),
		strings.HasPrefix(base, "derived__memory_l2_theoretical_sectors_"):
		return "sector"
	case strings.Contains(base, "_bytes_per_sector_"):
		return "byte/sector"
	case strings.HasPrefix(base, "smsp__pcsamp_warps_issue_stalled_"):
		return "warp"
	case strings.HasPrefix(base, "sass__inst_executed"):
		return "inst"
	case strings.HasPrefix(base, "gpu__time_duration"):
		return "ns"
	}
	rollup, rate, _ := strings.Cut(suffix, ".")
	switch rollup {
	case "sum", "avg", "min", "max":
		return withRate(countedUnit(base), rate)
	}
	return ""
}

// CounterOf drops the prefix or dotted group that a PM-sampling name has before its counter.
func CounterOf(name string) string {
	beforeCounter, _, found := strings.Cut(name, "__")
	if !found {
		return name
	}
	return name[strings.LastIndexAny(beforeCounter, ".:")+1:]
}

func countedUnit(base string) string {
	for word := range strings.SplitSeq(base, "_") {
		if unit, ok := countedUnits[word]; ok {
			return unit
		}
	}
	return ""
}

func withRate(unit, rate string) string {
	perCycle := strings.HasPrefix(rate, "per_cycle_") || rate == "peak_sustained"
	switch {
	case unit == "" || rate == "":
		return unit
	case strings.HasSuffix(rate, "per_second") && unit == "cycle":
		return "hz"
	case strings.HasSuffix(rate, "per_second"):
		return unit + "/s"
	case perCycle && unit == "warp":
		return "warp" // the counter adds up the resident warps on every cycle
	case perCycle && unit != "cycle":
		return unit + "/cycle"
	}
	return ""
}
