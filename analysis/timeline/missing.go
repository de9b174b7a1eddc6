package timeline

import "gpudiag/analysis/internal/trace/tracedata"

// launchCounts keeps graph launches apart, since one of them stands for many kernels.
type launchCounts struct{ kernels, graphs callCount }

// A callCount counts launch calls, and those among them whose work is not in the trace.
type callCount struct{ all, withoutWork int }

// missingLaunches are the launches whose kernels the capture lacks.
type missingLaunches struct {
	count int
	// pct is their share of the kernel launches or of the graph launches, whichever is larger.
	pct float64
}

func countLaunchCalls(trace *tracedata.Trace, window spans) (counts launchCounts) {
	for _, thread := range trace.Threads {
		eachCallOf(upToLastLinked(thread.Calls), window, func(call *tracedata.Call, _ int64) {
			switch call.Role {
			case tracedata.Launch:
				counts.kernels.add(call)
			case tracedata.GraphLaunch:
				counts.graphs.add(call)
			default: // no other call should have a kernel
			}
		})
	}
	return counts
}

// upToLastLinked drops a thread's last calls, which prove nothing: a capture can end while the queue is full.
func upToLastLinked(calls []tracedata.Call) []tracedata.Call {
	for end := len(calls); end > 0; end-- {
		if calls[end-1].Linked {
			return calls[:end]
		}
	}
	return calls
}

func (c *callCount) add(call *tracedata.Call) {
	c.all++
	if !call.Linked {
		c.withoutWork++
	}
}

// missing allows for work without a call. In a file without correlation ids, that may be what the calls launched.
func (c launchCounts) missing(unlinkedWork int) missingLaunches {
	kernels := max(c.kernels.withoutWork-unlinkedWork, 0)
	graphs := max(c.graphs.withoutWork-unlinkedWork, 0)
	return missingLaunches{
		count: kernels + graphs,
		pct:   max(percent(kernels, c.kernels.all), percent(graphs, c.graphs.all)),
	}
}

func (a *deviceAnalysis) missingInFile() missingLaunches {
	return a.trace.launchCalls.missing(a.gpu.unlinkedCount)
}

func (a *deviceAnalysis) missingInWindow() missingLaunches {
	if a.trace.launchCalls.missing(0).count == 0 {
		return missingLaunches{} // the usual case, without a pass over the calls
	}
	return countLaunchCalls(a.trace.Trace, a.window.spans).missing(a.unlinkedCount)
}
