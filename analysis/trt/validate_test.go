package trt

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fixture "gpudiag/internal/trtfixture"
)

func validated(t *testing.T, source Source) Validation {
	t.Helper()
	answer, err := Validate(t.Context(), source, 0, 20)
	require.NoError(t, err)
	return answer
}

func mentions(sentences []string, text string) bool {
	return strings.Contains(strings.Join(sentences, " "), text)
}

func validatedTexts(t *testing.T, layers, profile string) Validation {
	t.Helper()
	var source Source
	if layers != "" {
		source.Layers = fixture.File(t, layers)
	}
	if profile != "" {
		source.Profile = fixture.File(t, profile)
	}
	return validated(t, source)
}

func TestValidFilesPass(t *testing.T) {
	engine := fixture.CNN()
	engine.Layers[4].Name = engine.Layers[3].Name
	engine.Add("Reformatting CopyNode for Output Tensor 0 to x", "NoOp", 0, fixture.FP16)
	table := fixture.Run{Version: 8601, Lines: engine.Table()}.Log()
	for _, c := range []struct {
		layers, profile string
		mode            Mode
	}{
		{engine.LayersJSON(), engine.ProfileJSON(), LayerProfile},
		{engine.NamesJSON(), engine.ProfileJSON(), NamesOnly},
		{engine.LayersJSON(), table, LayerProfile},
		{engine.NamesJSON(), table, NamesOnly},
		{engine.LayersJSON(), "", LayerOnly},
		{engine.NamesJSON(), "", LayerOnly},
		{"", engine.ProfileJSON(), ProfileOnly},
	} {
		answer := validatedTexts(t, c.layers, c.profile)
		assert.Equal(t, Passed, answer.Status)
		assert.Equal(t, c.mode, answer.Pairs[0].Mode)
		assert.Equal(t, 26, answer.Pairs[0].LayerCount)
		assert.Equal(t, c.mode == NamesOnly && c.profile == table, mentions(answer.Warnings, "no row for 1 of"))
		assert.Equal(t, c.layers != "" && c.profile != "", strings.Contains(answer.Summary, "consistent"))
	}
}

func TestTwoBuildsThatDifferInOneReformatFail(t *testing.T) {
	plain := fixture.CNN()
	other := fixture.CNN()
	other.Reformat("REFORMAT", 0.5, fixture.FP32)
	answer := validatedTexts(t, plain.LayersJSON(), other.ProfileJSON())
	assert.Equal(t, Failed, answer.Status)
	rows := []LoneRow{{other.Layers[25].Name, 0.5}}
	want := &Unmatched{RowCount: 1, Layers: []LayerRef{}, Rows: rows, TimeMs: 0.5, TimePct: 16.67}
	assert.Equal(t, want, answer.Pairs[0].Unmatched)

	// A table may leave out only what can take no time.
	answer = validatedTexts(t, other.LayersJSON(), fixture.Run{Version: 8601, Lines: plain.Table()}.Log())
	assert.Equal(t, 1, answer.Pairs[0].Unmatched.LayerCount)
}

func TestDefectsFailWithTheirReason(t *testing.T) {
	engine := fixture.CNN()
	cyclic := fixture.CNN()
	renamed := fixture.CNN()
	cyclic.Layers[2].Reading(cyclic.Layers[5].Out())
	renamed.Layers[7].Name = "other"
	layers := engine.LayersJSON()
	profile := engine.ProfileJSON()
	rows := strings.SplitAfter(profile, "\n")
	for want, files := range map[string][2]string{
		"line 14, column":          {strings.Split(layers, "/block.12/")[0], profile},
		"swapped":                  {profile, layers},
		"has a cycle":              {cyclic.LayersJSON(), profile},
		"has no row":               {renamed.LayersJSON(), profile},
		"has no list of Outputs":   {strings.Replace(layers, `"Outputs"`, `"Out"`, 1), profile},
		"whole-number Dimensions":  {strings.Replace(layers, "[8,64", `["n",64`, 1), profile},
		"is not 50 x the average":  {layers, strings.Replace(profile, `"count" : 100`, `"count" : 50`, 1)},
		"percentages add up to 96": {"", rows[0] + rows[1] + strings.Join(rows[3:], "")},
		"text of some other kind":  {"hello", profile},
	} {
		answer := validatedTexts(t, files[0], files[1])
		assert.Equal(t, Failed, answer.Status, want)
		assert.Contains(t, answer.Pairs[0].Problems[0], want)
		assert.NotEmpty(t, answer.NextSteps)
	}
}

func TestAMissingOrForeignFileIsAnError(t *testing.T) {
	for want, path := range map[string]string{
		"not_found":          "nowhere.json",
		"unsupported_format": "../../testdata/synthetic.ncu-rep",
	} {
		_, err := Validate(t.Context(), Source{Layers: path}, 0, 1)
		assert.ErrorContains(t, err, want+": ")
	}
}

func TestAFoldersPairs(t *testing.T) {
	a := fixture.CNN()
	b := fixture.Residual(false)
	c := fixture.Residual(true)
	statuses := func(files map[string]string) (all []string) {
		answer := validated(t, Source{Folder: fixture.Folder(t, files)})
		for _, pair := range answer.Pairs {
			all = append(all, pair.Layers+" "+pair.Profile+" "+string(pair.Status))
		}
		return append(all, string(answer.Status))
	}
	want := []string{
		"layers_bad.json profile_bad.json failed",
		"layers_a.json profile_a.json passed",
		"b.graph.json b.profile.json passed",
		"one.txt two.log passed",
		"partial",
	}
	assert.Equal(t, want,
		statuses(map[string]string{
			"layers_a.json":    a.LayersJSON(),
			"profile_a.json":   a.ProfileJSON(),
			"b.graph.json":     b.LayersJSON(),
			"b.profile.json":   b.ProfileJSON(),
			"one.txt":          c.LayersJSON(),
			"two.log":          c.ProfileJSON(),
			"layers_bad.json":  a.LayersJSON(),
			"profile_bad.json": "",
			"notes.md":         "hello",
			"profile.py":       "import x",
			"net.engine":       "\x00\x01",
		}))
	assert.Equal(t, []string{"x.json y.json failed", "failed"},
		statuses(map[string]string{"x.json": b.LayersJSON(), "y.json": c.ProfileJSON()}))
	assert.Equal(t, []string{"x.json  passed", " y.json passed", " z.json passed", "passed"},
		statuses(map[string]string{"x.json": b.LayersJSON(), "y.json": b.ProfileJSON(), "z.json": b.ProfileJSON()}),
		"either profile could be its own")
	assert.Equal(t, []string{"layers.json profile.json passed", "layers.json  passed", "passed"},
		statuses(map[string]string{
			"a/layers.json": a.LayersJSON(), "a/profile.json": a.ProfileJSON(), "b/layers.json": b.LayersJSON(),
		}))
}

func TestOtherFilesInAFolderDoNotBreakItsPair(t *testing.T) {
	engine := fixture.CNN()
	run := fixture.Run{Version: 100300, Enqueue: 0.1, Compute: 2}
	source := Source{Folder: fixture.Folder(t, map[string]string{
		"layers.json":           engine.LayersJSON(),
		"profile.json":          engine.ProfileJSON(),
		"run.log":               run.Log(),
		"perf.json":             run.TimesJSON(1, 1),
		"metadata.json":         `{"author": "me"}`,
		"build_config.json":     `{"a": true}`,
		"layer_precisions.json": `{"a": "fp16"}`,
		"times.json":            "[]",
	})}
	assert.Equal(t, Passed, validated(t, source).Status)
	answer := analyzed(t, source)
	assert.Empty(t, answer.Backends)
	assert.Equal(t, 2, answer.Latency.Runs)
	assert.Equal(t, "Synthetic GPU", answer.GPU)
	assert.Regexp(t, "layer_precisions.json.*times.json", strings.Join(answer.Warnings, " "))
}

func TestEachBuildOfAFolderHasItsOwnLabel(t *testing.T) {
	folder := fixture.Folder(t, map[string]string{
		"a/profile.json":   fixture.CNN().ProfileJSON(),
		"a/profile_a.json": fixture.Residual(false).ProfileJSON(),
	}) + "/a"
	counts := []int{
		analyzed(t, Source{Folder: folder, Label: "a"}).LayerCount,
		analyzed(t, Source{Folder: folder, Label: "a (2)"}).LayerCount,
	}
	assert.ElementsMatch(t, []int{25, len(fixture.Residual(false).Layers)}, counts)
}
