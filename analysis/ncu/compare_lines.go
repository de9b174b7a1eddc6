package ncu

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/kernel/ncudata"
)

const maxLineChanges = 4

// A timedLine is one place's share of a launch's samples, as time.
type timedLine struct {
	analysis.Location
	offset uint64
	timeNS ncudata.Number
}

// A linePair is a place in both launches. A side's time is missing if it has no such place.
type linePair struct {
	// line is the candidate's, if it has the place.
	line     timedLine
	beforeNS ncudata.Number
	afterNS  ncudata.Number
}

func (p linePair) deltaNS() float64 { return p.afterNS.Value - p.beforeNS.Value }

// timedLines has the most time first.
func (p *launchProfile) timedLines() (lines []timedLine) {
	for _, group := range p.listing.ByLine(samples, nil) {
		lines = append(lines, timedLine{
			Location: *p.locationOf(group.Heaviest),
			offset:   p.listing.Site(group.Heaviest).Offset,
			timeNS:   p.launch.DurationNS.Scaled(group.Samples / p.listing.Total.Samples),
		})
	}
	return lines
}

// textKey is "" for a place without source text or a function's name.
func (l timedLine) textKey() string { return cmp.Or(l.Source, l.Function) }

// positionKey is "" where an equal position proves nothing: without text, it counts only in equal code.
func (l timedLine) positionKey(sameCode bool) string {
	switch {
	case l.Line > 0 && (sameCode || l.Source != ""):
		return fmt.Sprintf("%s:%d", l.File, l.Line)
	case sameCode:
		return hexadecimal(l.offset)
	}
	return ""
}

// lineChanges matches places by their text, since an edit moves line numbers.
// It matches the rest by number, which finds the edited line.
func (c comparison) lineChanges() (changes []LineChange) {
	if !c.before.hasEnoughSamples() || !c.after.hasEnoughSamples() || !c.speedup().Known {
		return nil
	}
	sameCode := c.hasSameCode()
	positionKey := func(line timedLine) string { return line.positionKey(sameCode) }

	var pairs []linePair
	for _, line := range c.before.timedLines() {
		pairs = append(pairs, linePair{line: line, beforeNS: line.timeNS})
	}
	unmatched := matchLines(pairs, c.after.timedLines(), timedLine.textKey)
	unmatched = matchLines(pairs, unmatched, positionKey)
	for _, line := range unmatched {
		pairs = append(pairs, linePair{line: line, afterNS: line.timeNS})
	}

	leastNS := max(c.before.launch.DurationNS.Value, c.after.launch.DurationNS.Value) * minMovedPartShare
	pairs = slices.DeleteFunc(pairs, func(pair linePair) bool {
		canBeMatched := pair.line.textKey() != "" || positionKey(pair.line) != ""
		return !canBeMatched || math.Abs(pair.deltaNS()) < leastNS
	})
	for _, pair := range largestMoves(pairs, maxLineChanges, linePair.deltaNS) {
		changes = append(changes, LineChange{
			Location:    pair.line.Location,
			BaselineUS:  rounded(pair.beforeNS.Scaled(1e-3)),
			CandidateUS: rounded(pair.afterNS.Scaled(1e-3)),
		})
	}
	return changes
}

// matchLines completes the pairs that lack a candidate with the lines of equal key, and returns the other lines.
func matchLines(pairs []linePair, lines []timedLine, keyOf func(timedLine) string) (unmatched []timedLine) {
	incomplete := map[string]*linePair{}
	for i := range pairs {
		pair := &pairs[i]
		key := keyOf(pair.line)
		// Of places with one key, the first has the most time, and wins.
		if key != "" && !pair.afterNS.Known && incomplete[key] == nil {
			incomplete[key] = pair
		}
	}
	for _, line := range lines {
		key := keyOf(line)
		pair := incomplete[key]
		if pair == nil {
			unmatched = append(unmatched, line)
			continue
		}
		pair.line = line
		pair.afterNS = line.timeNS
		delete(incomplete, key)
	}
	return unmatched
}
