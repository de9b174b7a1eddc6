package ncu

import (
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis/internal/kernel/ncudata"
)

// A pair is one kernel in two reports.
type pair struct {
	baseline, candidate ncudata.Kernel
	// doubt says why the two may not be one kernel, or is "".
	doubt string
}

// A pairing sorts the kernels of two reports into pairs, in the baseline's order of time, and those left on each side.
type pairing struct {
	baseline, candidate         *ncudata.Report
	pairs                       []pair
	onlyBaseline, onlyCandidate []ncudata.Kernel
}

const (
	similarNames = "because their names are similar"
	lastOnesLeft = "only because no other kernel is left"
	// exactNamings is how many of the namings leave no doubt.
	exactNamings = 2
)

// namings are ever looser ways in which two launches have one name: the same; the same but for template arguments
// and parameters; and the same but for numbers, which OpenACC, Julia and torch.compile take from lines and counters.
var namings = []func(*ncudata.Launch) string{
	func(l *ncudata.Launch) string { return l.Name },
	func(l *ncudata.Launch) string { return strings.ReplaceAll(l.PlainName(), " ", "") },
	(*ncudata.Launch).FunctionName,
	func(l *ncudata.Launch) string {
		return strings.Join(strings.FieldsFunc(l.FunctionName(), func(r rune) bool { return r >= '0' && r <= '9' }), "#")
	},
}

// pairKernels matches kernels by name. A name that two kernels on one side share pairs nothing.
func pairKernels(baseline, candidate *ncudata.Report) pairing {
	p := pairing{baseline: baseline, candidate: candidate}
	before := baseline.Kernels()
	after := candidate.Kernels()
	partner := map[int]int{}
	taken := map[int]bool{}
	doubts := map[int]string{}
	for level, nameOf := range namings {
		open := uniqueNames(baseline, before, nameOf, func(i int) bool { _, paired := partner[i]; return paired })
		for name, j := range uniqueNames(candidate, after, nameOf, func(j int) bool { return taken[j] }) {
			if i, found := open[name]; found {
				partner[i] = j
				taken[j] = true
				if level >= exactNamings {
					doubts[i] = similarNames
				}
			}
		}
	}
	for j, kernel := range after {
		if !taken[j] {
			p.onlyCandidate = append(p.onlyCandidate, kernel)
		}
	}
	// One kernel gone and one new is what a rename looks like.
	isRename := len(p.onlyCandidate) == 1 && len(before)-len(partner) == 1
	for i, kernel := range before {
		switch j, paired := partner[i]; {
		case paired:
			p.pairs = append(p.pairs, pair{baseline: kernel, candidate: after[j], doubt: doubts[i]})
		case isRename:
			p.pairs = append(p.pairs, pair{baseline: kernel, candidate: p.onlyCandidate[0], doubt: lastOnesLeft})
			p.onlyCandidate = nil
		default:
			p.onlyBaseline = append(p.onlyBaseline, kernel)
		}
	}
	return p
}

func uniqueNames(report *ncudata.Report, kernels []ncudata.Kernel, nameOf func(*ncudata.Launch) string, isPaired func(int) bool) map[string]int {
	indexOf := map[string]int{}
	repeated := map[string]bool{}
	for i, kernel := range kernels {
		if isPaired(i) {
			continue
		}
		name := nameOf(&report.Launches[kernel.Longest])
		if _, seen := indexOf[name]; seen {
			repeated[name] = true
		}
		indexOf[name] = i
	}
	for name := range repeated {
		delete(indexOf, name)
	}
	return indexOf
}

// counterpart picks the candidate's launch that did the same work as the baseline's at position: the longest of
// those with the same shape, or else of all. With as many launches on both sides, the one in the same place in their order
// comes before the longest of all, and with sameTurn before both.
func (p pairing) counterpart(of pair, position int, sameTurn bool) int {
	best := -1
	launches := p.candidate.Launches
	for _, other := range of.candidate.Positions {
		if sameShape(&launches[other], &p.baseline.Launches[position]) && (best < 0 || launches[other].DurationNS.Value > launches[best].DurationNS.Value) {
			best = other
		}
	}
	switch {
	case (sameTurn || best < 0) && len(of.baseline.Positions) == len(of.candidate.Positions):
		return of.candidate.Positions[slices.Index(of.baseline.Positions, position)]
	case best < 0:
		return of.candidate.Longest
	}
	return best
}

func sameShape(a, b *ncudata.Launch) bool { return a.Grid == b.Grid && a.Block == b.Block }

// partnerOf finds the counterpart of a launch of the baseline. The candidate's only kernel is taken for it, with a warning.
func (p pairing) partnerOf(chosen choice, sameTurn bool) (choice, bool) {
	holdsChosen := func(k ncudata.Kernel) bool { return slices.Contains(k.Positions, chosen.position) }
	pairs := p.pairs
	if len(pairs) == 0 && len(p.onlyCandidate) == 1 {
		pairs = []pair{{baseline: p.onlyBaseline[slices.IndexFunc(p.onlyBaseline, holdsChosen)], candidate: p.onlyCandidate[0], doubt: lastOnesLeft}}
	}
	index := slices.IndexFunc(pairs, func(one pair) bool { return holdsChosen(one.baseline) })
	if index < 0 {
		return choice{}, false
	}
	partner := choice{position: p.counterpart(pairs[index], chosen.position, sameTurn), warnings: slices.Clone(p.candidate.Warnings)}
	partner.launch = &p.candidate.Launches[partner.position]
	if pairs[index].doubt != "" {
		partner.warnings = append(partner.warnings, fmt.Sprintf("%s was paired with %s %s. Pass both ids if they do different work.",
			partner.launch.ShownName(), chosen.launch.ShownName(), pairs[index].doubt))
	}
	return partner, true
}
