package ncu

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"gpudiag/analysis/internal/kernel/ncudata"
)

const (
	// sameFigureShare is how far below a speed-of-light figure a counter may be and still account for it.
	// The figure is the maximum of its counters, so they differ only by rounding and by a second replay pass.
	sameFigureShare = 0.02
	// printedStep is just over the last digit of a percentage in ncu's text.
	printedStep = 0.011
	// closeBehindPct is a lead so small that removing it would barely show in the kernel's time.
	closeBehindPct = 5
	// mostlySharedShare is the share of L1's data-pipe work above which shared memory is the thing to fix.
	mostlySharedShare = 0.5
	// mainPipeShare is how much of the shared dispatch port's load a pipe behind it must carry to be named for it.
	mainPipeShare = 0.5
)

// A utilization is how near its peak one unit is.
type utilization struct {
	unit *unit // nil if the file does not name it
	pct  float64
	// metric is the counter that points to the unit, and metricPct its own value. It may be empty.
	metric    string
	metricPct float64
	// runnerUp is another unit on the same side that is nearly as busy.
	runnerUp *utilization
}

// accountsFor reports whether a counter is high enough to be the one behind a figure.
func accountsFor(counterPct, figurePct float64) bool {
	return counterPct >= figurePct*(1-sameFigureShare)-printedStep
}

// printsAlike reports whether two percentages agree to the last digit of ncu's text.
func printsAlike(a, b float64) bool { return math.Abs(a-b) < printedStep/2 }

// breakdown lists the counters behind a speed-of-light figure, busiest first.
// Text exports hide the report's own list, so there every known counter that is present counts.
func breakdown(metrics ncudata.Metrics, figure ncudata.Quantity, known []contributor) (parts []utilization) {
	listed := storedBreakdown(metrics, figure)
	figurePct := metrics.Number(figure).Value
	for _, metric := range metrics {
		if !metric.Number.Known || !strings.HasSuffix(metric.Name, ncudata.OfElapsed) {
			continue
		}
		pct := metric.Number.Value
		source, isKnown := contributorOf(metric.Name, known)
		isPart := slices.Contains(listed, metric.Name)
		if listed == nil {
			// A counter above the figure cannot be one of its parts, and a unit's total names no part.
			isUnitTotal := strings.HasSuffix(metric.Name, "_throughput"+ncudata.OfElapsed)
			isPart = isKnown && accountsFor(figurePct, pct) && !isUnitTotal
		}
		if isPart {
			parts = append(parts, utilization{unit: source.unit, pct: pct, metric: metric.Name, metricPct: pct})
		}
	}
	slices.SortStableFunc(parts, func(a, b utilization) int { return cmp.Compare(b.pct, a.pct) })
	return parts
}

// storedBreakdown returns the report's own list of the counters behind a figure, or nil.
func storedBreakdown(metrics ncudata.Metrics, figure ncudata.Quantity) []string {
	if stored, _ := metrics.Find("breakdown:" + figure[0]); stored.Text != "" {
		return strings.Split(stored.Text, ",")
	}
	return nil
}

// busiest returns the named unit that accounts for a figure of pct. Its unit is nil if none does.
func busiest(parts []utilization, pct float64) utilization {
	isBehindSharedPort := func(u utilization) bool { return u.unit == fp64 || u.unit == tensor || u.unit == fp16 }
	for _, part := range parts {
		if !accountsFor(part.pct, pct) {
			break
		}
		if part.unit != nil {
			return part.asLimiter(pct, parts)
		}
		if strings.HasPrefix(part.metric, sharedDispatchPort) {
			pipe := slices.IndexFunc(parts, isBehindSharedPort)
			if pipe >= 0 && parts[pipe].pct >= part.pct*mainPipeShare {
				return parts[pipe].asLimiter(pct, parts)
			}
		}
	}
	return utilization{pct: pct}
}

// asLimiter makes a counter stand for its whole side, which is at pct.
func (u utilization) asLimiter(pct float64, side []utilization) utilization {
	next := slices.IndexFunc(side, func(other utilization) bool { return u.unit.isIndependentOf(other.unit) })
	if next >= 0 && side[next].pct > pct-closeBehindPct {
		u.runnerUp = new(side[next])
	}
	u.pct = pct
	return u
}

// memoryLimiter names the unit behind the memory figure: from the breakdown, or else from the units' totals.
func memoryLimiter(metrics ncudata.Metrics, pct float64) utilization {
	top := busiest(breakdown(metrics, ncudata.MemoryThroughput, memoryContributors), pct)
	switch top.unit {
	case l1OrShared:
		top.unit = splitL1(metrics)
	case nil:
		top.unit = memoryUnitByTotals(metrics, pct)
	}
	return top
}

func memoryUnitByTotals(metrics ncudata.Metrics, pct float64) *unit {
	dramPct := metrics.Number(ncudata.DRAMThroughput)
	l2Pct := metrics.Number(ncudata.L2Throughput)
	l1Pct := metrics.Number(ncudata.L1Throughput)
	isTop := func(total ncudata.Number) bool { return total.Known && accountsFor(total.Value, pct) }
	switch {
	case isTop(dramPct):
		return dram
	case isTop(l2Pct) && dramPct.Known:
		return l2
	case isTop(l2Pct):
		return l2OrBeyond
	case isTop(l1Pct) && l2Pct.Known:
		// L1's total covers active cycles only and so runs high. It decides once the others are ruled out.
		return l1OrShared
	}
	return nil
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

// smLimiter returns the unit behind the SM figure, and the busiest one that computes.
// arithmetic is nil where the file does not show it.
func smLimiter(metrics ncudata.Metrics, pct, memoryPct float64) (top utilization, arithmetic *utilization) {
	parts := breakdown(metrics, ncudata.SMThroughput, smContributors)
	top = busiest(parts, pct)
	if top.unit != nil && hasAllArithmeticPipes(metrics) {
		computing := slices.DeleteFunc(parts, func(part utilization) bool {
			return part.unit.movesData() || strings.HasPrefix(part.metric, "sm__memory_")
		})
		if len(computing) > 0 {
			return top, new(busiest(computing, computing[0].pct))
		}
	}
	if top.unit == nil && isLoadStorePipe(metrics, pct, memoryPct) {
		top.unit = lsu
	}
	if rest := metrics.Number(ncudata.InstructionPipes); rest.Known {
		return top, &utilization{pct: rest.Value}
	}
	return top, nil
}

// hasAllArithmeticPipes reports whether the busiest pipe in the file is the busiest there is.
// A capture with a hand-picked list of metrics can have an idle pipe and lack the busy one.
func hasAllArithmeticPipes(metrics ncudata.Metrics) bool {
	if storedBreakdown(metrics, ncudata.SMThroughput) != nil {
		return true
	}
	for _, pipe := range ncudata.ArithmeticPipes {
		if !metrics.Number(pipe).Known {
			return false
		}
	}
	return true
}

// isLoadStorePipe tells without a breakdown whether that pipe is behind the SM figure.
func isLoadStorePipe(metrics ncudata.Metrics, pct, memoryPct float64) bool {
	if pipes := metrics.Number(ncudata.MemoryPipes); pipes.Known {
		return accountsFor(pipes.Value, pct)
	}
	for _, other := range []ncudata.Quantity{ncudata.DRAMThroughput, ncudata.L2Throughput} {
		if total := metrics.Number(other); total.Known && printsAlike(total.Value, memoryPct) {
			return false
		}
	}
	// The pipe feeds both figures, so they agree to the last digit when it is the top of both.
	return printsAlike(pct, memoryPct)
}
