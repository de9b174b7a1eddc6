package timeline

import (
	"cmp"
	"slices"
	"sort"

	"gpudiag/analysis/internal/trace/tracedata"
)

// launches holds each process's work in the order in which the host submitted it. The GPU can run far behind
// the host, so this is what ties a range to its work. It goes by process, since autograd launches from a thread of its own.
type launches map[int32][]launch

type launch struct {
	at, start int64
	// doneBy and computedNS cover this launch and all before it.
	doneBy     int64
	computedNS float64
}

func launchesOf(trace *tracedata.Trace, gpus ...*gpu) launches {
	// Counting first is cheaper than growing a slice of millions.
	counts := map[int32]int{}
	for _, g := range gpus {
		for i := range g.Work {
			if thread := g.Work[i].Thread; thread >= 0 {
				counts[trace.Threads[thread].Process]++
			}
		}
	}
	all := launches{}
	for process, count := range counts {
		all[process] = make([]launch, 0, count)
	}
	for _, g := range gpus {
		for i := range g.Work {
			if w := &g.Work[i]; w.Thread >= 0 {
				l := launch{at: trace.CallOf(w).Start, start: w.Start, doneBy: w.End}
				if w.Computes() {
					l.computedNS = float64(w.Length())
				}
				process := trace.Threads[w.Thread].Process
				all[process] = append(all[process], l)
			}
		}
	}
	for _, list := range all {
		slices.SortFunc(list, func(a, b launch) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.start, b.start)) })
		for i := 1; i < len(list); i++ {
			list[i].doneBy = max(list[i].doneBy, list[i-1].doneBy)
			list[i].computedNS = list[i].computedNS + list[i-1].computedNS
		}
	}
	return all
}

func (all launches) during(process int32, host span) (list []launch, from, to int) {
	list = all[process]
	first := func(time int64) int { return sort.Search(len(list), func(i int) bool { return list[i].at >= time }) }
	return list, first(host.Start), first(host.End)
}

// onGPU moves a stretch of the host's time to where the GPU worked it off: from the end of earlier work to the end of its own.
func (all launches) onGPU(process int32, host span) (moved span, hasWork bool) {
	list, from, to := all.during(process, host)
	if from == to {
		return host, false
	}
	moved = span{Start: host.Start, End: max(host.End, list[to-1].doneBy)}
	if from > 0 {
		moved.Start = max(moved.Start, list[from-1].doneBy)
	}
	moved.Start = min(moved.Start, list[from].start)
	return moved, true
}

// computedNS sums the kernels and graphs that were launched in a stretch of the host's time.
func (all launches) computedNS(process int32, host span) float64 {
	list, from, to := all.during(process, host)
	switch from {
	case to:
		return 0
	case 0:
		return list[to-1].computedNS
	}
	return list[to-1].computedNS - list[from-1].computedNS
}
