package ncu

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/ncusource"
)

// A timedPlace is a place's share of the samples, as time in the baseline and in the candidate.
type timedPlace struct {
	analysis.Location
	offset        uint64
	before, after ncudata.Number
}

func (p timedPlace) movedNS() float64 { return math.Abs(p.after.Value - p.before.Value) }

// timedPlaces gives this launch's times as before.
func (s side) timedPlaces() (places []timedPlace) {
	for _, group := range s.listing.ByLine(func(i *ncusource.Instruction) float64 { return i.Samples }, nil) {
		site := s.listing.Site(group.Heaviest)
		places = append(places, timedPlace{
			Location: locationOf(site, group.Heaviest), offset: site.Offset, before: s.launch.DurationNS.Scaled(group.Samples / s.listing.Total.Samples),
		})
	}
	return places
}

// lineChanges matches places by their text, since an edit moves line numbers, and what is left by number, which finds the edited line.
// Without text, places match only in equal code.
func (c comparison) lineChanges() (changes []LineChange) {
	if min(c.before.listing.Total.Samples, c.after.listing.Total.Samples) < minSamples || !c.speedup().Known {
		return nil
	}
	sameCode := c.sameCode()
	byText := func(p timedPlace) string { return cmp.Or(p.Source, p.Function) }
	byPosition := func(p timedPlace) string {
		switch {
		case p.Line > 0 && (sameCode || p.Source != ""):
			return fmt.Sprint(p.File, ":", p.Line)
		case sameCode:
			return hexadecimal(p.offset)
		}
		return ""
	}
	places := c.before.timedPlaces()
	left := c.after.timedPlaces()
	for i := range left {
		left[i].before, left[i].after = ncudata.Number{}, left[i].before
	}
	for _, keyOf := range []func(timedPlace) string{byText, byPosition} {
		open := map[string]int{}
		for i, p := range slices.Backward(places) { // of places with one text, the heaviest wins
			if !p.after.Known && keyOf(p) != "" {
				open[keyOf(p)] = i
			}
		}
		left = slices.DeleteFunc(left, func(p timedPlace) bool {
			i, found := open[keyOf(p)]
			if found {
				delete(open, keyOf(p))
				places[i].Location = p.Location
				places[i].after = p.after
			}
			return found
		})
	}
	places = append(places, left...)

	least := max(c.before.launch.DurationNS.Value, c.after.launch.DurationNS.Value) * minMovedPartShare
	places = slices.DeleteFunc(places, func(p timedPlace) bool { return p.movedNS() < least || (byText(p) == "" && byPosition(p) == "") })
	slices.SortStableFunc(places, func(a, b timedPlace) int { return cmp.Compare(b.movedNS(), a.movedNS()) })
	for _, p := range places[:min(len(places), maxLineChanges)] {
		changes = append(changes, LineChange{Location: p.Location, BaselineUS: rounded(p.before.Scaled(1e-3)), CandidateUS: rounded(p.after.Scaled(1e-3))})
	}
	return changes
}
