// Package ncu diagnoses kernels from Nsight Compute reports and exports.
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

// choice is the launch that a Selection comes to.
type choice struct {
	position int
	launch   *ncudata.Launch
	// warnings cover the reading of the file too.
	warnings []string
}

func choose(report *ncudata.Report, selection Selection) (choice, error) {
	chosen := choice{warnings: slices.Clone(report.Warnings)}
	find := chosen.findLongest
	if selection.ID != nil {
		find = chosen.findID
	}
	if err := find(report, selection); err != nil {
		return choice{}, err
	}
	chosen.launch = &report.Launches[chosen.position]
	// Beside an id, the name only serves to catch an id that means another kernel.
	if selection.ID != nil && selection.Kernel != "" {
		readings, _ := readingsOf(selection.Kernel) // a bad pattern can still be the exact name
		if !slices.ContainsFunc(readings, func(matches matcher) bool { return matches(chosen.launch) }) {
			return choice{}, analysis.Errorf(analysis.InvalidArgument, "launch %d is %s, which does not match kernel %q. Pass only one of id and kernel.",
				chosen.launch.ID, chosen.launch.ShownName(), selection.Kernel)
		}
	}
	return chosen, nil
}

func (c *choice) findLongest(report *ncudata.Report, selection Selection) error {
	kernels, err := matchingKernels(report, selection)
	if err != nil {
		return err
	}
	c.position = kernels[0].Longest
	c.warnings = append(c.warnings, report.UntimedWarnings(kernels)...)
	if selection.Kernel != "" && len(kernels) > 1 {
		c.warnings = append(c.warnings, fmt.Sprintf("kernel matches %d different kernels, and this is the one with the most time. id picks any other.", len(kernels)))
	}
	return nil
}

func (c *choice) findID(report *ncudata.Report, selection Selection) error {
	id := *selection.ID
	launches := report.Launches
	c.position = slices.IndexFunc(launches, func(l ncudata.Launch) bool { return l.ID == id })
	if c.position >= 0 {
		return nil
	}
	// An export of a few launches keeps the IDs that they had in the whole report.
	if id >= 0 && id < len(launches) {
		c.position = id
		c.warnings = append(c.warnings, fmt.Sprintf("No launch has ID %d, so this is the one at that position in the file, whose ID is %d.", id, launches[id].ID))
		return nil
	}
	return analysis.Errorf(analysis.InvalidArgument, "%s has no launch %d: it holds %s, with ids from %d to %d. Pass one of those, or leave id out for the kernel with the most time.",
		selection.Report, id, phrase.Count(len(launches), "launch", "launches"), launches[0].ID, launches[len(launches)-1].ID)
}

// matchingKernels returns at least one kernel, most time first: those that the strictest reading with any match accepts.
func matchingKernels(report *ncudata.Report, selection Selection) ([]ncudata.Kernel, error) {
	kernels := report.Kernels()
	if selection.Kernel == "" {
		return kernels, nil
	}
	readings, patternErr := readingsOf(selection.Kernel)
	for _, matches := range readings {
		names := map[string]bool{}
		for _, kernel := range kernels {
			if launch := &report.Launches[kernel.Longest]; matches(launch) {
				names[launch.Name] = true
			}
		}
		if len(names) > 0 {
			return slices.DeleteFunc(kernels, func(k ncudata.Kernel) bool { return !names[report.Launches[k.Longest].Name] }), nil
		}
	}
	if patternErr != nil {
		return nil, input.PatternError("kernel", patternErr)
	}
	return nil, analysis.Errorf(analysis.NoKernels, "no kernel in %s matches %q. Choose among: %s.", selection.Report, selection.Kernel, report.ListNames(kernels))
}

// A matcher reports whether a launch is of the kernel that the caller means.
type matcher func(*ncudata.Launch) bool

// readingsOf lists ever looser readings of a kernel argument, so that "gemm" finds gemm before gemm_v2, and "float"
// finds a template argument before every kernel with a float parameter. With an error, only the exact name is left.
func readingsOf(kernel string) ([]matcher, error) {
	readings := []matcher{func(l *ncudata.Launch) bool {
		return slices.Contains([]string{l.ShownName(), l.PlainName(), l.Name, l.FunctionName()}, kernel)
	}}
	pattern, err := regexp.Compile(kernel)
	if err != nil {
		return readings, err
	}
	return append(readings,
		func(l *ncudata.Launch) bool {
			return pattern.MatchString(l.FunctionName()) || pattern.MatchString(l.PlainName())
		},
		func(l *ncudata.Launch) bool {
			return pattern.MatchString(l.Name) || (l.Mangled != "" && pattern.MatchString(l.Mangled))
		}), nil
}

// open opens the report and chooses the launch. Without an error, the caller closes the file.
func (s Selection) open(ctx context.Context) (*ncufile.File, choice, error) {
	file, err := ncufile.Open(ctx, s.Report)
	if err != nil {
		return nil, choice{}, err
	}
	chosen, err := choose(file.Report, s)
	if err != nil {
		file.Close()
	}
	return file, chosen, err
}

// loadOne is for a call that is about one launch alone, and does not need its code.
func loadOne(ctx context.Context, selection Selection, detail ncudata.Detail) (*ncudata.Report, choice, *ncudata.Results, error) {
	file, chosen, err := selection.open(ctx)
	if err != nil {
		return nil, choice{}, nil, err
	}
	defer file.Close()
	results, err := file.Results(ctx, chosen.position, detail)
	return file.Report, chosen, results, err
}
