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

// maxSurveyRows is enough to see whether the top kernel stands alone.
const maxSurveyRows = 5

// SurveyRow is one kernel's time in the first pass.
type SurveyRow struct {
	Name        string  `json:"name"`
	LaunchCount int     `json:"launch_count"`
	TotalUS     float64 `json:"total_us"`
	SharePct    float64 `json:"share_pct"`
}

// A survey is the cheap first pass, which times launches to find the kernel worth profiling.
type survey struct {
	*pass
	report *ncudata.Report
	// kernels is sorted by time, and the first has been timed.
	kernels []ncudata.Kernel
	// target is the kernel to profile, and passedOver says why each one with more time is not.
	target     ncudata.Kernel
	passedOver []string
}

// survey returns one with no kernels, and no error, if ncu ran and timed nothing. name is that of the pass.
func (r *ncuRun) survey(ctx context.Context, name string, shared options) (*survey, error) {
	p, err := r.pass(ctx, name, "timing the program's kernels", surveyOptions(shared))
	if err != nil {
		return nil, err
	}
	for _, path := range p.reports {
		file, err := ncufile.Open(ctx, path)
		if err != nil {
			if err := p.unreadable(err); err != nil {
				return nil, err
			}
			continue
		}
		file.Close() // the list of launches is all that is needed
		if kernels := file.Kernels(); kernels[0].TotalNS.Value > 0 {
			s := &survey{pass: p, report: file.Report, kernels: kernels}
			s.target, s.passedOver = chooseTarget(file.Report, kernels)
			return s, nil
		}
	}
	return &survey{pass: p}, nil
}

// unreadable returns nil if a report's being empty or cut off has its real cause in the log, or in another rank's work.
func (p *pass) unreadable(err error) error {
	if code := analysis.Coded(err).Code; code == analysis.NoKernels || (code == analysis.Malformed && (p.status != 0 || len(p.log.Errors) > 0)) {
		return nil
	}
	return err
}

func (s *survey) capped() bool { return len(s.report.Launches) >= surveyLaunches }

// aim adds the filter for the target. Unless skip is given, the launches profiled include its longest.
func (s *survey) aim(collect options, skip *int, count int) (options, error) {
	if s.capped() {
		collect = collect.withDefault("--kill", "yes") // as in the first pass
	}
	top := s.target
	launch := &s.report.Launches[top.Longest]
	if launch.Kind != ncudata.KernelLaunch {
		// A range or a graph has no name to filter by.
		if skip == nil {
			skip = &top.Longest
		}
		return collect.withLaunches(*skip, count), nil
	}
	if skip == nil {
		skip = new(max(min(slices.Index(top.Positions, top.Longest), top.LaunchCount-count), 0))
	} else if *skip >= top.LaunchCount && !s.capped() {
		return nil, analysis.Errorf(analysis.NoKernels, "launch_skip is %d, but %s, which the first pass chose, has only %s. Lower it or leave it out.",
			*skip, launch.ShownName(), phrase.Count(top.LaunchCount, "launch", "launches"))
	}
	return collect.withExactKernel(launch).withLaunches(*skip, count), nil
}

func (s *survey) rows() (rows []SurveyRow) {
	all := ncudata.TotalNS(s.kernels)
	for _, kernel := range s.kernels[:min(len(s.kernels), maxSurveyRows)] {
		if kernel.TotalNS.Known {
			rows = append(rows, SurveyRow{
				Name: s.report.Launches[kernel.Longest].ShownName(), LaunchCount: kernel.LaunchCount,
				TotalUS: phrase.Round(kernel.TotalNS.Value / 1000), SharePct: phrase.Round(kernel.SharePct(all).Value),
			})
		}
	}
	return rows
}

func (s *survey) sentence() string {
	return fmt.Sprintf(" A first pass chose it; it has %s of the time in %s of %s.", phrase.Percent(s.target.SharePct(ncudata.TotalNS(s.kernels)).Value),
		phrase.Count(len(s.report.Launches), "launch", "launches"), phrase.Count(len(s.kernels), "kernel", "kernels"))
}

func (s *survey) warnings() (warnings []string) {
	if s.capped() {
		warnings = append(warnings, fmt.Sprintf(`The first pass saw only the first %d launches, and ncu was told to end the program early in both passes. If they are set-up, pass nvtx_range, or extra_args ["--launch-skip-before-match","N"].`, surveyLaunches))
	}
	if len(s.passedOver) > 0 {
		warnings = append(warnings, "Passed over, although they took more time: "+phrase.List(s.passedOver, 3)+". To profile one, pass it as kernel.")
	}
	loopsLater := func(k ncudata.Kernel) bool { return k.LaunchCount > s.target.LaunchCount && endsBefore(s.target, k) }
	if slices.ContainsFunc(s.kernels, loopsLater) {
		warnings = append(warnings, "The chosen kernel was over before others began that run more often, so it may be set-up that only a short run makes look large. If so, pass one of the others in survey as kernel.")
	}
	for _, warning := range s.report.UntimedWarnings(s.kernels) {
		warnings = append(warnings, "In the first pass: "+warning)
	}
	if (s.status != 0 || len(s.log.Errors) > 0) && !s.capped() { // at the cap, ncu ends the program itself
		warnings = append(warnings, "The first pass did not end cleanly, so it may have missed kernels. Log: "+s.logPath)
	}
	return warnings
}
