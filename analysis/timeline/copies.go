package timeline

import (
	"cmp"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/trace/tracedata"
)

// maxTotalBytes is safely within an int64. Only a damaged file has more.
const maxTotalBytes = 1 << 62

var directionNames = [...]string{
	tracedata.OtherDirection: "other",
	tracedata.HostToDevice:   "host_to_device",
	tracedata.DeviceToHost:   "device_to_host",
	tracedata.DeviceToDevice: "device_to_device",
	tracedata.PeerToPeer:     "peer_to_peer",
}

var memoryNames = [...]string{tracedata.UnknownMemory: "", tracedata.Pageable: "pageable", tracedata.Pinned: "pinned"}

// A copyKind is what one row of the table is about.
type copyKind struct{ name, memory string }

func copyKindOf(w *work) copyKind {
	kind := copyKind{name: directionNames[w.Direction], memory: memoryNames[w.Memory]}
	if w.Kind == tracedata.Memset {
		kind.name = "memset"
	}
	if w.Kind == tracedata.Migration || w.Kind == tracedata.Prefetch {
		kind.memory = "unified"
	}
	return kind
}

// A copyTotal sums up copies.
type copyTotal struct {
	kind  copyKind
	count int
	ns    float64
	// bytes and sizedNS cover the copies whose size is known. One that the window cuts counts in proportion.
	bytes, sizedNS float64
}

func (t *copyTotal) add(w *work, ns int64) {
	t.count++
	t.ns += float64(ns)
	if w.Bytes <= 0 {
		return
	}
	share := 1.0
	if ns < w.Length() {
		share = float64(ns) / float64(w.Length())
	}
	t.bytes += share * float64(w.Bytes)
	t.sizedNS += float64(ns)
}

// gbPerS is nil if it cannot be known.
func (t copyTotal) gbPerS() *float64 {
	if t.sizedNS == 0 {
		return nil
	}
	return new(phrase.Round(t.bytes / t.sizedNS))
}

func (t copyTotal) evidence() []analysis.Evidence {
	evidence := []analysis.Evidence{phrase.Fact("copies", t.count, "copy")}
	if speed := t.gbPerS(); speed != nil {
		evidence = append(evidence, phrase.Fact("moved", t.bytes, "byte"), phrase.Fact("bandwidth", *speed, "GB/s"))
	}
	return evidence
}

func (a *deviceAnalysis) copyTotalOf(passes func(*work) bool) (total copyTotal) {
	a.eachWork(func(w *work, ns int64) {
		if passes(w) {
			total.add(w, ns)
		}
	})
	return total
}

func (a *deviceAnalysis) copyRows() (rows []Copy) {
	var totals []copyTotal // so few that a search is faster than a map
	a.eachWork(func(w *work, ns int64) {
		if w.Computes() {
			return
		}
		kind := copyKindOf(w)
		at := slices.IndexFunc(totals, func(total copyTotal) bool { return total.kind == kind })
		if at < 0 {
			at = len(totals)
			totals = append(totals, copyTotal{kind: kind})
		}
		totals[at].add(w, ns)
	})
	slices.SortFunc(totals, func(a, b copyTotal) int {
		byName := cmp.Or(cmp.Compare(a.kind.name, b.kind.name), cmp.Compare(a.kind.memory, b.kind.memory))
		return cmp.Or(cmp.Compare(b.ns, a.ns), byName)
	})

	for _, total := range totals {
		row := Copy{
			Kind:    total.kind.name,
			Memory:  total.kind.memory,
			Count:   total.count,
			TotalMS: milliseconds(total.ns),
			GBPerS:  total.gbPerS(),
		}
		if total.bytes > 0 && total.bytes < maxTotalBytes {
			row.TotalBytes = new(int64(total.bytes))
		}
		rows = append(rows, row)
	}
	return rows
}

// mayBeLarge is also true for a copy whose size the file does not give.
func mayBeLarge(w *work) bool { return w.Bytes == 0 || w.Bytes > smallCopyBytes }

func isLargeHostCopy(w *work) bool { return w.CrossesBus() && mayBeLarge(w) }

func lacksDirection(w *work) bool {
	return w.Kind == tracedata.Copy && w.Direction == tracedata.OtherDirection && mayBeLarge(w)
}

// areCopiesDecided reports whether the file says enough of its copies to compare those that count with a threshold.
func (a *deviceAnalysis) areCopiesDecided(counts, mayCount func(*work) bool, thresholdPct float64) bool {
	if a.trace.lacksCopies {
		return false
	}
	if a.pct(a.copyNS) < thresholdPct {
		return true
	}
	return isDecided(a.pct(a.exposedTimeOf(counts)), a.pct(a.exposedTimeOf(mayCount)), thresholdPct)
}
