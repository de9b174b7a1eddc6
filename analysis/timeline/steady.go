package timeline

import (
	"cmp"
	"slices"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/trace/tracedata"
)

const (
	stepPrefix = "ProfilerStep#"
	// slowFirstStep is how many usual steps a first one has to take to be a warm-up.
	slowFirstStep = 2
	// minSteadyLaunches: with fewer there is no loop, and the whole run is what its author wants to know about.
	minSteadyLaunches = 10
	// edgeShare is the share of the launches, and of their time, that may be cut from each end on the strength of a gap alone.
	edgeShare = 0.1
	// oneOffGap is how many times the steady state's longest gap a gap has to last to be no part of its rhythm.
	oneOffGap = 4
	// warmUpShare is the share of the launches that may be cut where set-up calls prove a warm-up: one pass of two, and a margin.
	warmUpShare = 0.6
	// worthCutting is the share of the window below which a cut changes nothing.
	worthCutting = 0.05
)

// steadyWindow leaves out start-up and shut-down. It only cuts time in which the GPU was mostly idle,
// so that the large copies at the ends of a short program stay in view.
func steadyWindow(trace *tracedata.Trace, g *gpu) window {
	whole := g.activity()
	w := window{basis: byActivity, description: "from the GPU's first work to its last"}
	if steps := steadySteps(trace, g); len(steps) > 0 {
		whole = tracedata.Union(slices.Clone(steps)).Hull()
		w = window{basis: bySteps, description: "in " + phrase.Count(len(steps), "profiler step", "profiler steps")}
	}
	steady, launched := g.afterWarmUp(trace, whole, g.launchesIn(whole))
	if w.basis != bySteps { // a step's slow start recurs in each step
		steady = g.withoutEdges(steady, launched)
	}
	if steady != whole {
		w = window{basis: bySteadyState, description: "of steady state"}
	}
	w.spans = spans{steady}
	return w
}

func isStep(trace *tracedata.Trace, r *tracedata.Range) bool {
	return r.Kind == tracedata.Annotation && strings.HasPrefix(trace.Names[r.Name], stepPrefix)
}

// steadySteps returns PyTorch's steps that have work, each where the GPU worked it off.
func steadySteps(trace *tracedata.Trace, g *gpu) (steps []span) {
	var all launches
	for _, thread := range trace.Threads {
		for _, r := range thread.Ranges {
			if !isStep(trace, &r) {
				continue
			}
			if all == nil {
				all = launchesOf(trace, g)
			}
			if step, hasWork := all.onGPU(thread.Process, r.Span); hasWork && step.Length() > 0 {
				steps = append(steps, step)
			}
		}
	}
	slices.SortFunc(steps, func(a, b span) int { return cmp.Compare(a.Start, b.Start) })
	if len(steps) < 3 {
		return steps
	}
	lengths := make([]int64, len(steps)-1)
	for i, step := range steps[1:] {
		lengths[i] = step.Length()
	}
	// The longest, not the median: a loader that stalls every few steps may well stall in the first.
	if steps[0].Length() > slowFirstStep*slices.Max(lengths) {
		return steps[1:]
	}
	return steps
}

func (g *gpu) launchesIn(whole span) []span {
	started := g.Work[g.startedBefore(whole.Start):g.startedBefore(whole.End)]
	launched := make([]span, 0, len(started))
	for i := range started {
		if started[i].Computes() {
			launched = append(launched, started[i].Span)
		}
	}
	return launched
}

func (g *gpu) mayCut(part, whole span) bool {
	return float64(part.Length()) >= worthCutting*float64(whole.Length()) && 2*g.busy.Overlap(part) < part.Length()
}

// afterWarmUp starts at the first launch after the last long set-up call, if such calls take up most of the time before it.
func (g *gpu) afterWarmUp(trace *tracedata.Trace, whole span, launched []span) (steady span, rest []span) {
	setUp := setUpSpans(trace, recurringCalls(trace, g, whole)).Within(whole)
	var lost int64
	steady, rest, next := whole, launched, 0
	for _, call := range setUp {
		idle := call.Length() - g.busy.Overlap(call)
		lost += idle
		for next < len(launched) && launched[next].Start < call.End {
			next++
		}
		if float64(next) > warmUpShare*float64(len(launched)) || len(launched)-next < minSteadyLaunches {
			break
		}
		if before := (span{Start: whole.Start, End: launched[next].Start}); idle >= millisecond && 2*lost >= before.Length() && g.mayCut(before, whole) {
			steady.Start = before.End
			rest = launched[next:]
		}
	}
	return steady, rest
}

// withoutEdges cuts at a gap near either end that is far longer than any in between.
func (g *gpu) withoutEdges(whole span, launched []span) span {
	if len(launched) < minSteadyLaunches {
		return whole
	}
	core := coreOf(launched)
	longest := int64(millisecond / oneOffGap)
	for gap := range g.busy.Gaps(core) {
		longest = max(longest, gap.Length())
	}
	steady := whole
	for gap := range g.busy.Gaps(span{Start: whole.Start, End: core.Start}) {
		if gap.Length() >= oneOffGap*longest && g.mayCut(span{Start: whole.Start, End: gap.End}, whole) {
			steady.Start = gap.End
		}
	}
	for gap := range g.busy.Gaps(span{Start: core.End, End: whole.End}) {
		if gap.Length() >= oneOffGap*longest && g.mayCut(span{Start: gap.Start, End: whole.End}, steady) {
			steady.End = gap.Start
			break
		}
	}
	return steady
}

// coreOf leaves edgeShare of the launches outside at each end, or fewer if they have more than that share of the time.
func coreOf(launched []span) span {
	var total float64
	for _, l := range launched {
		total += float64(l.Length())
	}
	edge := func(at func(int) span) span {
		var passed float64
		for i := 0; ; i++ {
			passed += float64(at(i).Length())
			if passed > edgeShare*total || float64(i+1) > edgeShare*float64(len(launched)) {
				return at(i)
			}
		}
	}
	return edge(func(i int) span { return launched[i] }).Hull(edge(func(i int) span { return launched[len(launched)-1-i] }))
}
