package capture

import (
	"context"
	"fmt"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/ncufile"
)

const (
	// surveyLaunches bounds the survey. It is well past a framework's setup, which takes hundreds of launches.
	surveyLaunches = 2000
	// maxSurveyRows is enough to show whether the top kernel dominates.
	maxSurveyRows = 5
	// listedSkipped is how many skipped kernels a warning names.
	listedSkipped = 3
)

// SurveyRow is one kernel's time in the survey pass.
type SurveyRow struct {
	Name        string  `json:"name"`
	LaunchCount int     `json:"launch_count"`
	TotalUS     float64 `json:"total_us"`
	SharePct    float64 `json:"share_pct"`
}

// A survey is a cheap pass that times launches, to find the kernel worth profiling.
type survey struct {
	*ncuPass
	report *ncudata.Report
	// kernels is sorted by time, and the first has a duration.
	kernels []ncudata.Kernel
	// chosen is the kernel to profile. skipped names each kernel with more time, and why it was not chosen.
	chosen  ncudata.Kernel
	skipped []string
}

// runSurvey returns an empty survey, and no error, if ncu ran and timed nothing. name is that of the pass.
func (s ncuSession) runSurvey(ctx context.Context, name string, shared options) (*survey, error) {
	pass, err := s.runPass(ctx, name, "timing the program's kernels", surveyOptions(shared))
	if err != nil {
		return nil, err
	}
	for _, path := range pass.reports {
		file, err := ncufile.Open(ctx, path)
		if pass.canSkipReport(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		file.Close() // the list of launches is all that is needed

		kernels := file.Kernels()
		if kernels[0].TotalNS.Value > 0 {
			found := &survey{ncuPass: pass, report: file.Report, kernels: kernels}
			found.chosen, found.skipped = chooseKernel(file.Report, kernels)
			return found, nil
		}
	}
	return &survey{ncuPass: pass}, nil
}

func (s *survey) isEmpty() bool { return len(s.kernels) == 0 }

// hitLimit reports whether ncu ended the program at surveyLaunches.
func (s *survey) hitLimit() bool { return len(s.report.Launches) >= surveyLaunches }

func (s *survey) kernelNames() string { return s.report.ListNames(s.kernels) }

// selectLaunches adds the filter for the chosen kernel. Unless skip is given, the launches include its longest.
func (s *survey) selectLaunches(collection options, skip *int, count int) (options, error) {
	if s.hitLimit() {
		collection = collection.withDefault("--kill", "yes") // as in the survey
	}
	longest := &s.report.Launches[s.chosen.Longest]
	if longest.Kind != ncudata.KernelLaunch {
		// A range or a graph has no name to filter by, so the skip counts all launches.
		if skip == nil {
			return collection.withLaunches(s.chosen.Longest, count), nil
		}
		return collection.withLaunches(*skip, count), nil
	}

	collection = collection.withExactKernel(longest)
	if skip == nil {
		return collection.withLaunches(skipToLongest(s.chosen, count), count), nil
	}
	if *skip >= s.chosen.LaunchCount && !s.hitLimit() {
		return nil, analysis.Errorf(analysis.NoKernels,
			"launch_skip is %d, but the survey's choice, %s, has only %s. Lower it or leave it out.",
			*skip, longest.ShownName(), countLaunches(s.chosen.LaunchCount))
	}
	return collection.withLaunches(*skip, count), nil
}

// skipToLongest starts at the kernel's longest launch, or earlier if fewer than count launches would be left.
func skipToLongest(kernel ncudata.Kernel, count int) int {
	longest := slices.Index(kernel.Positions, kernel.Longest)
	latestStart := max(kernel.LaunchCount-count, 0)
	return min(longest, latestStart)
}

func (s *survey) rows() (rows []SurveyRow) {
	totalNS := ncudata.TotalNS(s.kernels)
	for _, kernel := range s.kernels[:min(len(s.kernels), maxSurveyRows)] {
		if !kernel.TotalNS.Known {
			continue
		}
		rows = append(rows, SurveyRow{
			Name:        s.report.Launches[kernel.Longest].ShownName(),
			LaunchCount: kernel.LaunchCount,
			TotalUS:     phrase.Round(kernel.TotalNS.Value / 1000),
			SharePct:    phrase.Round(kernel.SharePct(totalNS).Value),
		})
	}
	return rows
}

// summary is a sentence to append to the analysis's summary.
func (s *survey) summary() string {
	share := s.chosen.SharePct(ncudata.TotalNS(s.kernels))
	return fmt.Sprintf(" A survey pass chose this kernel: %s of kernel time (%s of %s surveyed).",
		phrase.Percent(share.Value),
		countLaunches(len(s.report.Launches)),
		phrase.Count(len(s.kernels), "kernel", "kernels"))
}

// choiceMayBeSetup reports whether the chosen kernel ends before the start of one that is launched more often.
func (s *survey) choiceMayBeSetup() bool {
	return slices.ContainsFunc(s.kernels, func(other ncudata.Kernel) bool {
		return other.LaunchCount > s.chosen.LaunchCount && endsBefore(s.chosen, other)
	})
}

func (s *survey) warnings() (warnings []string) {
	if s.hitLimit() {
		warnings = append(warnings, fmt.Sprintf(
			"The survey covered only the first %d launches, "+
				"and ncu was told to end the program early in both passes. "+
				`If those launches are setup, pass nvtx_range, or extra_args ["--launch-skip-before-match","N"].`,
			surveyLaunches))
	}
	if len(s.skipped) > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"The survey skipped kernels with more time: %s. To profile one, pass it as kernel.",
			phrase.List(s.skipped, listedSkipped)))
	}
	if s.choiceMayBeSetup() {
		warnings = append(warnings,
			"The chosen kernel may be one-time setup: it finishes before more frequent kernels start, "+
				"and a short run inflates its share. If so, pass another name from survey as kernel.")
	}
	for _, warning := range s.report.UntimedWarnings(s.kernels) {
		warnings = append(warnings, "In the survey: "+warning)
	}
	if s.hadErrors() && !s.hitLimit() { // at the limit, ncu ends the program itself
		warnings = append(warnings,
			"The survey pass had errors, so it may have missed kernels. Log: "+s.logPath)
	}
	return warnings
}
