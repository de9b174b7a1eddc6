package tensornames

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

const (
	// affixProbes is how many names of a side are looked for inside the other side's.
	affixProbes = 16
	// affixTrials is how many of the affixes that they suggest are tried on all names.
	affixTrials = 8
)

// An affix is what one side adds to every name.
type affix struct{ prefix, suffix string }

// strip gives the file-safe name within, or nothing. It does not cut a number in two, which would make t1 of t10.
func (a affix) strip(name string) string {
	core, hasPrefix := strings.CutPrefix(FileSafe(name), a.prefix)
	core, hasSuffix := strings.CutSuffix(core, a.suffix)
	if !hasPrefix || !hasSuffix || core == "" || joinsNumber(a.prefix, core) || joinsNumber(core, a.suffix) {
		return ""
	}
	return core
}

func joinsNumber(before, after string) bool {
	return before != "" && after != "" && isDigit(before[len(before)-1]) && isDigit(after[0])
}

// byAffix pairs names that differ by one prefix and suffix throughout.
func (m *matcher) byAffix() (best map[string]string) {
	if len(m.left) == 0 || len(m.right) == 0 {
		return nil
	}
	try := func(left, right affix) {
		pairs := m.byKey(left.strip, right.strip)
		plausible := 0
		for l, r := range pairs {
			if m.plausible == nil || m.plausible(l, r) {
				plausible++
			}
		}
		// One name within another may be chance, as w is in weight. It takes a whole word, and no other name to choose from.
		telling := len(pairs) > 1 || (left.isWords() && right.isWords() && min(len(m.left), len(m.right)) == 1)
		if telling && len(pairs) > len(best) && 2*plausible >= len(pairs) {
			best = pairs
		}
	}
	for _, added := range likelyAffixes(m.left, m.right) {
		try(affix{}, added)
	}
	for _, added := range likelyAffixes(m.right, m.left) {
		try(added, affix{})
	}
	// Each side may have its own, as in ref/x and trt/x. But layer.0.x is not layer.1.x.
	if left, right := commonAffix(m.left), commonAffix(m.right); WithoutDigits(left.prefix+"/"+left.suffix) != WithoutDigits(right.prefix+"/"+right.suffix) {
		try(left, right)
	}
	// A decoration covers most names. A few leftovers that happen to fit, such as q and q.rope, are different tensors.
	coversAllLeftovers := len(best) > 1 && len(best) == len(m.left) && len(best) == len(m.right)
	if coversAllLeftovers || (len(best) >= len(m.partners) && 2*len(best) >= min(len(m.left), len(m.right))) {
		return best
	}
	return nil
}

// likelyAffixes finds what surrounds some of the plain names within the decorated ones, commonest first.
func likelyAffixes(plain, decorated []string) []affix {
	votes := map[affix]int{}
	var probes []string
	for i := 0; i < len(plain); i += len(plain)/affixProbes + 1 {
		probes = append(probes, FileSafe(plain[i]))
	}
	for _, name := range decorated {
		name = FileSafe(name)
		for _, probe := range probes {
			if prefix, suffix, found := strings.Cut(name, probe); found {
				votes[affix{prefix, suffix}]++
			}
		}
	}
	likely := slices.SortedFunc(maps.Keys(votes), func(a, b affix) int {
		return cmp.Or(votes[b]-votes[a], len(a.prefix+a.suffix)-len(b.prefix+b.suffix), cmp.Compare(a.prefix, b.prefix), cmp.Compare(a.suffix, b.suffix))
	})
	return likely[:min(len(likely), affixTrials)]
}

// commonAffix is the whole words with which all names start and end.
func commonAffix(names []string) affix {
	if len(names) < 2 {
		return affix{}
	}
	common := affix{FileSafe(names[0]), FileSafe(names[0])}
	for _, name := range names[1:] {
		name = FileSafe(name)
		for !strings.HasPrefix(name, common.prefix) {
			common.prefix = common.prefix[:len(common.prefix)-1]
		}
		for !strings.HasSuffix(name, common.suffix) {
			common.suffix = common.suffix[1:]
		}
	}
	return common.wholeWords()
}

// wholeWords drops the part of a word that the affix would take from the name.
func (a affix) wholeWords() affix {
	inWord := func(r rune) bool { return !strings.ContainsRune("._-,", r) }
	return affix{strings.TrimRightFunc(a.prefix, inWord), strings.TrimLeftFunc(a.suffix, inWord)}
}

func (a affix) isWords() bool { return a == a.wholeWords() }
