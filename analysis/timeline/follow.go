package timeline

import (
	"sort"

	"gpudiag/analysis/internal/tracedata"
)

func firstAfter(thread *tracedata.Thread, time int64) int {
	return sort.Search(len(thread.Calls), func(i int) bool { return thread.Calls[i].End > time })
}

// matters is false for calls such as cudaEventRecord, which count as part of the time between the others.
func matters(call *tracedata.Call) bool {
	return call.SetsUp || (call.Role != tracedata.OtherCall && call.Role <= tracedata.Free)
}

// follow books what a thread did in a piece of idle time. At until, another thread takes over.
func (a *attribution) follow(thread *tracedata.Thread, rest span, until int64) {
	calls, i := thread.Calls, firstAfter(thread, rest.Start)
	last := i - 1
	for last > 0 && i-last < lookBack && !matters(&calls[last]) {
		last--
	}
	since := rest.Start
	if last >= 0 {
		since = calls[last].End
	}
	for ; rest.Length() > 0; i++ {
		if i < len(calls) && !matters(&calls[i]) && calls[i].Start < rest.End {
			continue
		}
		call := &tracedata.Call{Span: span{Start: until, End: until}, Role: tracedata.Launch}
		if i < len(calls) && calls[i].Start < until {
			call = &calls[i]
		}
		// A short stretch goes with the call that it prepares.
		why := a.causeOf(call)
		between := why
		if call.Start-dispatchLimit > since {
			between = otherWork
		}
		a.book(thread, rest.Clip(span{Start: rest.Start, End: call.Start}), between, 0)
		inside := rest.Clip(call.Span)
		if why == synchronising && inside.Length() > wakeUpLimit && a.onlyWaits(call) {
			why = dependency // this GPU is done, so the wait is for something else
		}
		a.book(thread, inside, why, call.Name)
		rest.Start, since = max(rest.Start, call.End), call.End
	}
}

func (a *attribution) onlyWaits(call *tracedata.Call) bool {
	return call.Role == tracedata.Wait || (a.after != nil && a.trace.CallOf(a.after) == call && a.after.Bytes > 0 && a.after.Bytes <= smallCopyBytes)
}

func (a *attribution) causeOf(call *tracedata.Call) cause {
	switch {
	case call.SetsUp && !a.countsSetUp(call.Name):
		return settingUp
	case call.Role == tracedata.Wait, call.Role == tracedata.BlockingCopy:
		return synchronising
	case call.Role == tracedata.Allocate, call.Role == tracedata.Free:
		return allocating
	case call.SetsUp:
		return otherWork
	}
	return a.refill
}

// book enters a piece of idle time, less what the profiler or the loading of code took of it.
func (a *attribution) book(thread *tracedata.Thread, piece span, why cause, call tracedata.NameID) {
	if piece.Length() == 0 {
		return
	}
	where := a.rangeOver(piece, thread)
	if why == otherWork && a.feeders[0] != a.feeders[1] {
		where = a.rangeOver(piece, a.feeders[:]...)
	}
	overhead := min(thread.Overhead.Overlap(piece)+a.trace.Overhead.Overlap(piece), piece.Length())
	loading, loadingCause := min(thread.Loading.Overlap(piece)+a.trace.Loading.Overlap(piece), piece.Length()-overhead), settingUp
	if a.countsSetUp(0) {
		loadingCause = otherWork
	}
	a.enter(profiling, overhead, 0, where)
	a.enter(loadingCause, loading, call, where)
	a.enter(why, piece.Length()-overhead-loading, call, where)
}
