package workload

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
)

// A dataset is the definitions and workloads of a flashinfer-trace folder.
// A server shares it between calls, so nothing changes it once it is read, and answers hold no pointer into it.
type dataset struct {
	root string
	// definitions is sorted by name.
	definitions []*definition
	// workloads is keyed by the name of their definition, and keeps the order of the files.
	workloads     map[string][]*workload
	workloadCount int
	// duplicateLines counts the lines that were skipped because they equal an earlier one.
	duplicateLines int
	// unreadable lists what could not be read in full. The rest of the dataset can still be used.
	unreadable []unreadableFile
}

type unreadableFile struct {
	// stem is the file's name without its extensions, which by convention is its definition's. A folder has none.
	stem string
	err  error
}

// selectDefinitions returns the definition with that name, or else all whose name or op_type matches it.
func (d *dataset) selectDefinitions(name string) ([]*definition, error) {
	if named := d.definitionsNamed(name); len(named) > 0 {
		return named[:1], nil
	}
	if err := d.checkUsable(name); err != nil {
		return nil, err
	}

	var names []string
	var matching []*definition
	for _, def := range d.definitions {
		names = append(names, def.Name)
		containsName := strings.Contains(strings.ToLower(def.Name), strings.ToLower(name))
		if containsName || strings.EqualFold(def.OpType, name) {
			matching = append(matching, def)
		}
	}
	if len(matching) == 0 {
		return nil, analysis.Errorf(analysis.InvalidArgument,
			"no definition matches %q. Leave definition out to list them all, or pass one of: %s.",
			short(name), listNames(names))
	}
	return slices.CompactFunc(matching, func(a, b *definition) bool { return a.Name == b.Name }), nil
}

func (d *dataset) definitionsNamed(name string) (named []*definition) {
	for _, def := range d.definitions {
		if def.Name == name {
			named = append(named, def)
		}
	}
	return named
}

// checkUsable fails if an answer about that definition could be wrong: one of its files is damaged, or it has two.
func (d *dataset) checkUsable(name string) error {
	if name == "" {
		return nil
	}
	for _, file := range d.unreadable {
		if file.stem == name {
			return new(*analysis.Coded(file.err)) // a copy, since the dataset is shared
		}
	}
	if named := d.definitionsNamed(name); len(named) > 1 {
		return analysis.Errorf(analysis.Malformed,
			"%s and %s both define %q. Remove one.", named[0].path, named[1].path, short(name))
	}
	return nil
}

// A uuidMatch is a workload with its definition.
type uuidMatch struct {
	definition *definition
	workload   *workload
}

// findWorkload returns the one workload whose uuid equals, or else starts with, the given one.
func (d *dataset) findWorkload(selected []*definition, conditions filter, uuid string) (uuidMatch, error) {
	var exact, prefixed []uuidMatch
	prefix := strings.ToLower(uuid)
	for _, def := range selected {
		for _, w := range conditions.apply(def, d.workloads[def.Name]) {
			switch {
			case strings.EqualFold(w.UUID, uuid):
				exact = append(exact, uuidMatch{def, w})
			case strings.HasPrefix(strings.ToLower(w.UUID), prefix):
				prefixed = append(prefixed, uuidMatch{def, w})
			}
		}
	}
	matches := exact
	if len(matches) == 0 {
		matches = prefixed
	}

	switch len(matches) {
	case 0:
		return uuidMatch{}, analysis.Errorf(analysis.InvalidArgument,
			"none of the selected workloads has the uuid %q. Leave uuid out to list them. %s",
			short(uuid), strings.Join(d.warnings(), " "))
	case 1:
		return matches[0], nil
	}
	var names []string
	for _, match := range matches {
		names = append(names, match.workload.UUID+" of "+match.definition.Name)
	}
	return uuidMatch{}, analysis.Errorf(analysis.InvalidArgument,
		"uuid %q matches %d workloads: %s. Pass the full uuid, or add definition or filter.",
		short(uuid), len(matches), listNames(names))
}

// warnings says what the counts leave out.
func (d *dataset) warnings() (warnings []string) {
	if len(d.unreadable) > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"%s could not be read in full, so counts may be too low. First error: %s",
			phrase.Count(len(d.unreadable), "file or folder", "files or folders"),
			analysis.Coded(d.unreadable[0].err).Message))
	}
	if d.duplicateLines > 0 {
		lines := phrase.Count(d.duplicateLines, "duplicate workload line", "duplicate workload lines")
		warnings = append(warnings, fmt.Sprintf("Ignored %s.", lines))
	}
	if names := d.undefinedNames(); len(names) > 0 {
		missing := phrase.Count(len(names), "missing definition", "missing definitions")
		warnings = append(warnings, fmt.Sprintf("Ignored the workloads of %s, such as %s.", missing, short(names[0])))
	}
	return warnings
}

// undefinedNames lists, sorted, the definitions that workloads refer to and that the dataset lacks.
func (d *dataset) undefinedNames() []string {
	undefined := maps.Clone(d.workloads)
	for _, def := range d.definitions {
		delete(undefined, def.Name)
	}
	return slices.Sorted(maps.Keys(undefined))
}
