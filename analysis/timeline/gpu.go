package timeline

import (
	"sort"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/trace/tracedata"
)

// A gpu is a device with the unions of its work, each of which holds the one before it.
// Every share comes from their differences, so no instant counts twice however many streams run.
type gpu struct {
	*tracedata.Device
	computing spans // kernels and graphs, collectives aside
	onSMs     spans // and collectives
	busy      spans // and copies
}

func newGPU(device *tracedata.Device) *gpu {
	g := &gpu{Device: device, busy: device.Union(func(*work) bool { return true })}
	g.computing = device.Union(func(w *work) bool { return w.Computes() && w.Kind != tracedata.Collective })
	g.onSMs = g.computing
	if g.has(tracedata.Collective) {
		g.onSMs = device.Union((*work).Computes)
	}
	return g
}

func (g *gpu) has(kind tracedata.WorkKind) bool {
	for i := range g.Work {
		if g.Work[i].Kind == kind {
			return true
		}
	}
	return false
}

// activity runs from the first work to the last.
func (g *gpu) activity() span {
	all := g.Work[0].Hull(g.Work[len(g.Work)-1].Span)
	if len(g.busy) > 0 {
		all = all.Hull(g.busy.Hull())
	}
	return all
}

// startedBefore counts the work that began before that time.
func (g *gpu) startedBefore(time int64) int {
	return sort.Search(len(g.Work), func(i int) bool { return g.Work[i].Start >= time })
}

// parts are the nanoseconds of a Split.
type parts struct{ kernel, communication, copy, idle int64 }

func (g *gpu) divide(window spans) parts {
	computing := g.computing.Shared(window)
	onSMs := g.onSMs.Shared(window)
	busy := g.busy.Shared(window)
	return parts{kernel: computing, communication: onSMs - computing, copy: busy - onSMs, idle: window.Length() - busy}
}

func (p parts) total() int64 { return p.kernel + p.communication + p.copy + p.idle }

func (p parts) pct(ns int64) float64 { return percent(ns, p.total()) }

func (p parts) split() Split {
	if p.total() == 0 {
		return Split{}
	}
	share := func(ns int64) *float64 { return new(phrase.Round(p.pct(ns))) }
	return Split{KernelPct: share(p.kernel), CommunicationPct: share(p.communication), CopyPct: share(p.copy), IdlePct: share(p.idle)}
}

func (g *gpu) strip(window spans, buckets int) Strip {
	all := g.activity().Hull(window.Hull())
	buckets = int(min(int64(buckets), maxBuckets, all.Length()))
	width := float64(all.Length()) / float64(max(buckets, 1))
	strip := Strip{Device: g.ID, FromMS: instant(all.Start), BucketMS: width / millisecond, Buckets: make([]Bucket, buckets)}
	edge := func(i int) int64 { return all.Start + int64(float64(i)*width+0.5) }
	for i := range strip.Buckets {
		bucket := span{Start: edge(i), End: edge(i + 1)}
		p := g.divide(spans{bucket})
		strip.Buckets[i] = Bucket{
			KernelPct: p.pct(p.kernel), CommunicationPct: p.pct(p.communication), CopyPct: p.pct(p.copy), IdlePct: p.pct(p.idle), JudgedPct: p.pct(window.Overlap(bucket)),
		}
	}
	return strip
}
