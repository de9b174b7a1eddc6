package timeline

import (
	"cmp"
	"slices"
	"sort"

	"gpudiag/analysis/internal/trace/tracedata"
)

// submissions holds each process's work in the order in which the host submitted it. The GPU can run far behind
// the host, so this is what ties a range to its work. It goes by process, since autograd launches from its own thread.
type submissions map[int32][]submission

type submission struct {
	calledAt, startedAt int64
	// doneBy and computeNS cover this submission and all before it.
	doneBy    int64
	computeNS float64
}

func hasRanges(trace *tracedata.Trace) bool {
	return slices.ContainsFunc(trace.Threads, func(thread *tracedata.Thread) bool { return len(thread.Ranges) > 0 })
}

func submissionsTo(trace *tracedata.Trace, gpus ...*gpu) submissions {
	// Counting first is cheaper than growing a slice of millions.
	counts := map[int32]int{}
	eachLinkedWork(trace, gpus, func(process int32, _ *work) { counts[process]++ })
	all := submissions{}
	for process, count := range counts {
		all[process] = make([]submission, 0, count)
	}
	eachLinkedWork(trace, gpus, func(process int32, w *work) {
		next := submission{calledAt: trace.CallOf(w).Start, startedAt: w.Start, doneBy: w.End}
		if w.Computes() {
			next.computeNS = float64(w.Length())
		}
		all[process] = append(all[process], next)
	})

	for _, list := range all {
		slices.SortFunc(list, func(a, b submission) int {
			return cmp.Or(cmp.Compare(a.calledAt, b.calledAt), cmp.Compare(a.startedAt, b.startedAt))
		})
		for i := 1; i < len(list); i++ {
			list[i].doneBy = max(list[i].doneBy, list[i-1].doneBy)
			list[i].computeNS += list[i-1].computeNS
		}
	}
	return all
}

func eachLinkedWork(trace *tracedata.Trace, gpus []*gpu, visit func(process int32, w *work)) {
	for _, g := range gpus {
		for i := range g.Work {
			if w := &g.Work[i]; w.Thread >= 0 {
				visit(trace.Threads[w.Thread].Process, w)
			}
		}
	}
}

// during returns what a process submitted in a stretch of host time, and all that it submitted before.
func (s submissions) during(process int32, host span) (earlier, own []submission) {
	list := s[process]
	from := sort.Search(len(list), func(i int) bool { return list[i].calledAt >= host.Start })
	to := tracedata.SearchNear(len(list), from, func(i int) bool { return list[i].calledAt >= host.End })
	return list[:from], list[from:max(from, to)]
}

// onGPU moves a stretch of host time to where its work ran: from the end of earlier work to the end of its own.
func (s submissions) onGPU(process int32, host span) (moved span, hasWork bool) {
	earlier, own := s.during(process, host)
	if len(own) == 0 {
		return host, false
	}
	moved = span{Start: host.Start, End: max(host.End, own[len(own)-1].doneBy)}
	if len(earlier) > 0 {
		moved.Start = max(moved.Start, earlier[len(earlier)-1].doneBy)
	}
	moved.Start = min(moved.Start, own[0].startedAt)
	return moved, true
}

// computeNS sums the kernels and graphs that were launched in a stretch of host time.
func (s submissions) computeNS(process int32, host span) float64 {
	earlier, own := s.during(process, host)
	if len(own) == 0 {
		return 0
	}
	ns := own[len(own)-1].computeNS
	if len(earlier) > 0 {
		ns -= earlier[len(earlier)-1].computeNS
	}
	return ns
}
