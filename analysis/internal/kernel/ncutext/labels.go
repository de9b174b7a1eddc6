package ncutext

import (
	"strings"

	"gpudiag/analysis/internal/kernel/ncudata"
)

const (
	elapsed = ncudata.OfElapsed
	active  = ncudata.OfActive
)

// metricOfLabel names the metric behind each label of a details page, in lower case, across versions.
// A label whose metric changed between versions ("SM Busy", "Issue Slots Busy") is not here, and keeps its own name.
var metricOfLabel = map[string]string{
	"duration":                "gpu__time_duration.sum",
	"elapsed cycles":          "gpc__cycles_elapsed.max",
	"sm active cycles":        "sm__cycles_active.avg",
	"sm frequency":            "gpc__cycles_elapsed.avg.per_second",
	"dram frequency":          "dram__cycles_elapsed.avg.per_second",
	"memory frequency":        "dram__cycles_elapsed.avg.per_second",
	"compute (sm) throughput": "sm__throughput" + elapsed,
	"compute throughput":      "sm__throughput" + elapsed,
	"compute (sm) [%]":        "sm__throughput" + elapsed,
	"sm [%]":                  "sm__throughput" + elapsed,
	"sol sm":                  "sm__throughput" + elapsed,
	"memory throughput":       "gpu__compute_memory_throughput" + elapsed,
	"memory [%]":              "gpu__compute_memory_throughput" + elapsed,
	"sol memory":              "gpu__compute_memory_throughput" + elapsed,
	"dram throughput":         "gpu__dram_throughput" + elapsed,
	"sol dram":                "gpu__dram_throughput" + elapsed,
	"sol fb":                  "gpu__dram_throughput" + elapsed,
	"l1/tex cache throughput": "l1tex__throughput" + active,
	"sol l1/tex cache":        "l1tex__throughput" + active,
	"sol tex":                 "l1tex__throughput" + active,
	"l2 cache throughput":     "lts__throughput" + elapsed,
	"sol l2 cache":            "lts__throughput" + elapsed,
	"sol l2":                  "lts__throughput" + elapsed,

	"executed ipc active":  "sm__inst_executed.avg.per_cycle_active",
	"executed ipc elapsed": "sm__inst_executed.avg.per_cycle_elapsed",
	"issued ipc active":    "sm__inst_issued.avg.per_cycle_active",

	"mem busy":        "gpu__compute_memory_access_throughput" + elapsed,
	"max bandwidth":   "gpu__compute_memory_request_throughput" + elapsed,
	"mem pipes busy":  "sm__memory_throughput" + elapsed,
	"l1/tex hit rate": "l1tex__t_sector_hit_rate.pct",
	"l1 hit rate":     "l1tex__t_sector_hit_rate.pct",
	"l2 hit rate":     "lts__t_sector_hit_rate.pct",

	"active warps per scheduler":   "smsp__warps_active.avg.per_cycle_active",
	"eligible warps per scheduler": "smsp__warps_eligible.avg.per_cycle_active",
	"issued warp per scheduler":    "smsp__issue_active.avg.per_cycle_active",
	"no eligible":                  "smsp__issue_inst0" + active,
	"one or more eligible":         "smsp__issue_active" + active,

	"avg. active threads per warp":             "smsp__thread_inst_executed_per_inst_executed.ratio",
	"avg. not predicated off threads per warp": "smsp__thread_inst_executed_pred_on_per_inst_executed.ratio",
	"warp cycles per executed instruction":     "smsp__average_warps_active_per_inst_executed.ratio",
	"warp cycles per issued instruction":       "smsp__average_warp_latency_per_inst_issued.ratio",

	"executed instructions":                    "smsp__inst_executed.sum",
	"issued instructions":                      "smsp__inst_issued.sum",
	"avg. executed instructions per scheduler": "smsp__inst_executed.avg",
	"avg. issued instructions per scheduler":   "smsp__inst_issued.avg",
	"branch instructions":                      "smsp__inst_executed_op_branch.sum",
	"branch efficiency":                        "smsp__sass_average_branch_targets_threads_uniform.pct",
	"avg. divergent branches":                  "smsp__sass_branch_targets_threads_divergent.avg",
	"local memory spilling requests":           "derived__local_spilling_requests",

	"# sms":                            "launch__sm_count",
	"# tpcs":                           "launch__tpc_count",
	"enabled tpc ids":                  "launch__tpc_enabled",
	"block size":                       "launch__block_size",
	"grid size":                        "launch__grid_size",
	"cluster size":                     "launch__cluster_size",
	"threads":                          "launch__thread_count",
	"stack size":                       "launch__stack_size",
	"registers per thread":             "launch__registers_per_thread",
	"function cache configuration":     "launch__func_cache_config",
	"shared memory configuration size": "launch__shared_mem_config_size",
	"driver shared memory per block":   "launch__shared_mem_per_block_driver",
	"dynamic shared memory per block":  "launch__shared_mem_per_block_dynamic",
	"static shared memory per block":   "launch__shared_mem_per_block_static",
	"uses green context":               "launch__uses_green_context",
	"waves per sm":                     "launch__waves_per_multiprocessor",

	"achieved occupancy":              "sm__warps_active" + active,
	"achieved active warps per sm":    "sm__warps_active.avg.per_cycle_active",
	"theoretical occupancy":           "sm__maximum_warps_per_active_cycle_pct",
	"theoretical active warps per sm": "sm__maximum_warps_avg_per_active_cycle",
	"block limit sm":                  "launch__occupancy_limit_blocks",
	"block limit barriers":            "launch__occupancy_limit_barriers",
	"block limit registers":           "launch__occupancy_limit_registers",
	"block limit shared mem":          "launch__occupancy_limit_shared_mem",
	"block limit warps":               "launch__occupancy_limit_warps",
}

// breakdownUnits undoes the labels that ncu makes for breakdown rows: "L1: Lsuin Requests" is l1tex__lsuin_requests.
var breakdownUnits = map[string]string{
	"sm": "sm", "l1": "l1tex", "l2": "lts", "dram": "dram", "idc": "idc", "gpu": "gpu", "syslts": "syslts",
}

// nameOf returns the metric that a row stands for, and the row's label if it had one.
func nameOf(printed, unit string) (name, label string) {
	if label, name, ok := cutLabelAndName(printed); ok {
		return name, label
	}
	if isMetricName(printed) {
		if printed == strings.ToUpper(printed) {
			return strings.ToLower(printed), ""
		}
		return printed, ""
	}
	if name, ok := metricBehind(strings.ToLower(printed), unit); ok {
		return name, printed
	}
	return printed, ""
}

// cutLabelAndName splits what --print-metric-name label-name gives: "Duration (gpu__time_duration.sum)".
func cutLabelAndName(printed string) (label, name string, ok bool) {
	const opening = " ("
	inner, isClosed := strings.CutSuffix(printed, ")")
	at := strings.LastIndex(inner, opening)
	if !isClosed || at <= 0 {
		return "", "", false
	}
	name = inner[at+len(opening):]
	return inner[:at], name, isMetricName(name)
}

// metricBehind returns the metric for a label in lower case.
func metricBehind(label, unit string) (string, bool) {
	isPercent := unit == "%"
	if label == "memory throughput" && unit == "byte/s" {
		return "dram__bytes.sum.per_second", true // two sections use this label
	}
	if name, ok := metricOfLabel[label]; ok && (isPercent || !strings.Contains(name, "pct")) {
		return name, true
	}
	if isPercent {
		return breakdownMetric(label)
	}
	return stallMetric(label)
}

func stallMetric(label string) (string, bool) {
	reason, isStall := strings.CutPrefix(label, "stall ")
	if !isStall && label != "selected" {
		return "", false
	}
	return ncudata.StallCyclesPrefix + strings.ReplaceAll(reason, " ", "_") + ncudata.StallCyclesSuffix, true
}

func breakdownMetric(label string) (string, bool) {
	prefix, counter, _ := strings.Cut(strings.TrimPrefix(label, "sol "), ": ")
	hardware, ok := breakdownUnits[prefix]
	if !ok || counter == "" {
		return "", false
	}
	if strings.HasPrefix(counter, "dram ") {
		hardware = "fbpa"
	}
	return hardware + "__" + strings.ReplaceAll(counter, " ", "_") + elapsed, true
}

func isLabel(text string) bool {
	_, ok := metricOfLabel[strings.ToLower(text)]
	return ok
}

func isMetricName(text string) bool {
	return strings.Contains(text, "_") && !strings.Contains(text, " ")
}
