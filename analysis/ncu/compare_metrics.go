package ncu

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"gpudiag/analysis/internal/answer/page"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
)

const (
	// A percentage has moved at minMovedPoints, and a count at minMovedShare of the larger value.
	minMovedPoints = 5
	minMovedShare  = 0.1
	// minMovedPartShare of the whole is what an opcode's count or a line's time has to move by.
	minMovedPartShare = 0.03
)

// The most rows of each kind that an answer has room for.
const (
	maxMetricChanges   = 12
	maxStallChanges    = 3
	maxMatchingMetrics = 16
	maxOpcodeChanges   = 6
)

// A trackedMetric is one whose movement has a plain meaning.
type trackedMetric struct {
	name    string
	unit    string
	measure func(*launchProfile) ncudata.Number
	fell    string
	rose    string
}

func storedMetric(quantity ncudata.Quantity) func(*launchProfile) ncudata.Number {
	return func(p *launchProfile) ncudata.Number { return p.number(quantity) }
}

// trackedMetrics has the work done first, since that is what a change to the code moves directly. Rates follow from it.
var trackedMetrics = []trackedMetric{
	{
		name:    "instructions",
		unit:    "inst",
		measure: storedMetric(ncudata.Instructions),
		fell:    "Fewer instructions executed.",
		rose:    "More instructions executed.",
	},
	{
		name:    "dram_bytes",
		unit:    "byte",
		measure: (*launchProfile).dramBytes,
		fell:    "Less DRAM traffic.",
		rose:    "More DRAM traffic.",
	},
	{
		name:    "excess_sectors_pct",
		unit:    "%",
		measure: func(p *launchProfile) ncudata.Number { return p.sectors.excessPct() },
		fell:    "Better coalescing.",
		rose:    "Worse coalescing.",
	},
	{
		name:    "excess_wavefronts_pct",
		unit:    "%",
		measure: func(p *launchProfile) ncudata.Number { return p.wavefronts.excessPct() },
		fell:    "Fewer bank conflicts.",
		rose:    "More bank conflicts.",
	},
	{
		name:    "local_loads_and_stores",
		unit:    "inst",
		measure: (*launchProfile).localAccesses,
		fell:    "Less local-memory traffic.",
		rose:    "More local-memory traffic: spills or stack arrays.",
	},
	{
		name:    "atomics",
		unit:    "inst",
		measure: (*launchProfile).atomics,
		fell:    "Fewer atomics.",
		rose:    "More atomics.",
	},
	{
		name:    "active_threads_per_warp",
		unit:    "thread",
		measure: (*launchProfile).activeThreads,
		fell:    "More divergence.",
		rose:    "Less divergence.",
	},
	{
		name:    "fp64_pipe_pct",
		unit:    "%",
		measure: storedMetric(ncudata.FP64Pipe),
		fell:    "Lower FP64 utilization.",
		rose:    "Higher FP64 utilization.",
	},
	{
		name:    "tensor_pct",
		unit:    "%",
		measure: storedMetric(ncudata.TensorPipe),
		fell:    "Lower tensor-core utilization.",
		rose:    "Higher tensor-core utilization.",
	},
	{
		name:    "dram_pct",
		unit:    "%",
		measure: storedMetric(ncudata.DRAMThroughput),
		fell:    "DRAM is further from peak.",
		rose:    "DRAM is closer to peak.",
	},
	{
		name:    "sm_pct",
		unit:    "%",
		measure: storedMetric(ncudata.SMThroughput),
		fell:    "The busiest SM pipe is further from peak.",
		rose:    "The busiest SM pipe is closer to peak.",
	},
	{
		name:    "memory_pct",
		unit:    "%",
		measure: storedMetric(ncudata.MemoryThroughput),
		fell:    "The busiest memory unit is further from peak.",
		rose:    "The busiest memory unit is closer to peak.",
	},
	{
		name:    "registers_per_thread",
		unit:    "register",
		measure: storedMetric(ncudata.Registers),
		fell:    "More warps may fit.",
		rose:    "Fewer warps may fit.",
	},
	{
		name:    "shared_bytes_per_block",
		unit:    "byte",
		measure: (*launchProfile).sharedBytes,
		fell:    "More blocks may fit.",
		rose:    "Fewer blocks may fit.",
	},
	{
		name:    "achieved_occupancy_pct",
		unit:    "%",
		measure: storedMetric(ncudata.AchievedOccupancy),
		fell:    "Fewer warps to hide latency.",
		rose:    "More warps to hide latency.",
	},
	{
		name:    "sm_idle_pct",
		unit:    "%",
		measure: (*launchProfile).smIdlePct,
		fell:    "Better load balance across SMs.",
		rose:    "More SM idle time.",
	},
	{
		name:    "l1_hit_pct",
		unit:    "%",
		measure: storedMetric(ncudata.L1HitRate),
		fell:    "Lower L1 hit rate, which is fine if fewer accesses are redundant.",
		rose:    "Higher L1 hit rate.",
	},
	{
		name:    "l2_hit_pct",
		unit:    "%",
		measure: storedMetric(ncudata.L2HitRate),
		fell:    "Lower L2 hit rate, which is fine if fewer accesses are redundant.",
		rose:    "Higher L2 hit rate.",
	},
}

func (m trackedMetric) hasMoved(before, after ncudata.Number) bool {
	if !before.Known || !after.Known || before == after {
		return false
	}
	moved := math.Abs(after.Value - before.Value)
	if m.unit == "%" {
		return moved >= minMovedPoints
	}
	return moved >= max(before.Value, after.Value)*minMovedShare
}

func (c comparison) metricChanges() (changes []Change) {
	for _, metric := range trackedMetrics {
		before := metric.measure(c.before.launchProfile)
		after := metric.measure(c.after.launchProfile)
		if !metric.hasMoved(before, after) {
			continue
		}
		meaning := metric.rose
		if after.Value < before.Value {
			meaning = metric.fell
		}
		changes = append(changes, Change{
			Name:      metric.name,
			Baseline:  rounded(before),
			Candidate: rounded(after),
			Unit:      metric.unit,
			Meaning:   meaning,
		})
	}
	stalls := c.stallChanges()
	return append(page.First(changes, maxMetricChanges-len(stalls)), stalls...)
}

// stallChanges compares cycles and not shares: when one stall goes, every other share rises.
func (c comparison) stallChanges() (changes []Change) {
	if !c.before.stalls.complete || !c.after.stalls.complete {
		return nil
	}
	leastCycles := max(c.before.stalls.cycles.Value, c.after.stalls.cycles.Value) * minMovedShare
	for _, share := range c.before.stalls.shares {
		before := c.before.stalls.cyclesOf(share.reason)
		after := c.after.stalls.cyclesOf(share.reason)
		hasMoved := before.Known && after.Known && math.Abs(after.Value-before.Value) >= leastCycles
		if !hasMoved || share.reason == selected {
			continue
		}
		direction := "Fewer"
		if after.Value > before.Value {
			direction = "More"
		}
		changes = append(changes, Change{
			Name:      "stall_" + phrase.Shorten(share.reason, maxShortText),
			Baseline:  rounded(before),
			Candidate: rounded(after),
			Unit:      "cycle/inst",
			Meaning:   fmt.Sprintf("%s cycles in which warps %s.", direction, meaningOf(share.reason)),
		})
	}
	return largestMoves(changes, maxStallChanges, func(change Change) float64 {
		return *change.Candidate - *change.Baseline
	})
}

// largestMoves keeps the changes with the largest delta in either direction, largest first.
func largestMoves[Row any](changes []Row, most int, delta func(Row) float64) []Row {
	slices.SortStableFunc(changes, func(a, b Row) int { return cmp.Compare(math.Abs(delta(b)), math.Abs(delta(a))) })
	return page.First(changes, most)
}

// matchingMetricChanges lists the stored metrics of either side that match, moved or not.
func (c comparison) matchingMetricChanges(pattern *regexp.Regexp) (changes []Change, warnings []string) {
	var names []string
	for _, metric := range slices.Concat(c.before.results.Metrics, c.after.results.Metrics) {
		if metric.Number.Known && pattern.MatchString(metric.Name) {
			names = append(names, metric.Name)
		}
	}
	names = sortedSet(names)
	for _, name := range page.First(names, maxMatchingMetrics) {
		before, _ := c.before.results.Metrics.Find(name)
		after, _ := c.after.results.Metrics.Find(name)
		changes = append(changes, Change{
			Name:      phrase.Shorten(name, maxCounterName),
			Baseline:  rounded(before.Number),
			Candidate: rounded(after.Number),
			Unit:      cmp.Or(before.Unit, after.Unit, ncudata.UnitOf(name)),
		})
	}
	if len(names) == 0 || len(names) > maxMatchingMetrics {
		warnings = append(warnings, fmt.Sprintf(
			"pattern matches %d metrics, of which changes lists up to %d. query_ncu_metrics shows the names.",
			len(names), maxMatchingMetrics))
	}
	return changes, warnings
}

func sortedSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

func (c comparison) opcodeChanges() (changes []OpcodeChange) {
	before, totalBefore := c.before.opcodesWithoutModifiers()
	after, totalAfter := c.after.opcodesWithoutModifiers()
	if len(before) == 0 || len(after) == 0 {
		return nil
	}
	leastCount := max(totalBefore, totalAfter, 1) * minMovedPartShare
	opcodes := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	for _, opcode := range sortedSet(opcodes) {
		if math.Abs(after[opcode]-before[opcode]) >= leastCount {
			changes = append(changes, OpcodeChange{
				Opcode:    phrase.Shorten(opcode, maxShortText),
				Baseline:  before[opcode],
				Candidate: after[opcode],
			})
		}
	}
	return largestMoves(changes, maxOpcodeChanges, func(change OpcodeChange) float64 {
		return change.Candidate - change.Baseline
	})
}

func (p *launchProfile) opcodesWithoutModifiers() (counts map[string]float64, total float64) {
	counts = map[string]float64{}
	for name, count := range p.opcodes {
		opcode, _, _ := strings.Cut(name, ".")
		counts[opcode] += count
		total += count
	}
	return counts, total
}
