package ncu

import (
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/page"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
)

// maxKernelsInError is how many kernels an error offers to choose from.
const maxKernelsInError = 10

// The reasons for pairing two kernels that may not be one.
const (
	similarNames = "because their names are similar"
	lastOnesLeft = "only because no other kernel is left"
)

// A kernelMatch is one kernel in two reports.
type kernelMatch struct {
	baseline  ncudata.Kernel
	candidate ncudata.Kernel
	// caveat says why the two may not be one kernel, or is "".
	caveat string
}

// A pairing sorts the kernels of two reports into matches, in the baseline's order of time, and those left over.
type pairing struct {
	baseline      *ncudata.Report
	candidate     *ncudata.Report
	matches       []kernelMatch
	onlyBaseline  []ncudata.Kernel
	onlyCandidate []ncudata.Kernel
}

// nameKeys go from strict to loose. Two kernels are partners if a key is equal, and unique on both sides.
var nameKeys = []struct {
	of     func(*ncudata.Launch) string
	caveat string
}{
	{of: func(l *ncudata.Launch) string { return l.Name }},
	{of: func(l *ncudata.Launch) string { return strings.ReplaceAll(l.PlainName(), " ", "") }},
	{of: (*ncudata.Launch).FunctionName, caveat: similarNames},
	{of: nameWithoutNumbers, caveat: similarNames},
}

// nameWithoutNumbers masks what OpenACC, Julia and torch.compile take from line numbers and counters.
func nameWithoutNumbers(launch *ncudata.Launch) string {
	isDigit := func(r rune) bool { return r >= '0' && r <= '9' }
	return strings.Join(strings.FieldsFunc(launch.FunctionName(), isDigit), "#")
}

func pairKernels(baseline, candidate *ncudata.Report) pairing {
	p := pairing{baseline: baseline, candidate: candidate}
	// Kernels are identified by the position of their longest launch.
	matchOf := map[int]kernelMatch{}
	isTaken := map[int]bool{}
	all := baseline.Kernels()
	p.onlyBaseline = slices.Clone(all)
	p.onlyCandidate = slices.Clone(candidate.Kernels())
	match := func(before, after ncudata.Kernel, caveat string) {
		matchOf[before.Longest] = kernelMatch{baseline: before, candidate: after, caveat: caveat}
		isTaken[after.Longest] = true
	}
	dropMatched := func() {
		p.onlyBaseline = slices.DeleteFunc(p.onlyBaseline, func(kernel ncudata.Kernel) bool {
			_, isMatched := matchOf[kernel.Longest]
			return isMatched
		})
		p.onlyCandidate = slices.DeleteFunc(p.onlyCandidate, func(kernel ncudata.Kernel) bool {
			return isTaken[kernel.Longest]
		})
	}

	for _, key := range nameKeys {
		inCandidate := byUniqueKey(candidate, p.onlyCandidate, key.of)
		for name, before := range byUniqueKey(baseline, p.onlyBaseline, key.of) {
			if after, found := inCandidate[name]; found {
				match(before, after, key.caveat)
			}
		}
		dropMatched()
	}
	// One kernel gone and one new is what a rename looks like.
	if len(p.onlyBaseline) == 1 && len(p.onlyCandidate) == 1 {
		match(p.onlyBaseline[0], p.onlyCandidate[0], lastOnesLeft)
		dropMatched()
	}

	for _, kernel := range all {
		if found, isMatched := matchOf[kernel.Longest]; isMatched {
			p.matches = append(p.matches, found)
		}
	}
	return p
}

// byUniqueKey leaves out the kernels that share a key.
func byUniqueKey(
	report *ncudata.Report, kernels []ncudata.Kernel, keyOf func(*ncudata.Launch) string,
) map[string]ncudata.Kernel {
	byKey := map[string]ncudata.Kernel{}
	var repeated []string
	for _, kernel := range kernels {
		key := keyOf(&report.Launches[kernel.Longest])
		if _, seen := byKey[key]; seen {
			repeated = append(repeated, key)
		}
		byKey[key] = kernel
	}
	for _, key := range repeated {
		delete(byKey, key)
	}
	return byKey
}

// selectWithPartner selects a launch of the pairing's baseline, and finds its partner in the report at otherPath.
func (p pairing) selectWithPartner(selection Selection, otherPath string) (chosen, partner selectedLaunch, err error) {
	chosen, err = selectLaunch(p.baseline, selection)
	if err != nil {
		return selectedLaunch{}, selectedLaunch{}, err
	}
	if !selection.namesLaunch() && len(p.matches) > 0 {
		chosen = p.preferPaired(chosen)
	}
	partner, found := p.partnerOf(chosen, selection.ID != nil)
	if !found {
		return selectedLaunch{}, selectedLaunch{}, analysis.Errorf(analysis.PairMismatch,
			"no kernel in %s has the name of %s in %s. Pass baseline_id and candidate_id; its kernels are: %s.",
			otherPath, chosen.launch.ShownName(), selection.Report, listKernelsWithIDs(p.candidate))
	}
	return chosen, partner, nil
}

// preferPaired replaces the kernel with the most time, if it has no partner, by the first that has one.
func (p pairing) preferPaired(chosen selectedLaunch) selectedLaunch {
	position := p.matches[0].baseline.Longest
	if position == chosen.position {
		return chosen
	}
	warning := chosen.launch.ShownName() +
		" has the most time but no match in the candidate. Pass both ids to compare it with another kernel."
	return selectedLaunch{
		position: position,
		launch:   &p.baseline.Launches[position],
		warnings: append(chosen.warnings, warning),
	}
}

// partnerOf finds the candidate's counterpart of a launch of the baseline.
func (p pairing) partnerOf(chosen selectedLaunch, byLaunchOrder bool) (selectedLaunch, bool) {
	match, found := p.matchAt(chosen.position)
	if !found {
		return selectedLaunch{}, false
	}
	partner := launchAt(p.candidate, p.counterpart(match, chosen.position, byLaunchOrder))
	if match.caveat != "" {
		partner.warnings = append(partner.warnings, fmt.Sprintf(
			"%s was paired with %s %s. Pass both ids if they do different work.",
			partner.launch.ShownName(), chosen.launch.ShownName(), match.caveat))
	}
	return partner, true
}

// matchAt returns the match of the baseline's launch at that position. A candidate's only kernel matches any.
func (p pairing) matchAt(position int) (kernelMatch, bool) {
	if len(p.matches) == 0 && len(p.onlyCandidate) == 1 {
		before := kernelAt(p.onlyBaseline, position)
		return kernelMatch{baseline: before, candidate: p.onlyCandidate[0], caveat: lastOnesLeft}, true
	}
	for _, match := range p.matches {
		if slices.Contains(match.baseline.Positions, position) {
			return match, true
		}
	}
	return kernelMatch{}, false
}

// counterpart picks the candidate's launch that did the same work as the baseline's at position.
// The launch with the same index counts only if both kernels ran equally often.
func (p pairing) counterpart(match kernelMatch, position int, byLaunchOrder bool) int {
	withSameShape, hasSameShape := p.longestWithShape(match.candidate, &p.baseline.Launches[position])
	ranEquallyOften := len(match.baseline.Positions) == len(match.candidate.Positions)
	switch {
	case ranEquallyOften && (byLaunchOrder || !hasSameShape):
		return match.candidate.Positions[slices.Index(match.baseline.Positions, position)]
	case hasSameShape:
		return withSameShape
	}
	return match.candidate.Longest
}

// longestWithShape finds the longest launch of the candidate's kernel that has the model's grid and block.
func (p pairing) longestWithShape(kernel ncudata.Kernel, model *ncudata.Launch) (longest int, found bool) {
	launches := p.candidate.Launches
	for _, position := range kernel.Positions {
		if !sameShape(&launches[position], model) {
			continue
		}
		if !found || launches[position].DurationNS.Value > launches[longest].DurationNS.Value {
			longest = position
			found = true
		}
	}
	return longest, found
}

func sameShape(a, b *ncudata.Launch) bool { return a.Grid == b.Grid && a.Block == b.Block }

func listKernelsWithIDs(report *ncudata.Report) string {
	kernels := report.Kernels()
	names := make([]string, len(kernels)) // phrase.List only counts those past its limit
	for i, kernel := range page.First(kernels, maxKernelsInError) {
		launch := &report.Launches[kernel.Longest]
		names[i] = fmt.Sprintf("%s (id %d)", launch.ShownName(), launch.ID)
	}
	return phrase.List(names, maxKernelsInError)
}
