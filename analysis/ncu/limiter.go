package ncu

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"gpudiag/analysis/internal/kernel/ncudata"
)

const (
	// sameFigureShare is how far below a speed-of-light figure a counter may be and still explain it.
	// The figure is the maximum of its counters, so only rounding and a second replay pass can part them.
	sameFigureShare = 0.02
	// printedStep is the last digit of a percentage in ncu's text.
	printedStep = 0.011
	// closeBehindPct is a lead so small that removing it would barely show in the kernel's time.
	closeBehindPct = 5
	// mostlySharedShare is the share of L1's data-pipe work above which shared memory is the thing to fix.
	mostlySharedShare = 0.5
)

// A load is how busy one unit is.
type load struct {
	unit *unit // nil if the file does not name it
	pct  float64
	// metric is the counter that points to the unit, and metricPct its own value. It may be empty.
	metric    string
	metricPct float64
	// runnerUp is another unit on the same side that is nearly as busy.
	runnerUp *load
}

// breakdown lists the counters behind a speed-of-light figure, busiest first.
// Text exports hide the report's own list, so there every known counter that is present counts.
func breakdown(metrics ncudata.Metrics, figure ncudata.Quantity, known []contributor) (loads []load) {
	listed := storedBreakdown(metrics, figure)
	whole := metrics.Number(figure).Value
	for _, metric := range metrics {
		if !metric.Number.Known || !strings.HasSuffix(metric.Name, ncudata.OfElapsed) {
			continue
		}
		source, isKnown := contributorOf(metric.Name, known)
		counts := slices.Contains(listed, metric.Name)
		if listed == nil {
			// A counter above the figure cannot be one of its parts, and a unit's total names no part.
			counts = isKnown && explains(whole, metric.Number.Value) && !strings.HasSuffix(metric.Name, "_throughput"+ncudata.OfElapsed)
		}
		if counts {
			loads = append(loads, load{unit: source.unit, pct: metric.Number.Value, metric: metric.Name, metricPct: metric.Number.Value})
		}
	}
	slices.SortStableFunc(loads, func(a, b load) int { return cmp.Compare(b.pct, a.pct) })
	return loads
}

// storedBreakdown returns the report's own list of the counters behind a figure, or nil.
func storedBreakdown(metrics ncudata.Metrics, figure ncudata.Quantity) []string {
	if stored, _ := metrics.Find("breakdown:" + figure[0]); stored.Text != "" {
		return strings.Split(stored.Text, ",")
	}
	return nil
}

func explains(part, whole float64) bool { return part >= whole*(1-sameFigureShare)-printedStep }

// busiest returns the named unit that accounts for a figure of pct, if one does.
func busiest(loads []load, pct float64) load {
	for _, l := range loads {
		if !explains(l.pct, pct) {
			break
		}
		if l.unit != nil {
			return l.explaining(pct, loads)
		}
		if strings.HasPrefix(l.metric, sharedPipe) {
			// The busiest of the pipes behind it should carry most of its load.
			part := slices.IndexFunc(loads, func(p load) bool { return p.unit == fp64 || p.unit == tensor || p.unit == fp16 })
			if part >= 0 && loads[part].pct >= l.pct/2 {
				return loads[part].explaining(pct, loads)
			}
		}
	}
	return load{pct: pct}
}

// explaining returns the counter's load as that of a whole side at pct.
func (l load) explaining(pct float64, side []load) load {
	// Every pipe's instructions are issued, and the parts of L1 work on the same requests, so those rise together.
	independent := func(u *unit) bool {
		return u != nil && u != issue && u.limiter != l.unit.limiter && (!u.inL1() || !l.unit.inL1())
	}
	if i := slices.IndexFunc(side, func(other load) bool { return independent(other.unit) }); i >= 0 && l.unit != issue && side[i].pct > pct-closeBehindPct {
		l.runnerUp = new(side[i])
	}
	l.pct = pct
	return l
}

// memoryLoad names the unit behind the memory figure: from the breakdown, or else from the units' totals.
func memoryLoad(metrics ncudata.Metrics, pct float64) load {
	top := busiest(breakdown(metrics, ncudata.MemoryThroughput, memoryContributors), pct)
	if top.unit == l1OrShared {
		top.unit = splitL1(metrics)
	}
	if top.unit != nil {
		return top
	}
	dramPct := metrics.Number(ncudata.DRAMThroughput)
	l2Pct := metrics.Number(ncudata.L2Throughput)
	l1Pct := metrics.Number(ncudata.L1Throughput)
	switch {
	case dramPct.Known && explains(dramPct.Value, pct):
		top.unit = dram
	case l2Pct.Known && explains(l2Pct.Value, pct) && dramPct.Known:
		top.unit = l2
	case l2Pct.Known && explains(l2Pct.Value, pct):
		top.unit = l2OrBeyond
	case l2Pct.Known && l1Pct.Known && explains(l1Pct.Value, pct):
		// L1's total covers active cycles only and so runs high. It decides once the others are ruled out.
		top.unit = l1OrShared
	}
	return top
}

// splitL1 tells shared memory from cached accesses, which go through one data pipe.
func splitL1(metrics ncudata.Metrics) *unit {
	all := metrics.Number(ncudata.L1Wavefronts)
	forShared := metrics.Number(ncudata.SharedL1Wavefronts)
	switch {
	case !all.Known || !forShared.Known:
		return l1OrShared
	case forShared.Value > all.Value*mostlySharedShare:
		return shared
	}
	return l1
}

// smLoads returns the unit behind the SM figure and, if that unit only moves data, the busiest one that computes.
// arithmetic is nil where the file does not show it.
func smLoads(metrics ncudata.Metrics, pct, memoryPct float64) (top load, arithmetic *load) {
	loads := breakdown(metrics, ncudata.SMThroughput, smContributors)
	top = busiest(loads, pct)
	if top.unit != nil && hasArithmeticPipes(metrics) {
		loads = slices.DeleteFunc(loads, func(l load) bool { return l.unit.movesData() || strings.HasPrefix(l.metric, "sm__memory_") })
		if len(loads) > 0 {
			return top, new(busiest(loads, loads[0].pct))
		}
	}
	if top.unit == nil && isLoadStorePipe(metrics, pct, memoryPct) {
		top.unit = lsu
	}
	if rest := metrics.Number(ncudata.InstructionPipes); rest.Known {
		return top, &load{pct: rest.Value}
	}
	return top, nil
}

// hasArithmeticPipes reports whether the busiest pipe in the file is the busiest there is.
// A capture with a hand-picked list of metrics can have an idle pipe and lack the busy one.
func hasArithmeticPipes(metrics ncudata.Metrics) bool {
	return storedBreakdown(metrics, ncudata.SMThroughput) != nil || !slices.ContainsFunc(ncudata.ArithmeticPipes, func(pipe ncudata.Quantity) bool { return !metrics.Number(pipe).Known })
}

// isLoadStorePipe tells without a breakdown whether that pipe is behind the SM figure.
func isLoadStorePipe(metrics ncudata.Metrics, pct, memoryPct float64) bool {
	if pipes := metrics.Number(ncudata.MemoryPipes); pipes.Known {
		return explains(pipes.Value, pct)
	}
	// The pipe feeds both figures, so they agree to the last digit when it is the top of both.
	return math.Abs(pct-memoryPct) < printedStep/2 && !dramOrL2Equals(metrics, memoryPct)
}

func dramOrL2Equals(metrics ncudata.Metrics, pct float64) bool {
	return slices.ContainsFunc([]ncudata.Quantity{ncudata.DRAMThroughput, ncudata.L2Throughput}, func(q ncudata.Quantity) bool {
		number := metrics.Number(q)
		return number.Known && math.Abs(number.Value-pct) < printedStep/2
	})
}
