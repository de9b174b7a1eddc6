package ncu

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
)

const (
	// A percentage has moved at minMovedPoints, and a count at minMovedShare of the larger value.
	minMovedPoints, minMovedShare = 5, 0.1
	maxChanges, maxAskedChanges   = 12, 16
	maxStallChanges               = 3
	maxOpcodeChanges              = 6
	maxLineChanges                = 4
	// minMovedPartShare of the whole is what an opcode's count or a line's time has to move by.
	minMovedPartShare = 0.03
)

// A watched number is one whose movement has a plain meaning.
type watched struct {
	name, unit string
	of         func(*inspection) ncudata.Number
	fell, rose string
}

func stored(quantity ncudata.Quantity) func(*inspection) ncudata.Number {
	return func(k *inspection) ncudata.Number { return k.number(quantity) }
}

// watchedNumbers has the work done first, since that is what a change to the code moves directly. Rates follow from it.
var watchedNumbers = []watched{
	{"instructions", "inst", stored(ncudata.Instructions), "Fewer instructions run.", "More instructions run."},
	{"dram_bytes", "byte", (*inspection).dramBytes, "Less data crosses DRAM.", "More data crosses DRAM."},
	{"excess_sectors_pct", "%", func(k *inspection) ncudata.Number { return k.sectors.pct() }, "Global accesses are better coalesced.", "Global accesses are less coalesced."},
	{"excess_wavefronts_pct", "%", func(k *inspection) ncudata.Number { return k.wavefronts.pct() }, "There are fewer bank conflicts.", "There are more bank conflicts."},
	{"local_loads_and_stores", "inst", (*inspection).localAccesses, "Less goes through local memory.", "More goes through local memory: spills or arrays on the stack."},
	{"atomics", "inst", (*inspection).atomics, "Fewer atomics run.", "More atomics run."},
	{"active_threads_per_warp", "thread", (*inspection).activeThreads, "Warps diverge more.", "Warps diverge less."},
	{"fp64_pipe_pct", "%", stored(ncudata.FP64Pipe), "Double precision takes less of the time.", "Double precision takes more of the time."},
	{"tensor_pct", "%", stored(ncudata.TensorPipe), "The tensor cores idle more.", "The tensor cores are busier."},
	{"dram_pct", "%", stored(ncudata.DRAMThroughput), "DRAM is further from its peak.", "DRAM is nearer its peak."},
	{"sm_pct", "%", stored(ncudata.SMThroughput), "The SM's busiest pipe has more room.", "The SM's busiest pipe is nearer its peak."},
	{"memory_pct", "%", stored(ncudata.MemoryThroughput), "The busiest memory unit has more room.", "The busiest memory unit is nearer its peak."},
	{"registers_per_thread", "register", stored(ncudata.Registers), "More warps may fit.", "Fewer warps may fit."},
	{"shared_bytes_per_block", "byte", (*inspection).sharedBytes, "More blocks may fit.", "Fewer blocks may fit."},
	{"achieved_occupancy_pct", "%", stored(ncudata.AchievedOccupancy), "Fewer warps are there to hide latency.", "More warps are there to hide latency."},
	{"sm_idle_pct", "%", (*inspection).idlePct, "The SMs are more evenly loaded.", "More SMs stand idle."},
	{"l1_hit_pct", "%", stored(ncudata.L1HitRate), "Fewer accesses hit L1, which is fine if fewer are repeated.", "More accesses hit L1."},
	{"l2_hit_pct", "%", stored(ncudata.L2HitRate), "Fewer accesses hit L2, which is fine if fewer are repeated.", "More accesses hit L2."},
}

func (c comparison) changes() (changes []Change) {
	stalls := c.stallChanges()
	for _, w := range watchedNumbers {
		was := w.of(c.before.inspection)
		is := w.of(c.after.inspection)
		least := max(was.Value, is.Value) * minMovedShare
		if w.unit == "%" {
			least = minMovedPoints
		}
		if !was.Known || !is.Known || was == is || math.Abs(is.Value-was.Value) < least || len(changes)+len(stalls) == maxChanges {
			continue
		}
		change := Change{Name: w.name, Baseline: rounded(was), Candidate: rounded(is), Unit: w.unit, Meaning: w.rose}
		if is.Value < was.Value {
			change.Meaning = w.fell
		}
		changes = append(changes, change)
	}
	return append(changes, stalls...)
}

// stallChanges compares cycles and not shares: when one wait goes, every other share rises.
func (c comparison) stallChanges() (changes []Change) {
	before := c.before.stalls
	after := c.after.stalls
	if !before.complete || !after.complete {
		return nil
	}
	for _, share := range before.shares {
		was := before.cycles.Scaled(share.pct / 100)
		is := after.cycles.Times(after.pct(share.reason)).Scaled(0.01)
		if !was.Known || !is.Known || share.reason == selected || math.Abs(is.Value-was.Value) < max(before.cycles.Value, after.cycles.Value)*minMovedShare {
			continue
		}
		more := "Less"
		if is.Value > was.Value {
			more = "More"
		}
		changes = append(changes, Change{
			Name: "stall_" + phrase.Shorten(share.reason, maxShortText), Baseline: rounded(was), Candidate: rounded(is), Unit: "cycle/inst",
			Meaning: more + " time in which warps " + meaningOf(share.reason) + ".",
		})
	}
	moved := func(change Change) float64 { return math.Abs(*change.Candidate - *change.Baseline) }
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Compare(moved(b), moved(a)) })
	return changes[:min(len(changes), maxStallChanges)]
}

// askedChanges lists the stored metrics that match, from either side.
func (c comparison) askedChanges(pattern *regexp.Regexp) (changes []Change, warnings []string) {
	var names []string
	for _, metric := range slices.Concat(c.before.results.Metrics, c.after.results.Metrics) {
		if metric.Number.Known && pattern.MatchString(metric.Name) {
			names = append(names, metric.Name)
		}
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	for _, name := range names[:min(len(names), maxAskedChanges)] {
		was, _ := c.before.results.Metrics.Find(name)
		is, _ := c.after.results.Metrics.Find(name)
		changes = append(changes, Change{
			Name: phrase.Shorten(name, 2*maxShortText), Baseline: rounded(was.Number), Candidate: rounded(is.Number), Unit: cmp.Or(was.Unit, is.Unit, ncudata.UnitOf(name)),
		})
	}
	if len(names) == 0 || len(names) > maxAskedChanges {
		warnings = append(warnings, fmt.Sprintf("pattern matches %d metrics, of which changes lists up to %d. query_ncu_metrics shows the names.", len(names), maxAskedChanges))
	}
	return changes, warnings
}

func (c comparison) opcodeChanges() (changes []OpcodeChange) {
	if len(c.before.opcodes) == 0 || len(c.after.opcodes) == 0 {
		return nil
	}
	byOpcode := map[string][2]float64{}
	total := [2]float64{}
	for i, s := range []side{c.before, c.after} {
		for name, count := range s.opcodes {
			opcode, _, _ := strings.Cut(name, ".")
			counts := byOpcode[opcode]
			counts[i] = counts[i] + count
			total[i] = total[i] + count
			byOpcode[opcode] = counts
		}
	}
	for _, opcode := range slices.Sorted(maps.Keys(byOpcode)) {
		if counts := byOpcode[opcode]; math.Abs(counts[1]-counts[0]) >= max(total[0], total[1], 1)*minMovedPartShare {
			changes = append(changes, OpcodeChange{Opcode: phrase.Shorten(opcode, maxShortText), Baseline: counts[0], Candidate: counts[1]})
		}
	}
	slices.SortStableFunc(changes, func(a, b OpcodeChange) int {
		return cmp.Compare(math.Abs(b.Candidate-b.Baseline), math.Abs(a.Candidate-a.Baseline))
	})
	return changes[:min(len(changes), maxOpcodeChanges)]
}
