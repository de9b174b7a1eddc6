package ncu

import (
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis/internal/ncudata"
)

// A pair is one kernel in two reports.
type pair struct {
	baseline, candidate ncudata.Kernel
	// doubt says why the two may not be one kernel, or is "".
	doubt string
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

// pairKernels matches kernels by name, in the baseline's order of time. A name that two kernels on one side share pairs nothing.
// It also returns the kernels that are left on each side.
func pairKernels(baseline, candidate *ncudata.Report) (pairs []pair, onlyBaseline, onlyCandidate []ncudata.Kernel) {
	before, after := baseline.Kernels(), candidate.Kernels()
	partner, taken, doubts := map[int]int{}, map[int]bool{}, map[int]string{}
	for level, nameOf := range namings {
		open := uniqueNames(baseline, before, nameOf, func(i int) bool { _, paired := partner[i]; return paired })
		for name, j := range uniqueNames(candidate, after, nameOf, func(j int) bool { return taken[j] }) {
			if i, found := open[name]; found {
				if partner[i], taken[j] = j, true; level >= exactNamings {
					doubts[i] = similarNames
				}
			}
		}
	}
	for j, kernel := range after {
		if !taken[j] {
			onlyCandidate = append(onlyCandidate, kernel)
		}
	}
	// One kernel gone and one new is what a rename looks like.
	isRename := len(onlyCandidate) == 1 && len(before)-len(partner) == 1
	for i, kernel := range before {
		switch j, paired := partner[i]; {
		case paired:
			pairs = append(pairs, pair{baseline: kernel, candidate: after[j], doubt: doubts[i]})
		case isRename:
			pairs, onlyCandidate = append(pairs, pair{baseline: kernel, candidate: onlyCandidate[0], doubt: lastOnesLeft}), nil
		default:
			onlyBaseline = append(onlyBaseline, kernel)
		}
	}
	return pairs, onlyBaseline, onlyCandidate
}

func uniqueNames(report *ncudata.Report, kernels []ncudata.Kernel, nameOf func(*ncudata.Launch) string, isPaired func(int) bool) map[string]int {
	indexOf, repeated := map[string]int{}, map[string]bool{}
	for i, kernel := range kernels {
		if name := nameOf(&report.Launches[kernel.Longest]); !isPaired(i) {
			if _, seen := indexOf[name]; seen {
				repeated[name] = true
			}
			indexOf[name] = i
		}
	}
	for name := range repeated {
		delete(indexOf, name)
	}
	return indexOf
}

// counterpart picks the launch of another report's kernel that did the same work as the one at position: the longest of
// those with the same shape, or else of all. With as many launches on both sides, the one in the same place in their order
// comes before the longest of all, and with sameTurn before both.
func counterpart(from *ncudata.Report, kernel ncudata.Kernel, position int, in *ncudata.Report, other ncudata.Kernel, sameTurn bool) int {
	best := -1
	for _, candidate := range other.Positions {
		launch := &in.Launches[candidate]
		if sameShape(launch, &from.Launches[position]) && (best < 0 || launch.DurationNS.Value > in.Launches[best].DurationNS.Value) {
			best = candidate
		}
	}
	switch {
	case (sameTurn || best < 0) && len(kernel.Positions) == len(other.Positions):
		return other.Positions[slices.Index(kernel.Positions, position)]
	case best < 0:
		return other.Longest
	}
	return best
}

func sameShape(a, b *ncudata.Launch) bool { return a.Grid == b.Grid && a.Block == b.Block }

// partnerOf finds a launch's counterpart in another report. The only kernel of a report is taken for it, with a warning.
func partnerOf(from *ncudata.Report, chosen choice, sameTurn bool, in *ncudata.Report) (choice, bool) {
	holdsChosen := func(k ncudata.Kernel) bool { return slices.Contains(k.Positions, chosen.position) }
	pairs, unpaired, _ := pairKernels(from, in)
	if kernels := in.Kernels(); len(kernels) == 1 && len(pairs) == 0 {
		pairs = []pair{{baseline: unpaired[slices.IndexFunc(unpaired, holdsChosen)], candidate: kernels[0], doubt: lastOnesLeft}}
	}
	index := slices.IndexFunc(pairs, func(p pair) bool { return holdsChosen(p.baseline) })
	if index < 0 {
		return choice{}, false
	}
	partner := choice{position: counterpart(from, pairs[index].baseline, chosen.position, in, pairs[index].candidate, sameTurn), warnings: slices.Clone(in.Warnings)}
	if partner.launch = &in.Launches[partner.position]; pairs[index].doubt != "" {
		partner.warnings = append(partner.warnings, fmt.Sprintf("%s was paired with %s %s. Pass both ids if they do different work.",
			partner.launch.ShownName(), chosen.launch.ShownName(), pairs[index].doubt))
	}
	return partner, true
}
