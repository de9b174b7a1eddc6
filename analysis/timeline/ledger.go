package timeline

import (
	"cmp"
	"slices"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/trace/tracedata"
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
	// namesCause is the share of a cause's time that a call or range needs to be named for it.
	namesCause = 0.1
	// oneOffShare is more than two of three equal gaps have.
	oneOffShare = 0.75
)

// A ledger adds up idle time by its cause, and by the call and the range in which it fell.
type ledger struct {
	trace           *tracedata.Trace
	idle            [causeCount]int64
	byCall, byRange [causeCount]accounts
	gaps            []gap // the longest ones
	shortestKept    int64
	current         gap
	// briefWork is the part of otherWork in stretches that may be no more than a slow launch.
	briefWork int64
	// rangeHint is where the last search among ranges ended.
	rangeHint int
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
	l.current.idle[why] += ns
	if ns > l.current.longest[why] {
		l.current.longest[why] = ns
		l.current.call[why] = call
		l.current.where[why] = where
	}
	l.byCall[why].add(call, ns)
	l.byRange[why].add(where, ns)
}

// accounts holds time by name. The name is mostly the last one again, which spares the lookup.
type accounts struct {
	all      map[tracedata.NameID]*int64
	lastName tracedata.NameID
	last     *int64
}

func (a *accounts) add(name tracedata.NameID, ns int64) {
	if name == 0 {
		return
	}
	if name != a.lastName {
		if a.all == nil {
			a.all = map[tracedata.NameID]*int64{}
		}
		if a.all[name] == nil {
			a.all[name] = new(int64)
		}
		a.lastName = name
		a.last = a.all[name]
	}
	*a.last += ns
}

// closeGap ends the gap whose pieces were entered last.
func (l *ledger) closeGap(whole span) {
	l.current.span = whole
	if whole.Length() > l.shortestKept {
		l.gaps = append(l.gaps, l.current)
		if len(l.gaps) == 2*keptGaps {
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

// isOneOff reports whether a gap or two hold most of a cause's time, so that it may be a stall and no pattern.
func (l *ledger) isOneOff(why cause) bool {
	var first, second int64
	for _, g := range l.gaps {
		first, second = max(first, g.idle[why]), max(second, min(first, g.idle[why]))
	}
	return float64(first+second) > oneOffShare*float64(l.idle[why])
}

// isBrief reports whether most other work comes in such stretches, so that the line between it and launching is a matter of taste.
func (l *ledger) isBrief() bool { return 2*l.briefWork > l.idle[otherWork] }

// mainCall and mainRange name where most of a cause's time fell, or return "".
func (l *ledger) mainCall(why cause) string {
	name, _ := l.largest(why, l.byCall[why], func(name string) string { return phrase.Shorten(name, maxShownName) })
	return name
}

func (l *ledger) mainRange(why cause) (name string, ns int64) {
	name, ns = l.largest(why, l.byRange[why], shownRange)
	if strings.HasPrefix(name, stepPrefix) {
		return "", 0 // everything is in some step
	}
	return name, ns
}

func (l *ledger) largest(why cause, times accounts, shown func(string) string) (best string, most int64) {
	merged := map[string]int64{}
	for id, ns := range times.all {
		merged[shown(l.trace.Names[id])] += *ns
	}
	for name, ns := range merged {
		if ns > most || (ns == most && name < best) {
			best = name
			most = ns
		}
	}
	if float64(most) < namesCause*float64(l.idle[why]) {
		return "", 0
	}
	return best, most
}
