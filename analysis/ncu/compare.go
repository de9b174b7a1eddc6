package ncu

import (
	"context"
	"fmt"
	"regexp"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/ncudata"
	"gpudiag/analysis/internal/ncufile"
	"gpudiag/analysis/internal/phrase"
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
	var pattern *regexp.Regexp
	if request.Pattern != "" {
		var err error
		if pattern, err = regexp.Compile("(?i)" + request.Pattern); err != nil {
			return Comparison{}, input.PatternError("pattern", err)
		}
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

	before, after, err := chooseBoth(baseline.Report, candidate.Report, request.Baseline, request.Candidate)
	if err != nil {
		return Comparison{}, err
	}
	c := comparison{}
	if c.before, err = sideOf(ctx, baseline, before); err != nil {
		return Comparison{}, err
	}
	if c.after, err = sideOf(ctx, candidate, after); err != nil {
		return Comparison{}, err
	}
	answer := c.answer(pattern)
	if request.Baseline.ID == nil && request.Candidate.ID == nil && request.Baseline.Kernel == "" && request.Candidate.Kernel == "" {
		answer.addKernels(baseline.Report, candidate.Report, request)
	}
	return answer, c.addOthers(ctx, &answer, request)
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

// chooseBoth takes the launches that the caller named, and finds the others by their kernels' names.
func chooseBoth(baseline, candidate *ncudata.Report, first, second Selection) (before, after choice, err error) {
	if second.namesLaunch() && !first.namesLaunch() {
		after, before, err = chooseBoth(candidate, baseline, second, first)
		return before, after, err
	}
	if before, err = choose(baseline, first); err != nil {
		return before, after, err
	}
	if second.namesLaunch() {
		after, err = choose(candidate, second)
		return before, after, err
	}
	if pairs, _, _ := pairKernels(baseline, candidate); !first.namesLaunch() && len(pairs) > 0 && pairs[0].baseline.Longest != before.position {
		before.warnings = append(before.warnings, before.launch.ShownName()+" has the most time and no partner in the candidate. Pass both ids to compare it with another kernel.")
		before.position = pairs[0].baseline.Longest
		before.launch = &baseline.Launches[before.position]
	}
	after, found := partnerOf(baseline, before, first.ID != nil, candidate)
	if !found {
		err = analysis.Errorf(analysis.PairMismatch, "no kernel in %s has the name of %s in %s. Pass baseline_id and candidate_id; its kernels are: %s.",
			second.Report, before.launch.ShownName(), first.Report, listWithIDs(candidate))
	}
	return before, after, err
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
