package timeline

import (
	"slices"

	"gpudiag/analysis/internal/trace/tracedata"
)

// minRecurrences is how often a set-up call has to come between other work to be part of the loop.
const minRecurrences = 3

// recurringCalls returns the set-up calls that the program makes again and again, over half of its work or more.
// A stream that is created in every iteration costs time in the steady state.
func recurringCalls(trace *tracedata.Trace, g *gpu, whole span) map[tracedata.NameID]bool {
	positions := map[tracedata.NameID][]int{}
	for _, thread := range trace.Threads {
		for i := range thread.Calls {
			// A kernel has only one first launch.
			if call := &thread.Calls[i]; call.SetsUp && call.Role != tracedata.Launch && call.End > whole.Start && call.Start < whole.End {
				positions[call.Name] = append(positions[call.Name], g.startedBefore(call.Start))
			}
		}
	}
	recurring := map[tracedata.NameID]bool{}
	all := g.startedBefore(whole.End) - g.startedBefore(whole.Start)
	for name, at := range positions {
		slices.Sort(at)
		at = slices.Compact(at)
		recurring[name] = len(at) >= minRecurrences && 2*(at[len(at)-1]-at[0]) >= all
	}
	return recurring
}

// setUpSpans is the time in which any thread does one-off set-up.
func setUpSpans(trace *tracedata.Trace, recurring map[tracedata.NameID]bool) spans {
	all := slices.Clone(trace.Loading)
	for _, thread := range trace.Threads {
		all = append(all, thread.Loading...)
		for i := range thread.Calls {
			if call := &thread.Calls[i]; call.SetsUp && !recurring[call.Name] {
				all = append(all, call.Span)
			}
		}
	}
	return tracedata.Union(all)
}
