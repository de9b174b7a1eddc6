package tensornames

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// numbered fills the format in with 0, 1 and so on.
func numbered(format string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf(format, i)
	}
	return names
}

func TestThresholdOfPlausiblePairs(t *testing.T) {
	left := numbered("t%02d", 20)
	for plausible, wantPairs := range map[int]int{9: 0, 10: 20} {
		options := Options{Plausible: func(name, _ string) bool { return slices.Index(left, name) < plausible }}
		assert.Len(t, Match(left, numbered("t%02d.out", 20), options), wantPairs, "%d of 20 are plausible", plausible)
	}
}

func TestThresholdOfNamesThatAnAffixCovers(t *testing.T) {
	for covered, wantPairs := range map[int]int{9: 0, 10: 10} {
		right := slices.Concat(numbered("t%02d.out", covered), numbered("other%d", 20-covered))
		assert.Len(t, Match(numbered("t%02d", 20), right, Options{}), wantPairs, "%d of 20 are covered", covered)
	}
}

func TestThresholdOfProbedNames(t *testing.T) {
	// Only the names at odd places have a partner. From 16 names on, every second is probed, and those are missed.
	for count, wantPairs := range map[int]int{15: 7, 16: 0} {
		left := numbered("t%02dx", count)
		var right []string
		for i := 1; i < count; i += 2 {
			right = append(right, "pre"+left[i]+"post")
		}
		assert.Len(t, Match(left, right, Options{}), wantPairs, count)
	}
}

func TestThresholdOfTriedAffixes(t *testing.T) {
	// Each shorter affix is as common as the right one and is tried before it, but its pairs are not plausible.
	options := Options{Plausible: func(_, right string) bool { return strings.HasSuffix(right, "out") }}
	for shorter, wantPairs := range map[int]int{7: 2, 8: 0} {
		right := slices.Concat([]string{"qout", "kout"}, numbered("q%d", shorter), numbered("k%d", shorter))
		assert.Len(t, Match([]string{"q", "k"}, right, options), wantPairs, shorter)
	}
}

func TestThresholdOfWhatAShortenedNameKeeps(t *testing.T) {
	long := strings.Repeat("x", 200)
	for kept, wantPairs := range map[int]int{31: 0, 32: 1} {
		short := long[:kept] + "..." + long[:kept]
		assert.Len(t, Match([]string{long}, []string{short}, Options{}), wantPairs, kept)
	}
}

func TestThresholdOfNamesWithTheSameEnds(t *testing.T) {
	end := strings.Repeat("x", 40)
	short := end + "007..." + end
	for count, wantPairs := range map[int]int{250: 1, 270: 0} {
		assert.Len(t, Match([]string{short}, numbered(end+"%03dyyyy"+end, count), Options{}), wantPairs, count)
	}
}
