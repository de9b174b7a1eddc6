package timeline

import (
	"cmp"
	"slices"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/trace/tracedata"
)

// A reading is one GPU's window, divided and judged.
type reading struct {
	trace  *tracedata.Trace
	gpu    *gpu
	window window
	// parts leaves set-up and the profiler's time out of idle. Its total is the base of every share.
	parts
	causes ledger
	verdict
	// launchCount counts the kernels and whole graphs in the window, and collectiveCount those that communicate.
	launchCount, collectiveCount int
	// hiddenNS is the time in which only a graph runs whose kernels were not traced.
	hiddenNS int64
	metrics  *GPUMetrics
	// isShared is set if the samples show another program's load.
	isShared bool
}

func read(trace *tracedata.Trace, g *gpu, w window) *reading {
	r := &reading{trace: trace, gpu: g, window: w, parts: g.divide(w.spans), causes: attribute(trace, g, w)}
	r.metrics, r.isShared = sampledMetrics(g, w)
	r.idle -= r.causes.idle[settingUp] + r.causes.idle[profiling]
	r.eachWork(func(w *work, _ int64) {
		if w.Computes() {
			r.launchCount++
		}
		if w.Kind == tracedata.Collective {
			r.collectiveCount++
		}
	})
	if g.has(tracedata.Graph) {
		r.hiddenNS = r.kernel - r.timeOf(func(w *work) bool { return w.Kind == tracedata.Kernel })
	}
	r.verdict = r.judge()
	return r
}

// inside returns how much of a span lies in the window, and whether it belongs to it. Spans with no length can.
func inside(window spans, s span) (ns int64, belongs bool) {
	if s.Length() == 0 {
		return 0, window.Touches(s)
	}
	ns = window.Overlap(s)
	return ns, ns > 0
}

// eachWork visits the work in the window, with its time in there.
func (r *reading) eachWork(visit func(w *work, ns int64)) {
	for i := range r.gpu.Work {
		if ns, belongs := inside(r.window.spans, r.gpu.Work[i].Span); belongs {
			visit(&r.gpu.Work[i], ns)
		}
	}
}

// timeOf is the part of the window in which work that passes the test runs.
func (r *reading) timeOf(passes func(*work) bool) (ns int64) {
	for run := range r.gpu.Runs(passes) {
		ns += r.window.Overlap(run)
	}
	return ns
}

// exposedTimeOf is the part of that in which no kernel runs.
func (r *reading) exposedTimeOf(passes func(*work) bool) int64 {
	return r.timeOf(func(w *work) bool { return w.Computes() || passes(w) }) - r.kernel - r.communication
}

func (r *reading) idlePct(why cause) float64 { return r.pct(r.causes.idle[why]) }

func (r *reading) windowAnswer() *Window {
	return &Window{
		Basis: r.window.basis, Device: r.gpu.ID, FromMS: instant(r.window.Hull().Start), ToMS: instant(r.window.Hull().End), DurationMS: milliseconds(r.window.Length()),
		KernelMS: milliseconds(r.kernel), CommunicationMS: milliseconds(r.communication), CopyMS: milliseconds(r.copy), IdleMS: milliseconds(r.idle),
		SetUpMS: milliseconds(r.causes.idle[settingUp]), ProfilerMS: milliseconds(r.causes.idle[profiling]), Split: r.split(),
	}
}

func (r *reading) idleRows() (rows []IdleCause) {
	for why := range settingUp {
		if ns := r.causes.idle[why]; ns > 0 {
			where, _ := r.causes.mainRange(why)
			rows = append(rows, IdleCause{Cause: causeNames[why], IdleMS: milliseconds(ns), SharePct: phrase.Round(r.pct(ns)), Call: r.causes.mainCall(why), Range: where})
		}
	}
	slices.SortStableFunc(rows, func(a, b IdleCause) int { return cmp.Compare(b.IdleMS, a.IdleMS) })
	return rows
}

func (r *reading) gapRows() []Gap {
	rows := make([]Gap, len(r.causes.gaps))
	for i, g := range r.causes.gaps {
		why := slices.Index(g.idle[:], slices.Max(g.idle[:]))
		rows[i] = Gap{
			AtMS: instant(g.Start), DurationMS: milliseconds(g.Length()), Cause: causeNames[why],
			Call: phrase.Shorten(r.trace.Names[g.call[why]], maxShownName), Range: phrase.Shorten(r.trace.Names[g.where[why]], maxShownName),
		}
	}
	return rows
}

func (r *reading) deviceRow() Device {
	return Device{
		ID: r.gpu.ID, Name: phrase.Shorten(r.gpu.Name, maxShownName), SpanMS: milliseconds(r.gpu.activity().Length()), BusyMS: milliseconds(r.gpu.busy.Length()),
		Class: r.class, Split: r.split(),
	}
}

// feeders are the threads that submit work to this GPU.
func (r *reading) feeders() (threads []*tracedata.Thread) {
	seen := make([]bool, len(r.trace.Threads))
	for i := range r.gpu.Work {
		if index := r.gpu.Work[i].Thread; index >= 0 && !seen[index] {
			threads = append(threads, r.trace.Threads[index])
			seen[index] = true
		}
	}
	return threads
}

// collectiveNS includes the collectives that kernels hide.
func (r *reading) collectiveNS() int64 {
	return r.timeOf(func(w *work) bool { return w.Kind == tracedata.Collective })
}
