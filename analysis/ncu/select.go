// Package ncu diagnoses kernels from Nsight Compute reports and exports.
package ncu

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/ncudata"
	"gpudiag/analysis/internal/ncufile"
	"gpudiag/analysis/internal/phrase"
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
	if selection.ID != nil && selection.Kernel != "" {
		return chooseByBoth(report, selection)
	}
	matches, err := kernelMatcher(report, selection)
	if err != nil {
		return choice{}, err
	}
	chosen := choice{warnings: slices.Clone(report.Warnings)}
	if selection.ID == nil {
		kernels := report.Kernels(matches)
		chosen.position = kernels[0].Longest
		chosen.warnings = append(chosen.warnings, report.UntimedWarnings(kernels)...)
		if matches != nil && len(kernels) > 1 {
			chosen.warnings = append(chosen.warnings, fmt.Sprintf("kernel matches %d different kernels, and this is the one with the most time. id picks any other.", len(kernels)))
		}
	} else if err := chosen.findID(report, selection); err != nil {
		return choice{}, err
	}
	chosen.launch = &report.Launches[chosen.position]
	return chosen, nil
}

// chooseByBoth takes the id, and uses the name only to catch an id that means another kernel.
func chooseByBoth(report *ncudata.Report, selection Selection) (choice, error) {
	chosen, err := choose(report, Selection{Report: selection.Report, ID: selection.ID})
	if err != nil {
		return choice{}, err
	}
	if _, err := kernelMatcher(&ncudata.Report{Launches: []ncudata.Launch{*chosen.launch}}, selection); err != nil {
		return choice{}, analysis.Errorf(analysis.InvalidArgument, "launch %d is %s, which does not match kernel %q. Pass only one of id and kernel.",
			chosen.launch.ID, chosen.launch.ShownName(), selection.Kernel)
	}
	return chosen, nil
}

func (c *choice) findID(report *ncudata.Report, selection Selection) error {
	id, launches := *selection.ID, report.Launches
	if c.position = slices.IndexFunc(launches, func(l ncudata.Launch) bool { return l.ID == id }); c.position >= 0 {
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

// kernelMatcher returns nil if every launch will do. It tries ever looser readings of the pattern, so that
// "gemm" finds gemm before gemm_v2, and "float" finds a template argument before it finds every kernel with a float parameter.
func kernelMatcher(report *ncudata.Report, selection Selection) (func(*ncudata.Launch) bool, error) {
	if selection.Kernel == "" {
		return nil, nil
	}
	pattern, patternErr := regexp.Compile(selection.Kernel)
	readings := []func(*ncudata.Launch) bool{func(l *ncudata.Launch) bool {
		return slices.Contains([]string{l.ShownName(), l.PlainName(), l.Name, l.FunctionName()}, selection.Kernel)
	}}
	if patternErr == nil {
		readings = append(readings,
			func(l *ncudata.Launch) bool {
				return pattern.MatchString(l.FunctionName()) || pattern.MatchString(l.PlainName())
			},
			func(l *ncudata.Launch) bool {
				return pattern.MatchString(l.Name) || (l.Mangled != "" && pattern.MatchString(l.Mangled))
			})
	}
	kernels := report.Kernels(nil)
	for _, reading := range readings {
		matched := map[string]bool{}
		for _, kernel := range kernels {
			if launch := &report.Launches[kernel.Longest]; reading(launch) {
				matched[launch.Name] = true
			}
		}
		if len(matched) > 0 {
			return func(l *ncudata.Launch) bool { return matched[l.Name] }, nil
		}
	}
	if patternErr != nil {
		return nil, badPattern("kernel", patternErr)
	}
	return nil, analysis.Errorf(analysis.NoKernels, "no kernel in %s matches %q. Choose among: %s.", selection.Report, selection.Kernel, report.ListNames(kernels))
}

func badPattern(argument string, err error) error {
	return analysis.Errorf(analysis.InvalidArgument, "%s is not a valid regular expression (%v). Put a backslash before ( [ + and the like.", argument, err)
}

// loadOne opens the report for a call that is about one launch alone.
func loadOne(ctx context.Context, selection Selection, detail ncudata.Detail) (*ncudata.Report, choice, *ncudata.Results, error) {
	file, err := ncufile.Open(ctx, selection.Report)
	if err != nil {
		return nil, choice{}, nil, err
	}
	defer file.Close()
	chosen, err := choose(file.Report, selection)
	if err != nil {
		return nil, choice{}, nil, err
	}
	results, err := file.Results(ctx, chosen.position, detail)
	return file.Report, chosen, results, err
}
