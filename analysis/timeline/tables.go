package timeline

import (
	"cmp"
	"maps"
	"slices"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/cuda/kernelname"
	"gpudiag/analysis/internal/trace/tracedata"
)

// A tally sums up events of one name. Its time is a float, since a sum of overlapping events has no bound.
type tally struct {
	name       tracedata.NameID
	count      int
	ns         float64
	collective bool
}

func (t tally) meanUS() float64 { return phrase.Round(t.ns / float64(t.count) / microsecond) }

// tallies is indexed by name.
type tallies []tally

func (all tallies) add(name tracedata.NameID, ns int64) *tally {
	t := &all[name]
	t.name = name
	t.count = t.count + 1
	t.ns = t.ns + float64(ns)
	return t
}

func (all tallies) ranked(trace *tracedata.Trace) []tally {
	used := slices.DeleteFunc(all, func(t tally) bool { return t.count == 0 })
	slices.SortFunc(used, func(a, b tally) int {
		return cmp.Or(cmp.Compare(b.ns, a.ns), cmp.Compare(trace.Names[a.name], trace.Names[b.name]))
	})
	return used
}

func (r *reading) kernelTallies() []tally {
	all := make(tallies, len(r.trace.Names))
	r.eachWork(func(w *work, ns int64) {
		if w.IsKernel() {
			all.add(w.Name, ns).collective = w.Kind == tracedata.Collective
		}
	})
	return all.ranked(r.trace)
}

func kernelName(trace *tracedata.Trace, name tracedata.NameID) string {
	return cmp.Or(kernelname.Shown(trace.Names[name]), "(unnamed)")
}

func kernelRows(trace *tracedata.Trace, kernels []tally) []Kernel {
	var sum float64
	for _, k := range kernels {
		sum += k.ns
	}
	rows := make([]Kernel, len(kernels))
	for i, k := range kernels {
		rows[i] = Kernel{
			Name: kernelName(trace, k.name), LaunchCount: k.count, TotalMS: milliseconds(k.ns), MeanUS: k.meanUS(), SharePct: phrase.Round(percent(k.ns, sum)), Collective: k.collective,
		}
	}
	return rows
}

// eachCall visits the calls in the window, with their time in there.
func eachCall(threads []*tracedata.Thread, window spans, visit func(call *tracedata.Call, ns int64)) {
	for _, thread := range threads {
		for i := range thread.Calls {
			if ns, belongs := inside(window, thread.Calls[i].Span); belongs {
				visit(&thread.Calls[i], ns)
			}
		}
	}
}

func callRows(trace *tracedata.Trace, window spans) (rows []APICall) {
	all := make(tallies, len(trace.Names))
	eachCall(trace.Threads, window, func(call *tracedata.Call, ns int64) { all.add(call.Name, ns) })
	for _, t := range all.ranked(trace) {
		rows = append(rows, APICall{Name: phrase.Shorten(trace.Names[t.name], maxShownName), Count: t.count, TotalMS: milliseconds(t.ns), MeanUS: t.meanUS()})
	}
	return rows
}

// A traffic sums up copies.
type traffic struct {
	count int
	ns    float64
	// bytes and sizedNS are those of the copies whose size is known. A copy that the window cuts counts in proportion.
	bytes, sizedNS float64
}

func (t *traffic) add(w *work, ns int64) {
	t.count = t.count + 1
	t.ns = t.ns + float64(ns)
	if w.Bytes > 0 {
		share := 1.0
		if ns < w.Length() {
			share = float64(ns) / float64(w.Length())
		}
		t.bytes = t.bytes + share*float64(w.Bytes)
		t.sizedNS = t.sizedNS + float64(ns)
	}
}

// gbPerS is nil if it cannot be known.
func (t traffic) gbPerS() *float64 {
	if t.sizedNS == 0 {
		return nil
	}
	return new(phrase.Round(t.bytes / t.sizedNS))
}

func (r *reading) trafficOf(passes func(*work) bool) (t traffic) {
	r.eachWork(func(w *work, ns int64) {
		if passes(w) {
			t.add(w, ns)
		}
	})
	return t
}

func (r *reading) copyRows() (rows []Copy) {
	directions := [...]string{"other", "host_to_device", "device_to_host", "device_to_device", "peer_to_peer"}
	memories := [...]string{"", "pageable", "pinned"}
	kinds := map[[2]string]*traffic{}
	r.eachWork(func(w *work, ns int64) {
		kind := [2]string{directions[w.Direction], memories[w.Memory]}
		switch {
		case w.Computes():
			return
		case w.Kind == tracedata.Memset:
			kind[0] = "memset"
		case w.Kind != tracedata.Copy:
			kind[1] = "unified"
		}
		if kinds[kind] == nil {
			kinds[kind] = &traffic{}
		}
		kinds[kind].add(w, ns)
	})
	for _, kind := range slices.SortedFunc(maps.Keys(kinds), func(a, b [2]string) int {
		return cmp.Or(cmp.Compare(kinds[b].ns, kinds[a].ns), slices.Compare(a[:], b[:]))
	}) {
		t := kinds[kind]
		row := Copy{Kind: kind[0], Memory: kind[1], Count: t.count, TotalMS: milliseconds(t.ns), GBPerS: t.gbPerS()}
		if t.bytes > 0 && t.bytes < 1<<62 {
			row.TotalBytes = new(int64(t.bytes))
		}
		rows = append(rows, row)
	}
	return rows
}
