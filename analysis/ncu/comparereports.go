package ncu

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/page"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/ncufile"
)

const (
	pairListBudget = 2800
	maxUnpaired    = 5
	// maxOthers is as many rows as the side-by-side table has room for.
	maxOthers = 8
)

// addKernels lists all the kernels of two reports.
func (answer *Comparison) addKernels(paired pairing, request CompareRequest) {
	baseline := paired.baseline
	candidate := paired.candidate
	pairs := paired.pairs
	onlyBaseline := paired.onlyBaseline
	onlyCandidate := paired.onlyCandidate
	if len(pairs)+len(onlyBaseline)+len(onlyCandidate) < 2 {
		return
	}
	var rows []KernelPair
	beforeNS := 0.0
	afterNS := 0.0
	otherCounts := 0
	for _, p := range pairs {
		first := &baseline.Launches[p.baseline.Longest]
		second := &candidate.Launches[paired.counterpart(p, p.baseline.Longest, false)]
		was := meanNS(baseline, p.baseline)
		is := meanNS(candidate, p.candidate)
		row := KernelPair{
			Name: phrase.Shorten(first.PlainName(), maxShortText), BaselineID: first.ID, CandidateID: second.ID,
			BaselineUS: microseconds(was), CandidateUS: microseconds(is), Speedup: preciseRatio(was.Over(is)),
		}
		if second.PlainName() != first.PlainName() {
			row.CandidateName = phrase.Shorten(second.PlainName(), maxShortText)
		}
		rows = append(rows, row)
		if was.Known && is.Known {
			beforeNS = beforeNS + was.Value*float64(p.baseline.LaunchCount)
			afterNS = afterNS + is.Value*float64(p.baseline.LaunchCount)
		}
		if p.baseline.LaunchCount != p.candidate.LaunchCount {
			otherCounts++
		}
	}
	paging := page.Request{List: "kernels", Offset: request.Offset, Limit: request.Limit, Budget: pairListBudget}
	from, to := paging.Range(len(rows))
	rows, pageWarnings := page.Fit(paging, rows[from:to], len(rows))
	answer.Total = len(pairs)
	answer.Kernels = rows
	answer.Warnings = append(answer.Warnings, pageWarnings...)
	answer.OnlyInBaseline, answer.OnlyInCandidate = unpaired(baseline, onlyBaseline), unpaired(candidate, onlyCandidate)

	if overall := ifPositive(beforeNS).Over(ifPositive(afterNS)); overall.Known && len(pairs) > 1 {
		answer.ReportSpeedup = preciseRatio(overall)
		answer.Summary += fmt.Sprintf(" Over all %d paired kernels the speed-up is %.2f.", len(pairs), overall.Value)
	}
	if len(onlyBaseline)+len(onlyCandidate) > 0 {
		answer.Warnings = append(answer.Warnings, fmt.Sprintf("Kernels without a partner are in no speed-up: %d with %s in the baseline, and %d with %s in the candidate.",
			len(onlyBaseline), phrase.Duration(ncudata.TotalNS(onlyBaseline)), len(onlyCandidate), phrase.Duration(ncudata.TotalNS(onlyCandidate))))
	}
	if otherCounts > 0 {
		answer.Warnings = append(answer.Warnings, fmt.Sprintf("The reports differ in how often %s launched, so those means may be over different work.", phrase.Count(otherCounts, "kernel was", "kernels were")))
	}
}

// meanNS leaves out the launches that were not timed.
func meanNS(report *ncudata.Report, kernel ncudata.Kernel) ncudata.Number {
	timed := 0
	for _, position := range kernel.Positions {
		if launch := &report.Launches[position]; launch.DurationNS.Known {
			timed += max(launch.Averaged, 1)
		}
	}
	return kernel.TotalNS.Over(ifPositive(float64(timed)))
}

func unpaired(report *ncudata.Report, kernels []ncudata.Kernel) (names []string) {
	for _, kernel := range kernels[:min(len(kernels), maxUnpaired)] {
		launch := &report.Launches[kernel.Longest]
		names = append(names, fmt.Sprintf("%s (id %d)", phrase.Shorten(launch.PlainName(), maxShortText), launch.ID))
	}
	return names
}

// addOthers makes the side-by-side table. A further report, with its code, is held only while its row is made.
func (c comparison) addOthers(ctx context.Context, answer *Comparison, request CompareRequest) error {
	if len(request.Others) == 0 {
		return nil
	}
	if len(request.Others) > maxOthers {
		return analysis.Errorf(analysis.InvalidArgument, "more_candidates has %d reports. Pass at most %d at a time.", len(request.Others), maxOthers)
	}
	labels := distinctEnds(slices.Concat([]string{request.Baseline.Report, request.Candidate.Report}, request.Others))
	var fastest Version
	addRow := func(s side) {
		against := comparison{before: c.before, after: s}
		row := s.version()
		row.Report, row.Name, row.Speedup = labels[len(answer.SideBySide)], phrase.Shorten(row.Name, maxShortText/2), preciseRatio(against.speedup())
		row.Differs = strings.Join(against.differenceNames(), ", ")
		answer.SideBySide = append(answer.SideBySide, row)
		if row.Speedup != nil && !against.differentGPUs() && (fastest.Speedup == nil || *row.Speedup > *fastest.Speedup) {
			fastest = row
		}
	}
	addRow(c.before)
	addRow(c.after)
	for _, path := range request.Others {
		other, err := c.otherSide(ctx, request.Baseline, path)
		if err != nil {
			return err
		}
		for _, warning := range other.report.Warnings {
			answer.Warnings = append(answer.Warnings, labels[len(answer.SideBySide)]+": "+warning)
		}
		addRow(other)
	}
	if slices.ContainsFunc(answer.SideBySide[2:], func(row Version) bool { return row.Differs != "" }) {
		answer.Warnings = append(answer.Warnings, "A row of side_by_side with differs is not like for like. Compare that report by itself for the details.")
	}
	if fastest.Speedup != nil {
		answer.Summary = strings.TrimSuffix(answer.Summary, ".") + fmt.Sprintf("; the fastest report on the baseline's GPU is %s, with a speed-up of %.2f.", fastest.Report, *fastest.Speedup)
	}
	return nil
}

func (c comparison) differenceNames() (names []string) {
	if c.before.launch.PlainName() != c.after.launch.PlainName() {
		names = append(names, "name")
	}
	for _, d := range c.differences() {
		names = append(names, d.what)
	}
	return names
}

// otherSide finds the baseline's launch in a further report, as it was found in the candidate.
func (c comparison) otherSide(ctx context.Context, baseline Selection, path string) (side, error) {
	file, err := ncufile.Open(ctx, path)
	if err != nil {
		return side{}, err
	}
	defer file.Close()
	for _, known := range []side{c.before, c.after} { // the candidate may have renamed the kernel for good
		if chosen, found := pairKernels(known.report, file.Report).partnerOf(known.choice, baseline.ID != nil); found {
			return sideOf(ctx, file, chosen)
		}
	}
	return side{}, analysis.Errorf(analysis.PairMismatch, "no kernel in %s has the name of %s. Compare that report by itself, with candidate_id; its kernels are: %s.",
		path, c.before.launch.ShownName(), listWithIDs(file.Report))
}

// distinctEnds gives each path's name, with as many folders as it takes to tell them apart: run folders all hold a report of one name.
func distinctEnds(paths []string) []string {
	const mostParts = 4
	ends := make([]string, len(paths))
	for parts := 1; parts <= mostParts; parts++ {
		for i, path := range paths {
			ends[i] = phrase.Shorten(phrase.PathEnd(filepath.ToSlash(path), parts), maxShortText)
		}
		if len(slices.Compact(slices.Sorted(slices.Values(ends)))) == len(slices.Compact(slices.Sorted(slices.Values(paths)))) {
			break
		}
	}
	return ends
}
