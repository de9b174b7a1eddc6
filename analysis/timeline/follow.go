package timeline

import (
	"cmp"

	"gpudiag/analysis/internal/trace/tracedata"
)

func (a *attribution) firstAfter(thread *tracedata.Thread, time int64) int {
	a.callHint = tracedata.SearchNear(len(thread.Calls), a.callHint, func(i int) bool { return thread.Calls[i].End > time })
	return a.callHint
}

// matters is false for calls such as cudaEventRecord, which count as part of the time between the others.
func matters(call *tracedata.Call) bool {
	return call.SetsUp || (call.Role != tracedata.OtherCall && call.Role <= tracedata.Free)
}

// follow books what a thread did in a piece of idle time. At until, another thread takes over.
func (a *attribution) follow(thread *tracedata.Thread, rest span, until int64) {
	calls := thread.Calls
	i := a.firstAfter(thread, rest.Start)
	last := i - 1
	for last > 0 && i-last < lookBack && !matters(&calls[last]) {
		last--
	}
	since := rest.Start
	limit := int64(dispatchLimit)
	if thread.RunsOperators {
		limit = operatorDispatchLimit
	}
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
		why, name := a.causeOf(call)
		if between := rest.Clip(span{Start: rest.Start, End: call.Start}); call.Start-limit > since || why == otherWork {
			before := a.idle[otherWork]
			a.book(thread, between, otherWork, 0)
			if call.Role.Submits() && call.Start-briefWorkLimit <= since {
				a.briefWork += a.idle[otherWork] - before
			}
		} else {
			a.book(thread, between, why, name)
		}
		inside := rest.Clip(call.Span)
		if why == synchronising && inside.Length() > wakeUpLimit && a.onlyWaits(call) {
			why = dependency // this GPU is done, so the wait is for something else
		}
		a.book(thread, inside, why, name)
		rest.Start = max(rest.Start, call.End)
		since = call.End
	}
}

func (a *attribution) onlyWaits(call *tracedata.Call) bool {
	return call.Role == tracedata.Wait || (a.after != nil && a.trace.CallOf(a.after) == call && a.after.Bytes > 0 && a.after.Bytes <= smallCopyBytes)
}

// causeOf also names the call to blame, which for a refill is the one that drained the GPU.
func (a *attribution) causeOf(call *tracedata.Call) (cause, tracedata.NameID) {
	switch {
	case call.SetsUp && !a.countsSetUp(call.Name):
		return settingUp, call.Name
	case call.Role == tracedata.Wait, call.Role == tracedata.BlockingCopy:
		return synchronising, call.Name
	case call.Role == tracedata.Allocate, call.Role == tracedata.Free:
		return allocating, call.Name
	case call.SetsUp:
		return otherWork, call.Name
	}
	return a.refill, cmp.Or(a.drainedBy, call.Name)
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
	loading := min(thread.Loading.Overlap(piece)+a.trace.Loading.Overlap(piece), piece.Length()-overhead)
	loadingCause := settingUp
	if a.countsSetUp(0) {
		loadingCause = otherWork
	}
	a.enter(profiling, overhead, 0, where)
	a.enter(loadingCause, loading, call, where)
	a.enter(why, piece.Length()-overhead-loading, call, where)
}
