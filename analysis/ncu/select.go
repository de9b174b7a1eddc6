package ncu

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/ncufile"
)

// Selection names one launch of a report. With neither ID nor Kernel it is
// the longest launch of the kernel with the most total time.
type Selection struct {
	Report string // the file's path
	ID     *int
	Kernel string // a regular expression
}

func (s Selection) namesLaunch() bool { return s.ID != nil || s.Kernel != "" }

// open opens the report and selects the launch. Without an error, the caller closes the file.
func (s Selection) open(ctx context.Context) (*ncufile.File, selectedLaunch, error) {
	file, err := ncufile.Open(ctx, s.Report)
	if err != nil {
		return nil, selectedLaunch{}, err
	}
	chosen, err := selectLaunch(file.Report, s)
	if err != nil {
		file.Close()
		return nil, selectedLaunch{}, err
	}
	return file, chosen, nil
}

// A selectedLaunch is the launch that a Selection resolves to.
type selectedLaunch struct {
	position int
	launch   *ncudata.Launch
	// warnings cover the reading of the file too.
	warnings []string
}

func launchAt(report *ncudata.Report, position int, warnings ...string) selectedLaunch {
	return selectedLaunch{
		position: position,
		launch:   &report.Launches[position],
		warnings: slices.Concat(report.Warnings, warnings),
	}
}

func selectLaunch(report *ncudata.Report, selection Selection) (selectedLaunch, error) {
	if selection.ID == nil {
		return selectLongest(report, selection)
	}
	chosen, err := selectByID(report, selection)
	if err != nil || selection.Kernel == "" {
		return chosen, err
	}
	// Beside an id, the name only serves to catch an id that means another kernel.
	matchers, _ := kernelMatchers(selection.Kernel) // a bad pattern can still be the exact name
	for _, matches := range matchers {
		if matches(chosen.launch) {
			return chosen, nil
		}
	}
	return selectedLaunch{}, analysis.Errorf(analysis.InvalidArgument,
		"launch %d is %s, which does not match kernel %q. Pass only one of id and kernel.",
		chosen.launch.ID, chosen.launch.ShownName(), selection.Kernel)
}

func selectLongest(report *ncudata.Report, selection Selection) (selectedLaunch, error) {
	kernels, err := matchingKernels(report, selection)
	if err != nil {
		return selectedLaunch{}, err
	}
	warnings := report.UntimedWarnings(kernels)
	if selection.Kernel != "" && len(kernels) > 1 {
		warnings = append(warnings, fmt.Sprintf(
			"kernel matches %d different kernels. This one has the most time; pass id for another.",
			len(kernels)))
	}
	return launchAt(report, kernels[0].Longest, warnings...), nil
}

func selectByID(report *ncudata.Report, selection Selection) (selectedLaunch, error) {
	id := *selection.ID
	launches := report.Launches
	for position := range launches {
		if launches[position].ID == id {
			return launchAt(report, position), nil
		}
	}
	// An export of a few launches keeps the IDs that they had in the whole report.
	if id >= 0 && id < len(launches) {
		warning := fmt.Sprintf(
			"No launch has ID %d. Using the launch at that position in the file (ID %d).",
			id, launches[id].ID)
		return launchAt(report, id, warning), nil
	}
	count := phrase.Count(len(launches), "launch", "launches")
	return selectedLaunch{}, analysis.Errorf(analysis.InvalidArgument,
		"%s has no launch %d: it holds %s, with ids from %d to %d. "+
			"Pass one of those, or leave id out for the kernel with the most time.",
		selection.Report, id, count, launches[0].ID, launches[len(launches)-1].ID)
}

// matchingKernels returns at least one kernel, most time first: those of the strictest matcher that accepts any.
func matchingKernels(report *ncudata.Report, selection Selection) ([]ncudata.Kernel, error) {
	kernels := report.Kernels()
	if selection.Kernel == "" {
		return kernels, nil
	}
	matchers, patternErr := kernelMatchers(selection.Kernel)
	for _, matches := range matchers {
		names := map[string]bool{}
		for _, kernel := range kernels {
			if launch := &report.Launches[kernel.Longest]; matches(launch) {
				names[launch.Name] = true
			}
		}
		if len(names) > 0 {
			hasOtherName := func(kernel ncudata.Kernel) bool { return !names[report.Launches[kernel.Longest].Name] }
			return slices.DeleteFunc(slices.Clone(kernels), hasOtherName), nil
		}
	}
	if patternErr != nil {
		return nil, input.PatternError("kernel", patternErr)
	}
	return nil, analysis.Errorf(analysis.NoKernels, "no kernel in %s matches %q. Choose among: %s.",
		selection.Report, selection.Kernel, report.ListNames(kernels))
}

// A matcher reports whether a launch is of the kernel that the caller means.
type matcher func(*ncudata.Launch) bool

// kernelMatchers go from strict to loose, so that "gemm" finds gemm before gemm_v2, and "float" finds a template
// argument before every kernel with a float parameter. With an error, only the exact name is left.
func kernelMatchers(kernel string) ([]matcher, error) {
	exactName := func(l *ncudata.Launch) bool {
		return slices.Contains([]string{l.ShownName(), l.PlainName(), l.Name, l.FunctionName()}, kernel)
	}
	pattern, err := regexp.Compile(kernel)
	if err != nil {
		return []matcher{exactName}, err
	}
	inName := func(l *ncudata.Launch) bool {
		return pattern.MatchString(l.FunctionName()) || pattern.MatchString(l.PlainName())
	}
	inSignature := func(l *ncudata.Launch) bool {
		return pattern.MatchString(l.Name) || (l.Mangled != "" && pattern.MatchString(l.Mangled))
	}
	return []matcher{exactName, inName, inSignature}, nil
}
