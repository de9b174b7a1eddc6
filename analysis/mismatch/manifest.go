package mismatch

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/tensors/gate"
)

const wantedManifest = "a TensorRT-Model-Connect manifest, which has testcases"

// A manifest describes one model of TensorRT-Model-Connect, and its test cases.
type manifest struct {
	object
	path      string
	cases     []object
	caseNames []string
}

func readManifest(ctx context.Context, path string) (*manifest, error) {
	document, err := gate.ReadDocument(ctx, path, input.TestManifest, wantedManifest)
	if err != nil {
		return nil, err
	}
	m := &manifest{object: document.Members, path: path}
	if _, found := m.find("testcases"); !found {
		return nil, analysis.Errorf(analysis.UnsupportedFormat, "%s has no testcases. Pass %s.", path, wantedManifest)
	}
	for _, item := range m.inner("testcases") {
		testcase := objectOf(item)
		m.cases = append(m.cases, testcase)
		m.caseNames = append(m.caseNames, testcase.text("name"))
	}

	hasNamedCases := len(m.cases) > 0 && !slices.Contains(m.caseNames, "")
	if !hasNamedCases || m.text("family") == "" || m.text("name") == "" {
		return nil, analysis.Errorf(analysis.Malformed,
			"%s needs a name, a family, and a list of testcases that each have a name. Correct the file.", path)
	}
	return m, nil
}

// chooseCase gives the index of a case, and checks the names that its path and command are made of.
func (m *manifest) chooseCase(name string) (int, error) {
	chosen := slices.Index(m.caseNames, cmp.Or(name, m.text("name")))
	if chosen < 0 && name != "" {
		return 0, analysis.Errorf(analysis.InvalidArgument, "%s has no test case %q; it has %s. Pass one of those.",
			m.path, name, phrase.List(m.caseNames, testcasesListed))
	}
	chosen = max(chosen, 0)
	for _, word := range []string{m.text("family"), m.text("name"), m.caseNames[chosen]} {
		if !isSafeName(word) {
			return 0, analysis.Errorf(analysis.Malformed,
				"in %s, %.60q cannot be a name, since names become file names and arguments. Correct the file.",
				m.path, word)
		}
	}
	return chosen, nil
}

func isSafeName(name string) bool {
	switch {
	case len(name) > maxNameCharacters, strings.ContainsFunc(name, unicode.IsControl):
		return false
	case strings.ContainsAny(name, `/\`), strings.HasPrefix(name, "."): // it could lead to another folder
		return false
	}
	return !strings.HasPrefix(name, "-") // it would be read as an option
}

// An object is a JSON object or array of a manifest.
type object []gate.Member

// objectOf is empty for any other kind of value.
func objectOf(member gate.Member) object {
	members, _ := gate.Members(member.Value)
	return members
}

// find takes a key in any case, and null for a missing key.
func (o object) find(key string) (gate.Member, bool) {
	for _, member := range o {
		if strings.EqualFold(strings.TrimSpace(member.Key), key) {
			return member, member.Value.Kind() != 'n'
		}
	}
	return gate.Member{}, false
}

func (o object) text(key string) string {
	if member, found := o.find(key); found {
		return strings.TrimSpace(member.Text())
	}
	return ""
}

func (o object) inner(key string) object {
	member, _ := o.find(key)
	return objectOf(member)
}
