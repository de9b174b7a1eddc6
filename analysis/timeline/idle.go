package timeline

import (
	"gpudiag/analysis/internal/trace/tracedata"
)

const (
	// startLimit is far above the time that queued work takes to start on an idle GPU.
	startLimit = 250 * microsecond
	// refillLaunches is how many launches after a blocking call go to refilling the queue that it drained.
	refillLaunches = 3
	// maxLookBack bounds searches among calls that do nothing to the queue.
	maxLookBack = 64
	// never is after every event, and leaves room to subtract any time from it.
	never = 1 << 62
)

// An idleAttributor follows the thread that submits a GPU's work through each of its gaps. It ignores other
// threads: a watchdog that waits all day, or a loader that pins memory, does not hold the GPU up.
type idleAttributor struct {
	trace  *indexedTrace
	gpu    *gpu
	totals *idleTotals
	// Setup counts as ordinary host time if the caller chose the window, or if the call recurs.
	isChosenWindow bool
	recurringSetUp map[tracedata.NameID]bool

	// next indexes the first work after the gap, and nextLinked the first of those that has a call.
	next, nextLinked int
	// before and after are the nearest work on each side of the gap that has a call. Either may be nil.
	before, after *work
	// launchBlame is what launching counts towards in this gap.
	launchBlame blame

	// The searches start where the last ones ended.
	callHint, busyHint, rangeHint int
	// overheadFree is a stretch in which overheadFreeThread has no profiler overhead and loads no code.
	overheadFree       span
	overheadFreeThread *tracedata.Thread
}

// A blame is a cause of idle time, with the call behind it if there is one.
type blame struct {
	cause idleCause
	call  tracedata.NameID
}

func attributeIdleTime(trace *indexedTrace, g *gpu, w window) *idleTotals {
	a := &idleAttributor{
		trace:          trace,
		gpu:            g,
		totals:         &idleTotals{names: trace.Names},
		isChosenWindow: w.isChosen(),
		recurringSetUp: recurringSetUpCalls(trace, g, w.Hull()),
	}
	for _, part := range w.spans {
		for gap := range g.busy.Gaps(part) {
			a.findNeighbours(gap)
			a.totals.beginGap(gap)
			a.attributeGap(gap)
		}
	}
	a.totals.keepLongestGaps()
	return a.totals
}

func (a *idleAttributor) findNeighbours(gap span) {
	all := a.gpu.Work
	for ; a.next < len(all) && all[a.next].Start < gap.End; a.next++ {
		if all[a.next].Thread >= 0 {
			a.before = &all[a.next]
		}
	}
	a.nextLinked = max(a.nextLinked, a.next)
	for a.nextLinked < len(all) && all[a.nextLinked].Thread < 0 {
		a.nextLinked++
	}
	a.after = nil
	if a.nextLinked < len(all) {
		a.after = &all[a.nextLinked]
	}
}

// threadOf is nil for no work.
func (a *idleAttributor) threadOf(w *work) *tracedata.Thread {
	if w == nil {
		return nil
	}
	return a.trace.Threads[w.Thread]
}

func (a *idleAttributor) attributeGap(gap span) {
	// The host's own page faults move unified memory, with no call. Any other work should have one.
	nextLacksCall := a.next < a.nextLinked && a.gpu.Work[a.next].Kind != tracedata.Migration
	if nextLacksCall || (a.before == nil && a.after == nil) {
		a.totals.add(blame{cause: unknownCause}, 0, gap.Length())
		return
	}
	if a.after == nil {
		a.launchBlame = blame{cause: launchCause}
		a.followThread(a.threadOf(a.before), gap, never)
		return
	}

	a.launchBlame = a.findLaunchBlame()
	submittedAt := min(max(a.trace.CallOf(a.after).End, gap.Start), gap.End)
	a.followSubmitters(span{Start: gap.Start, End: submittedAt})
	if queued := (span{Start: submittedAt, End: gap.End}); queued.Length() > startLimit {
		a.totals.add(blame{cause: dependencyCause}, 0, queued.Length())
	} else {
		a.attribute(a.threadOf(a.after), queued, a.launchBlame)
	}
}

// followSubmitters stays with the last work's thread until the next work's thread takes over,
// as autograd's does for the backward pass.
func (a *idleAttributor) followSubmitters(idle span) {
	if idle.Length() == 0 {
		return
	}
	from := a.threadOf(a.before)
	to := a.threadOf(a.after)
	if from != nil && from != to && from.Process == to.Process {
		for _, call := range to.Calls[a.firstCallAfter(to, idle.Start):] {
			if isSignificant(&call) || call.Start >= idle.End {
				switchAt := min(max(call.Start, idle.Start), idle.End)
				a.followThread(from, span{Start: idle.Start, End: switchAt}, switchAt)
				idle.Start = switchAt
				break
			}
		}
	}
	a.followThread(to, idle, never)
}

// findLaunchBlame looks back from the next work's call for one that has just drained the GPU.
func (a *idleAttributor) findLaunchBlame() blame {
	isInsideGraph := a.before != nil && a.before.Thread == a.after.Thread && a.before.Call == a.after.Call
	if isInsideGraph {
		return blame{cause: launchCause}
	}
	calls := a.threadOf(a.after).Calls[:a.after.Call]
	earliest := max(len(calls)-maxLookBack, 0)
	submitted := 0
	for i := len(calls) - 1; i >= earliest && submitted < refillLaunches; i-- {
		switch call := &calls[i]; {
		case call.Role == tracedata.BlockingCopy, call.Role == tracedata.Wait && a.drains(call):
			return blame{cause: syncCause, call: call.Name}
		case call.Role == tracedata.Free && a.drains(call):
			return blame{cause: allocationCause, call: call.Name}
		case call.Role.Submits():
			submitted++
		}
	}
	return blame{cause: launchCause}
}

// drains is false for a wait on a GPU that was idle already, and for one that returned with work still running.
func (a *idleAttributor) drains(call *tracedata.Call) bool {
	busy := a.gpu.busy
	a.busyHint = tracedata.SearchNear(len(busy), a.busyHint, func(i int) bool { return busy[i].Start > call.End })
	if a.busyHint == 0 {
		return false
	}
	doneAt := busy[a.busyHint-1].End
	return call.Start < doneAt && doneAt <= call.End
}
