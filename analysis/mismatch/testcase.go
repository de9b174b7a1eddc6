package mismatch

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/tensors/gate"
)

// testcasesListed bounds the other cases' names, of which some manifests have dozens.
const testcasesListed = 16

// Testcase is the answer of ReadTestcase.
type Testcase struct {
	Summary    string      `json:"summary"`
	Family     string      `json:"family"`
	Model      string      `json:"model" jsonschema_description:"The manifest's name."`
	Testcase   string      `json:"testcase"`
	Layout     string      `json:"layout" jsonschema_description:"families (families/F/tests/manifests) or e2e_models (tests/e2e/models/F/manifests)."`
	Gate       string      `json:"gate,omitempty" jsonschema_description:"The threshold file's path, which bisect_mismatch takes as gate. Absent if the case has none."`
	GateSHA256 string      `json:"gate_sha256,omitempty"`
	Thresholds []Threshold `json:"thresholds"`
	Reproduce  string      `json:"reproduce" jsonschema_description:"The shell command, to be run from the repository's root."`
	Record     []Fact      `json:"record" jsonschema_description:"What a report of a mismatch has to state."`
	Others     []string    `json:"other_testcases,omitempty"`
	analysis.Notes
}

// Threshold is one key of a threshold file.
type Threshold struct {
	Name     string   `json:"name"`
	Value    *float64 `json:"value,omitempty"`
	Text     string   `json:"text,omitempty" jsonschema_description:"A value that is no number."`
	Platform string   `json:"platform,omitempty" jsonschema_description:"Set for an override on one platform."`
	Checked  bool     `json:"checked" jsonschema_description:"Whether bisect_mismatch can evaluate it from tensors."`
	Meaning  string   `json:"meaning,omitempty"`
}

// Fact is one thing to record.
type Fact struct {
	Name  string `json:"name"`
	Value string `json:"value,omitempty" jsonschema_description:"What the manifest says."`
	How   string `json:"how,omitempty" jsonschema_description:"How to get what it does not say."`
}

// An object is a JSON object of a manifest.
type object []gate.Member

func (o object) find(key string) (gate.Member, bool) {
	i := slices.IndexFunc(o, func(member gate.Member) bool { return strings.EqualFold(strings.TrimSpace(member.Key), key) })
	if i < 0 || o[i].Value.Kind() == 'n' {
		return gate.Member{}, false
	}
	return o[i], true
}

func (o object) text(key string) string {
	if member, found := o.find(key); found {
		return strings.TrimSpace(member.Text())
	}
	return ""
}

// ReadTestcase reads one case of a TensorRT-Model-Connect manifest, and the threshold file beside it. Every error has a code.
// Without a name it takes the case that is named like the manifest, or else the first.
func ReadTestcase(ctx context.Context, manifestPath, name string) (Testcase, error) {
	const wanted = "a TensorRT-Model-Connect manifest, which has testcases"
	document, err := gate.ReadDocument(ctx, manifestPath, input.TestManifest, wanted)
	if err != nil {
		return Testcase{}, err
	}
	manifest := object(document.Members)
	if _, found := manifest.find("testcases"); !found {
		return Testcase{}, analysis.Errorf(analysis.UnsupportedFormat, "%s has no testcases. Pass %s.", manifestPath, wanted)
	}
	cases, names := casesOf(manifest)
	if len(cases) == 0 || slices.Contains(names, "") || manifest.text("family") == "" || manifest.text("name") == "" {
		return Testcase{}, analysis.Errorf(analysis.Malformed, "%s needs a name, a family, and a list of testcases that each have a name. Correct the file.", manifestPath)
	}
	chosen := slices.Index(names, cmp.Or(name, manifest.text("name")))
	if chosen < 0 && name != "" {
		return Testcase{}, analysis.Errorf(analysis.InvalidArgument, "%s has no test case %q; it has %s. Pass one of those.", manifestPath, name, phrase.List(names, testcasesListed))
	}
	chosen = max(chosen, 0)
	t := Testcase{Family: manifest.text("family"), Model: manifest.text("name"), Testcase: names[chosen]}
	for _, word := range []string{t.Family, t.Model, t.Testcase} {
		if len(word) > maxNameCharacters || strings.ContainsAny(word, `/\`) || strings.ContainsFunc(word, unicode.IsControl) || strings.HasPrefix(word, "-") || strings.HasPrefix(word, ".") {
			return Testcase{}, analysis.Errorf(analysis.Malformed, "in %s, %.60q cannot be a name, since names become file names and arguments. Correct the file.", manifestPath, word)
		}
	}
	for _, other := range slices.Delete(names, chosen, chosen+1) {
		t.Others = append(t.Others, phrase.Shorten(other, 80))
	}
	if name == "" && len(t.Others) > 0 {
		t.Warnings = append(t.Warnings, fmt.Sprintf("The manifest has %d test cases, each with thresholds of its own. Pass testcase for another.", len(names)))
	}
	t.Others = t.Others[:min(len(t.Others), testcasesListed)]
	absolute, err := filepath.Abs(input.ExpandHome(manifestPath))
	if err != nil {
		return Testcase{}, input.PathError(manifestPath, err)
	}
	t.describeRun(absolute, manifest, cases[chosen])
	if err := t.readThresholds(ctx, filepath.Join(filepath.Dir(filepath.Dir(absolute)), "thresholds", t.Testcase+".json")); err != nil {
		return Testcase{}, err
	}
	return t, nil
}

func casesOf(manifest object) (cases []object, names []string) {
	list, _ := manifest.find("testcases")
	items, _ := gate.Members(list.Value) // anything but a list of objects gives no case, or one without a name
	for _, item := range items {
		members, _ := gate.Members(item.Value)
		cases, names = append(cases, members), append(names, object(members).text("name"))
	}
	return cases, names
}

func (t *Testcase) readThresholds(ctx context.Context, path string) error {
	t.Summary = fmt.Sprintf("Test case %s of model %s (family %s)", t.Testcase, t.Model, t.Family)
	if _, err := input.Stat(ctx, path); os.IsNotExist(err) {
		t.Summary += " has no threshold file, so its family's own defaults decide."
		t.Warnings = append(t.Warnings, path+" does not exist. Read the thresholds in the family's test code; do not make any up.")
		return nil
	}
	file, err := gate.Read(ctx, path)
	if err != nil {
		return err
	}
	t.Gate = path
	t.GateSHA256 = file.SHA256
	checked := 0
	var vacuous []string
	for _, threshold := range file.Thresholds {
		row := Threshold{Name: phrase.Shorten(threshold.Key, 80), Value: threshold.Limit, Platform: phrase.Shorten(threshold.Platform, 40), Checked: file.CanEvaluate(threshold), Meaning: threshold.Meaning()}
		if row.Value == nil {
			row.Text = phrase.Shorten(threshold.Text, 80)
		}
		t.Thresholds = append(t.Thresholds, row)
		if row.Checked {
			checked++
		}
		if threshold.Vacuous() {
			vacuous = append(vacuous, threshold.String())
		}
	}
	t.Summary += fmt.Sprintf(" has %s, of which bisect_mismatch can evaluate %d from tensors. Reproduce it unchanged before looking for a cause.", phrase.Count(len(t.Thresholds), "threshold", "thresholds"), checked)
	if len(vacuous) > 0 {
		t.Warnings = append(t.Warnings, "Unrelated or all-zero values would meet "+phrase.List(vacuous, len(vacuous))+". Changing the gate needs its owner's review.")
	}
	t.Warnings = append(t.Warnings, "The file only overrides the family's defaults, and the family's test code defines each key. That test is the final word.")
	if checked > 0 {
		t.NextSteps = append(t.NextSteps, "If it fails, dump both sides' tensors and call bisect_mismatch with gate set to "+path+".")
	}
	return nil
}
