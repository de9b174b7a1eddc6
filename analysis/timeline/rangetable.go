package timeline

import (
	"cmp"
	"slices"

	"gpudiag/analysis/internal/trace/tracedata"
)

// A rangeFamily is the ranges that answers show under one name.
type rangeFamily struct {
	name  string
	kind  tracedata.RangeKind
	count int
	// open is by process. Its spans are merged, so that nested and parallel ranges count once.
	open   map[int32][]span
	hostNS int64
}

// hostWindow reaches back to where the host submitted the window's first work, which can be long before it ran.
func (r *reading) hostWindow() spans {
	host := slices.Clone(r.window.spans)
	if first := r.gpu.startedBefore(host[0].Start); first < len(r.gpu.Work) {
		if call := r.trace.CallOf(&r.gpu.Work[first]); call != nil {
			host[0].Start = min(host[0].Start, call.Start)
		}
	}
	return host
}

// rangeRows lists the ranges that are open in the window. With a GPU, it gives their kernels' time on that.
func rangeRows(trace *tracedata.Trace, window spans, g *gpu) []Range {
	families := rangeFamilies(trace, window)
	var all launches
	if g != nil && len(families) > 0 {
		all = launchesOf(trace, g)
	}
	computed := map[*rangeFamily]float64{}
	for _, family := range families {
		var anywhere []span
		for process, open := range family.open {
			for _, part := range tracedata.Union(open) {
				anywhere = append(anywhere, part)
				computed[family] += all.computedNS(process, part)
			}
		}
		family.hostNS = window.Shared(tracedata.Union(anywhere))
	}
	slices.SortFunc(families, func(a, b *rangeFamily) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(b.hostNS, a.hostNS), cmp.Compare(a.name, b.name))
	})
	rows := make([]Range, len(families))
	for i, family := range families {
		rows[i] = (Range{Name: family.name, Count: family.count, HostMS: milliseconds(family.hostNS)})
		if len(all) > 0 {
			rows[i].KernelMS = new(milliseconds(computed[family]))
		}
	}
	return rows
}

func rangeFamilies(trace *tracedata.Trace, window spans) (families []*rangeFamily) {
	byID := make([]*rangeFamily, len(trace.Names))
	byName := map[string]*rangeFamily{}
	for _, thread := range trace.Threads {
		for _, r := range thread.Ranges {
			if r.Kind == tracedata.Function || r.Name == 0 || !window.Touches(r.Span) {
				continue
			}
			if byID[r.Name] == nil {
				name := shownRange(trace.Names[r.Name])
				if byName[name] == nil {
					byName[name] = &rangeFamily{name: name, kind: r.Kind, open: map[int32][]span{}}
					families = append(families, byName[name])
				}
				byID[r.Name] = byName[name]
			}
			family := byID[r.Name]
			family.count++
			family.open[thread.Process] = append(family.open[thread.Process], r.Clip(window.Hull()))
		}
	}
	return families
}
