package ncu

import (
	"context"
	"fmt"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/ncufile"
)

// CompareRequest names the reports to compare, and optionally a launch in each.
type CompareRequest struct {
	Baseline, Candidate Selection
	// Others are the paths of further candidates, for the side-by-side table.
	Others []string
	// Pattern is a regular expression for metrics to list among the changes, moved or not.
	Pattern string
	// Offset and Limit page through the paired kernels.
	Offset, Limit int
}

// Compare says how much faster the candidate's launch is than the baseline's, and what changed.
func Compare(ctx context.Context, request CompareRequest) (Comparison, error) {
	pattern, err := input.AnyCasePattern("pattern", request.Pattern)
	if err != nil {
		return Comparison{}, err
	}
	if request.Pattern == "" {
		pattern = nil // it would match every metric
	}
	baseline, err := ncufile.Open(ctx, request.Baseline.Report)
	if err != nil {
		return Comparison{}, err
	}
	defer baseline.Close()
	candidate, err := ncufile.Open(ctx, request.Candidate.Report)
	if err != nil {
		return Comparison{}, err
	}
	defer candidate.Close()

	var before, after choice
	var paired pairing
	switch {
	case !request.Candidate.namesLaunch():
		paired = pairKernels(baseline.Report, candidate.Report)
		before, after, err = paired.choose(request.Baseline, request.Candidate.Report)
	case !request.Baseline.namesLaunch():
		after, before, err = pairKernels(candidate.Report, baseline.Report).choose(request.Candidate, request.Baseline.Report)
	default:
		before, err = choose(baseline.Report, request.Baseline)
		if err == nil {
			after, err = choose(candidate.Report, request.Candidate)
		}
	}
	if err != nil {
		return Comparison{}, err
	}
	c := comparison{}
	c.before, err = sideOf(ctx, baseline, before)
	if err != nil {
		return Comparison{}, err
	}
	c.after, err = sideOf(ctx, candidate, after)
	if err != nil {
		return Comparison{}, err
	}
	answer := c.answer(pattern)
	if !request.Baseline.namesLaunch() && !request.Candidate.namesLaunch() {
		answer.addKernels(paired, request)
	}
	if err := c.addOthers(ctx, &answer, request); err != nil {
		return Comparison{}, err
	}
	return answer, nil
}

// A side is one of the launches that are compared.
type side struct {
	*inspection
	review
}

func sideOf(ctx context.Context, file *ncufile.File, chosen choice) (side, error) {
	k, err := inspectIn(ctx, file, chosen)
	if err != nil {
		return side{}, err
	}
	return side{inspection: k, review: k.review()}, nil
}

func (s Selection) namesLaunch() bool { return s.ID != nil || s.Kernel != "" }

// choose takes the selected launch of the pairing's baseline, and finds its partner in the report at otherPath.
func (p pairing) choose(selection Selection, otherPath string) (chosen, partner choice, err error) {
	chosen, err = choose(p.baseline, selection)
	if err != nil {
		return chosen, partner, err
	}
	if !selection.namesLaunch() && len(p.pairs) > 0 && p.pairs[0].baseline.Longest != chosen.position {
		chosen.warnings = append(chosen.warnings, chosen.launch.ShownName()+" has the most time and no partner in the candidate. Pass both ids to compare it with another kernel.")
		chosen.position = p.pairs[0].baseline.Longest
		chosen.launch = &p.baseline.Launches[chosen.position]
	}
	partner, found := p.partnerOf(chosen, selection.ID != nil)
	if !found {
		err = analysis.Errorf(analysis.PairMismatch, "no kernel in %s has the name of %s in %s. Pass baseline_id and candidate_id; its kernels are: %s.",
			otherPath, chosen.launch.ShownName(), selection.Report, listWithIDs(p.candidate))
	}
	return chosen, partner, err
}

func listWithIDs(report *ncudata.Report) string {
	const most = 10
	kernels := report.Kernels()
	names := make([]string, len(kernels))
	for i, kernel := range kernels[:min(len(kernels), most)] {
		names[i] = fmt.Sprintf("%s (id %d)", report.Launches[kernel.Longest].ShownName(), report.Launches[kernel.Longest].ID)
	}
	return phrase.List(names, most)
}
