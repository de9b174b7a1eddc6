// Package workload browses a flashinfer-trace dataset: the real shapes and inputs that kernels were called with.
package workload

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
)

// Query chooses a part of a dataset.
type Query struct {
	// Dataset is the root folder. Empty means that of FIB_DATASET_PATH.
	Dataset string
	// Definition is a name, or else a part of names or an op_type to list.
	Definition string
	// Filter is conditions such as "batch_size>=16,num_pages<1000".
	Filter string
	// UUID is a workload's, or the start of it.
	UUID          string
	Limit, Offset int
}

// List answers with the definitions that the query selects, or with the workloads of one, or with one workload's inputs.
func List(ctx context.Context, query Query) (Answer, error) {
	conditions, err := parseFilter(query.Filter)
	if err != nil {
		return Answer{}, err
	}
	d, err := openDataset(ctx, query.Dataset)
	if err != nil {
		return Answer{}, err
	}
	chosen, err := d.choose(query.Definition)
	if err != nil {
		return Answer{}, err
	}
	if err := conditions.checkAxes(chosen); err != nil {
		return Answer{}, err
	}
	var answer Answer
	switch {
	case query.UUID != "":
		answer, err = d.showWorkload(ctx, chosen, conditions, query.UUID)
	case query.Definition != "" && len(chosen) == 1:
		answer, err = d.showDefinition(chosen[0], conditions, query), d.problemWith(chosen[0].Name)
	default:
		answer = d.showDefinitions(chosen, conditions, query)
	}
	if err != nil {
		return Answer{}, err
	}
	answer.Warnings = append(answer.Warnings, d.warnings()...)
	return answer, nil
}

func (d *dataset) choose(name string) ([]*definition, error) {
	where := func(wanted func(*definition) bool) []*definition {
		return slices.DeleteFunc(slices.Clone(d.definitions), func(each *definition) bool { return !wanted(each) })
	}
	if exact := where(func(each *definition) bool { return each.Name == name }); len(exact) > 0 {
		return exact[:1], nil
	}
	if err := d.problemWith(name); err != nil {
		return nil, err
	}
	similar := where(func(each *definition) bool {
		return strings.Contains(strings.ToLower(each.Name), strings.ToLower(name)) || strings.EqualFold(each.OpType, name)
	})
	if len(similar) == 0 {
		var names []string
		for _, each := range d.definitions {
			names = append(names, each.Name)
		}
		return nil, analysis.Errorf(analysis.InvalidArgument, "no definition is named like %q. Leave definition out to list them all, or pass one of: %s.", short(name), listNames(names))
	}
	return slices.CompactFunc(similar, func(a, b *definition) bool { return a.Name == b.Name }), nil
}

// problemWith returns what makes an answer about that definition unsafe: a damaged file of its own, or a namesake.
func (d *dataset) problemWith(name string) error {
	if at := slices.IndexFunc(d.problems, func(p problem) bool { return p.subject == name }); at >= 0 && name != "" {
		return d.problems[at].err
	}
	at := slices.IndexFunc(d.definitions, func(each *definition) bool { return each.Name == name })
	if at >= 0 && at+1 < len(d.definitions) && d.definitions[at+1].Name == name {
		return analysis.Errorf(analysis.Malformed, "%s and %s both define %q. Remove one.", d.definitions[at].path, d.definitions[at+1].path, short(name))
	}
	return nil
}

func (d *dataset) warnings() (warnings []string) {
	if len(d.problems) > 0 {
		warnings = append(warnings, fmt.Sprintf("%s of the dataset could not be read in full, so counts may be too low. The first: %s",
			phrase.Count(len(d.problems), "file or folder", "files or folders"), analysis.Coded(d.problems[0].err).Message))
	}
	if d.repeats > 0 {
		warnings = append(warnings, phrase.Count(d.repeats, "line that repeats", "lines that repeat")+" an earlier workload, uuid and all, went uncounted.")
	}
	undefined := maps.Clone(d.workloads)
	for _, each := range d.definitions {
		delete(undefined, each.Name)
	}
	if len(undefined) > 0 {
		warnings = append(warnings, fmt.Sprintf("Workloads without a definition are left out: those of %s, such as %s.",
			phrase.Count(len(undefined), "name", "names"), short(slices.Min(slices.Collect(maps.Keys(undefined))))))
	}
	return warnings
}

// find returns the one workload whose uuid is, or else starts with, the given one.
func (d *dataset) find(chosen []*definition, conditions filter, uuid string) (*definition, *workload, error) {
	type match struct {
		of       *definition
		workload *workload
	}
	var exact, partial []match
	for _, each := range chosen {
		for _, w := range conditions.keep(each, d.workloads[each.Name]) {
			if strings.EqualFold(w.UUID, uuid) {
				exact = append(exact, match{each, w})
			} else if strings.HasPrefix(strings.ToLower(w.UUID), strings.ToLower(uuid)) {
				partial = append(partial, match{each, w})
			}
		}
	}
	if len(exact) == 0 {
		exact = partial
	}
	if len(exact) == 1 {
		return exact[0].of, exact[0].workload, nil
	} else if len(exact) == 0 {
		return nil, nil, analysis.Errorf(analysis.InvalidArgument, "none of the selected workloads has the uuid %q. Leave uuid out to list them. %s", short(uuid), strings.Join(d.warnings(), " "))
	}
	var names []string
	for _, each := range exact {
		names = append(names, each.workload.UUID+" of "+each.of.Name)
	}
	return nil, nil, analysis.Errorf(analysis.InvalidArgument, "uuid %q fits %d workloads: %s. Pass all of it, with definition or filter.", short(uuid), len(exact), listNames(names))
}
