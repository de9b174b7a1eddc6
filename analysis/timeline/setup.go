package timeline

import (
	"slices"

	"gpudiag/analysis/internal/trace/tracedata"
)

// minRecurrences is how often a call has to come between other work to be part of the loop.
const minRecurrences = 3

// recurringSetUpCalls returns the setup calls that the program repeats over half of its work or more.
// A stream that is created in every iteration costs time in the steady state.
func recurringSetUpCalls(trace *indexedTrace, g *gpu, whole span) map[tracedata.NameID]bool {
	// A call's position is the amount of work that started before it.
	positionsByName := map[tracedata.NameID][]int{}
	for _, call := range trace.setUpCalls {
		isFirstLaunch := call.Role == tracedata.Launch // a kernel has only one
		if !isFirstLaunch && call.End > whole.Start && call.Start < whole.End {
			positionsByName[call.Name] = append(positionsByName[call.Name], g.startedBefore(call.Start))
		}
	}

	recurring := map[tracedata.NameID]bool{}
	allWork := g.startedBefore(whole.End) - g.startedBefore(whole.Start)
	for name, positions := range positionsByName {
		slices.Sort(positions)
		positions = slices.Compact(positions)
		spannedWork := positions[len(positions)-1] - positions[0]
		recurring[name] = len(positions) >= minRecurrences && !isUnderHalf(spannedWork, allWork)
	}
	return recurring
}

// oneTimeSetUp is the time in which any thread loads code, or makes a setup call that does not recur.
func oneTimeSetUp(trace *indexedTrace, recurring map[tracedata.NameID]bool) spans {
	all := slices.Clone(trace.Loading)
	for _, thread := range trace.Threads {
		all = append(all, thread.Loading...)
	}
	for _, call := range trace.setUpCalls {
		if !recurring[call.Name] {
			all = append(all, call.Span)
		}
	}
	return tracedata.Union(all)
}
