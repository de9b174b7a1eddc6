package timeline

import (
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/trace/tracedata"
)

// The values of Window.Basis.
const (
	byActivity    = "activity"
	bySteps       = "steps"
	bySteadyState = "steady_state"
	byRange       = "range"
	byTime        = "time"
)

// A window is the time that is judged. It is never empty.
type window struct {
	spans
	basis string
	// description follows the duration in the summary.
	description string
	// openNS is the host's time in the ranges that make the window, if they alone do.
	openNS int64
	// isPartOfName is set if no range has the very name that was asked for.
	isPartOfName bool
}

// isChosen reports whether the caller set the window. Then set-up inside it counts like any other time.
func (w window) isChosen() bool { return w.basis == byRange || w.basis == byTime }

func (request Request) choosesWindow() bool {
	return request.Range != "" || request.FromMS != nil || request.ToMS != nil
}

func chosenWindow(trace *tracedata.Trace, gpus []*gpu, request Request) (window, error) {
	activity := gpus[0].activity()
	for _, g := range gpus {
		activity = activity.Hull(g.activity())
	}
	w := window{basis: byTime, description: "between the times given"}
	bounds := activity
	if request.Range != "" {
		var err error
		w, err = rangeWindow(trace, gpus, request)
		if err != nil {
			return w, err
		}
		bounds = w.Hull()
	}
	inCapture := func(ms float64) int64 {
		return int64(min(max(ms*millisecond, float64(min(trace.Extent.Start, 0))), float64(trace.Extent.End)))
	}
	if request.FromMS != nil {
		bounds.Start = inCapture(*request.FromMS)
	}
	if request.ToMS != nil {
		bounds.End = inCapture(*request.ToMS)
	}
	if request.FromMS != nil || request.ToMS != nil {
		w.openNS = 0
	}
	if request.Range == "" {
		// Before its first event a capture has seen nothing, which is not the same as an idle GPU.
		w.spans = spans{trace.Extent}
	}
	w.spans = w.Within(bounds)
	if len(w.spans) == 0 {
		return w, analysis.Errorf(analysis.InvalidArgument, "the window holds no time of %s, whose GPU work runs from %v to %v ms. Check range, from_ms and to_ms.",
			request.Path, instant(activity.Start), instant(activity.End))
	}
	return w, nil
}

func rangeWindow(trace *tracedata.Trace, gpus []*gpu, request Request) (window, error) {
	wanted, name, err := rangesNamed(trace, request)
	if err != nil {
		return window{}, err
	}
	all := launchesOf(trace, gpus...)
	var own, others, open []span
	for _, thread := range trace.Threads {
		for _, r := range thread.Ranges {
			if !wanted[r.Name] {
				continue
			}
			// Another rank's range of the same name says nothing about these GPUs.
			if moved, _ := all.onGPU(thread.Process, r.Span); len(all[thread.Process]) > 0 {
				own = append(own, moved)
				open = append(open, r.Span)
			} else {
				others = append(others, moved)
			}
		}
	}
	if len(own) == 0 {
		own = others
	}
	description := fmt.Sprintf("in %s named %q", phrase.Count(len(own), "range", "ranges"), phrase.Shorten(name, maxShownName))
	return window{spans: tracedata.Union(own), basis: byRange, description: description, openNS: tracedata.Union(open).Length(), isPartOfName: name != request.Range}, nil
}

// rangesNamed takes the exact name, or else the name as answers show it, or else a part that only one such name has.
// name is the request's own, or in the last case the full one.
func rangesNamed(trace *tracedata.Trace, request Request) (wanted []bool, name string, err error) {
	var ids []tracedata.NameID
	seen := make([]bool, len(trace.Names))
	for _, thread := range trace.Threads {
		for _, r := range thread.Ranges {
			if !seen[r.Name] {
				ids = append(ids, r.Name)
				seen[r.Name] = true
			}
		}
	}
	exact, _ := tracedata.RangeName([]byte(request.Range))
	var candidates []string
	for _, matches := range []func(string) bool{
		func(name string) bool { return name == string(exact) },
		func(name string) bool { return shownRange(name) == request.Range },
		func(name string) bool { return strings.Contains(strings.ToLower(name), strings.ToLower(request.Range)) },
	} {
		wanted = make([]bool, len(trace.Names))
		for _, id := range ids {
			wanted[id] = matches(trace.Names[id])
			if wanted[id] {
				candidates = append(candidates, shownRange(trace.Names[id]))
			}
		}
		slices.Sort(candidates)
		if len(candidates) > 0 {
			break
		}
	}
	const listed = 12
	candidates = slices.Compact(candidates)
	switch {
	case len(candidates) == 1:
		name = request.Range
		if !slices.ContainsFunc(ids, func(id tracedata.NameID) bool { return trace.Names[id] == string(exact) }) {
			name = candidates[0]
		}
		return wanted, name, nil
	case len(candidates) > 1:
		return nil, "", analysis.Errorf(analysis.InvalidArgument, "range %q fits several names in %s. Pass one of: %s.", request.Range, request.Path, phrase.List(candidates, listed))
	case len(ids) == 0:
		return nil, "", analysis.Errorf(analysis.InvalidArgument, "%s has no NVTX range or annotation. Pass from_ms and to_ms, or mark the code and capture again.", request.Path)
	}
	for _, row := range rangeRows(trace, spans{trace.Extent}, nil) {
		candidates = append(candidates, row.Name)
	}
	return nil, "", analysis.Errorf(analysis.InvalidArgument, "%s has no range named %q. Pass one of: %s.", request.Path, request.Range, phrase.List(candidates, listed))
}

func shownRange(name string) string { return phrase.Shorten(tracedata.Family(name), maxShownName) }
