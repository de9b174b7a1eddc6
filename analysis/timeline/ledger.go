package timeline

import (
	"cmp"
	"slices"
	"sort"

	"gpudiag/analysis/internal/phrase"
	"gpudiag/analysis/internal/tracedata"
)

// A cause is why a GPU was idle.
type cause uint8

const (
	launching cause = iota
	synchronising
	allocating
	otherWork
	dependency
	unexplained
	// The last two are left out of the window's shares.
	settingUp
	profiling
	causeCount
)

var causeNames = [causeCount]string{"launch", "sync", "allocation", "host", "dependency", "unknown", "set_up", "profiler"}

const (
	// keptGaps is how many of the longest gaps can be listed.
	keptGaps = 100
	// maxRangeDepth bounds the search through ranges that overlap without nesting.
	maxRangeDepth = 256
	// namesCause is the share of a cause's time that a call or range needs to be named for it.
	namesCause = 0.1
)

// A ledger adds up idle time by its cause, and by the call and the range in which it fell.
type ledger struct {
	trace           *tracedata.Trace
	idle            [causeCount]int64
	byCall, byRange [causeCount]map[tracedata.NameID]int64
	gaps            []gap // the longest ones
	shortestKept    int64
	current         gap
}

type gap struct {
	span
	// The rest is for each cause: its time, and its longest piece with that piece's call and range.
	idle, longest [causeCount]int64
	call, where   [causeCount]tracedata.NameID
}

func (l *ledger) enter(why cause, ns int64, call, where tracedata.NameID) {
	if ns <= 0 {
		return
	}
	l.idle[why] += ns
	if l.current.idle[why] += ns; ns > l.current.longest[why] {
		l.current.longest[why], l.current.call[why], l.current.where[why] = ns, call, where
	}
	if l.byCall[why] == nil {
		l.byCall[why], l.byRange[why] = map[tracedata.NameID]int64{}, map[tracedata.NameID]int64{}
	}
	if call != 0 {
		l.byCall[why][call] += ns
	}
	if where != 0 {
		l.byRange[why][where] += ns
	}
}

// closeGap ends the gap whose pieces were entered last.
func (l *ledger) closeGap(whole span) {
	if l.current.span = whole; whole.Length() > l.shortestKept {
		if l.gaps = append(l.gaps, l.current); len(l.gaps) == 2*keptGaps {
			l.rankGaps()
		}
	}
	l.current = gap{}
}

func (l *ledger) rankGaps() {
	slices.SortFunc(l.gaps, func(a, b gap) int { return cmp.Or(cmp.Compare(b.Length(), a.Length()), cmp.Compare(a.Start, b.Start)) })
	if len(l.gaps) >= keptGaps {
		l.gaps, l.shortestKept = l.gaps[:keptGaps], l.gaps[keptGaps-1].Length()
	}
}

// mainCall and mainRange name where most of a cause's time fell, or return "".
func (l *ledger) mainCall(why cause) string {
	name, _ := l.largest(why, l.byCall[why], func(name string) string { return phrase.Shorten(name, maxShownName) })
	return name
}

func (l *ledger) mainRange(why cause) (name string, ns int64) {
	return l.largest(why, l.byRange[why], shownRange)
}

func (l *ledger) largest(why cause, times map[tracedata.NameID]int64, shown func(string) string) (best string, most int64) {
	merged := map[string]int64{}
	for id, ns := range times {
		merged[shown(l.trace.Names[id])] += ns
	}
	for name, ns := range merged {
		if ns > most || (ns == most && name < best) {
			best, most = name, ns
		}
	}
	if float64(most) < namesCause*float64(l.idle[why]) {
		return "", 0
	}
	return best, most
}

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
	if thread == nil {
		return nil
	}
	ranges, middle := thread.Ranges, piece.Start+piece.Length()/2
	at := sort.Search(len(ranges), func(i int) bool { return ranges[i].Start > middle }) - 1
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
