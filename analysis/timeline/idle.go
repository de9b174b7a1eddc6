package timeline

import (
	"math"

	"gpudiag/analysis/internal/trace/tracedata"
)

const (
	// dispatchLimit is the longest that a program takes from one launch to the next if it does nothing else, even in Python.
	// A shorter stretch is the price of launching, which a graph would save; a longer one is other work.
	dispatchLimit = 150 * microsecond
	// operatorDispatchLimit is the same where the trace has a framework's operators, whose recording slows each of them.
	operatorDispatchLimit = 500 * microsecond
	// briefWorkLimit is the longest stretch of other work that a slow host, or a framework, can spend on one launch.
	briefWorkLimit = 600 * microsecond
	// startLimit is far above the time that queued work takes to start on an idle GPU.
	startLimit = 250 * microsecond
	// wakeUpLimit is far above the time that a wait takes to return once the GPU is done.
	wakeUpLimit = millisecond
	// refillLaunches is how many launches after a blocking call go to refilling the queue that it drained.
	refillLaunches = 3
	// lookBack bounds searches among calls that do nothing to the queue.
	lookBack = 64
	// smallCopyBytes take some microseconds, which is all latency.
	smallCopyBytes = 64 << 10
)

// An attribution follows the thread that feeds a GPU through each of its gaps. Other threads are left
// aside: a watchdog that waits all day, or a loader that pins memory, keeps nothing from the GPU.
type attribution struct {
	ledger
	gpu *gpu
	// countsSetUp reports whether that set-up call, or with 0 the loading of code, counts as ordinary time.
	countsSetUp func(tracedata.NameID) bool
	// next indexes the first work after the gap. before and after are the nearest work on each side that has a call.
	next, afterIndex int
	before, after    *work
	// feeders are the threads of those two, and refill is the cause that launching counts towards.
	feeders [2]*tracedata.Thread
	refill  cause
	// drainedBy names the call that made it so, if that is not launching.
	drainedBy tracedata.NameID
	// The hints are where the last searches ended.
	callHint, busyHint int
}

func attribute(trace *tracedata.Trace, g *gpu, w window) ledger {
	recurring := recurringCalls(trace, g, w.Hull())
	a := &attribution{ledger: ledger{trace: trace}, gpu: g, countsSetUp: func(call tracedata.NameID) bool { return w.isChosen() || recurring[call] }}
	for _, part := range w.spans {
		for gap := range g.busy.Gaps(part) {
			a.advance(gap.End)
			a.explain(gap)
			a.closeGap(gap)
		}
	}
	a.rankGaps()
	return a.ledger
}

func (a *attribution) advance(time int64) {
	all := a.gpu.Work
	for ; a.next < len(all) && all[a.next].Start < time; a.next++ {
		if all[a.next].Thread >= 0 {
			a.before = &all[a.next]
		}
	}
	for a.afterIndex = max(a.afterIndex, a.next); a.afterIndex < len(all) && all[a.afterIndex].Thread < 0; {
		a.afterIndex++
	}
	a.after = nil
	if a.afterIndex < len(all) {
		a.after = &all[a.afterIndex]
	}
	for i, w := range [...]*work{a.before, a.after} {
		a.feeders[i] = nil
		if w != nil {
			a.feeders[i] = a.trace.Threads[w.Thread]
		}
	}
}

func (a *attribution) explain(gap span) {
	a.refill = launching
	a.drainedBy = 0
	// The host's own page faults move unified memory, with no call. Other work without one leaves us guessing.
	isUnlinked := a.next < a.afterIndex && a.gpu.Work[a.next].Kind != tracedata.Migration
	switch {
	case isUnlinked || (a.before == nil && a.after == nil):
		a.enter(unexplained, gap.Length(), 0, 0)
	case a.after == nil:
		a.follow(a.feeders[0], gap, math.MaxInt64)
	default:
		a.refill, a.drainedBy = a.refillCause()
		late := gap.Clip(span{Start: gap.Start, End: max(a.trace.CallOf(a.after).End, gap.Start)})
		queued := span{Start: late.End, End: gap.End}
		a.followFeeders(late)
		if queued.Length() > startLimit {
			a.enter(dependency, queued.Length(), 0, 0)
		} else {
			a.book(a.feeders[1], queued, a.refill, a.drainedBy)
		}
	}
}

// followFeeders stays with the last work's thread until the next one's takes over, as autograd's does for the backward pass.
func (a *attribution) followFeeders(late span) {
	if late.Length() == 0 {
		return
	}
	if from, to := a.feeders[0], a.feeders[1]; from != nil && from != to && from.Process == to.Process {
		for _, call := range to.Calls[a.firstAfter(to, late.Start):] {
			if matters(&call) || call.Start >= late.End {
				handover := min(max(call.Start, late.Start), late.End)
				a.follow(from, span{Start: late.Start, End: handover}, handover)
				late.Start = handover
				break
			}
		}
	}
	a.follow(a.feeders[1], late, math.MaxInt64)
}

// refillCause looks back from the next work's call for one that has just drained the GPU.
func (a *attribution) refillCause() (cause, tracedata.NameID) {
	if a.before != nil && a.before.Thread == a.after.Thread && a.before.Call == a.after.Call {
		return launching, 0 // a gap between the nodes of one graph
	}
	calls := a.feeders[1].Calls[:a.after.Call]
	submitted := 0
	for i := len(calls) - 1; i >= max(len(calls)-lookBack, 0) && submitted < refillLaunches; i-- {
		switch call := &calls[i]; {
		case call.Role == tracedata.BlockingCopy, call.Role == tracedata.Wait && a.drains(call):
			return synchronising, call.Name
		case call.Role == tracedata.Free && a.drains(call):
			return allocating, call.Name
		case call.Role.Submits():
			submitted++
		}
	}
	return launching, 0
}

// drains is false for a wait on a GPU that was idle already, and for one that returned with work still running.
func (a *attribution) drains(call *tracedata.Call) bool {
	busy := a.gpu.busy
	a.busyHint = tracedata.SearchNear(len(busy), a.busyHint, func(i int) bool { return busy[i].Start > call.End })
	return a.busyHint > 0 && busy[a.busyHint-1].End > call.Start && busy[a.busyHint-1].End <= call.End
}
