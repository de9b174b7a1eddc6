package timeline

import (
	"cmp"

	"gpudiag/analysis/internal/trace/tracedata"
)

// maxRangeDepth bounds the search through ranges that overlap without nesting.
const maxRangeDepth = 256

// rangeOver names a piece of time by the innermost range that covers half of it or more, on either thread.
func (l *ledger) rangeOver(piece span, threads ...*tracedata.Thread) tracedata.NameID {
	var best *tracedata.Range
	for _, thread := range threads {
		if found := l.innermost(thread, piece); found != nil && (best == nil || found.Length() < best.Length()) {
			best = found
		}
	}
	if best == nil {
		return 0
	}
	return best.Name
}

// innermost takes a Python function only where nothing but a whole step says more.
func (l *ledger) innermost(thread *tracedata.Thread, piece span) (function *tracedata.Range) {
	if thread == nil || len(thread.Ranges) == 0 {
		return nil
	}
	ranges := thread.Ranges
	middle := piece.Start + piece.Length()/2
	l.rangeHint = tracedata.SearchNear(len(ranges), l.rangeHint, func(i int) bool { return ranges[i].Start > middle })
	at := l.rangeHint - 1
	for depth := 0; at >= 0 && depth < maxRangeDepth; at, depth = int(ranges[at].Parent), depth+1 {
		switch r := &ranges[at]; {
		case 2*r.Clip(piece).Length() < piece.Length():
		case r.Kind == tracedata.Function:
			function = cmp.Or(function, r)
		case isStep(l.trace, r):
			return cmp.Or(function, r)
		default:
			return r
		}
	}
	return function
}
