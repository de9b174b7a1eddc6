package report

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis/mismatch"
	"gpudiag/analysis/ncu"
	"gpudiag/analysis/timeline"
	"gpudiag/analysis/trt"
	"gpudiag/internal/ncufixture"
	"gpudiag/internal/tensorfixture"
	"gpudiag/internal/timelinefixture"
	"gpudiag/internal/trtfixture"
)

var update = flag.Bool("update", false, "write docs/report.png again, and the sample of a format version that has none")

const (
	testdata = "../../testdata/"
	overflow = testdata + "mismatch/layernorm_overflow/"
)

func everySubject() Request {
	return Request{
		Ncu:      &ncu.Selection{Report: testdata + "synthetic_full.ncu-rep"},
		TRT:      &trt.Source{Layers: testdata + "trt/layers_int8.json", Profile: testdata + "trt/profile_int8.json", ModelName: "synthetic_int8"},
		Timeline: &timeline.Request{Path: testdata + "timeline/synthetic_training.pt.trace.json"},
		Mismatch: &mismatch.Request{Reference: overflow + "reference.npz", Candidate: overflow + "candidate.safetensors", Model: overflow + "model.onnx", Gate: overflow + "gate.json"},
		Notes:    "All of this is **synthetic**.",
	}
}

// A result is a report that was written and read back.
type result struct {
	Written
	markdown, page, json string
}

func write(t *testing.T, request Request) result {
	t.Helper()
	request.OutDir = filepath.Join(t.TempDir(), "out")
	written, err := Write(t.Context(), request)
	require.NoError(t, err)
	return result{written, read(t, written.Markdown), read(t, written.HTML), read(t, written.Data)}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func documentOf(t *testing.T, request Request) document {
	t.Helper()
	r, err := newRecord(t.Context(), request)
	require.NoError(t, err)
	return r.document()
}

func figureIn(t *testing.T, s *section, title string) *figure {
	t.Helper()
	for _, f := range append([]*figure{s.Lead}, s.Figures...) {
		if f != nil && strings.HasPrefix(f.Title, title) {
			return f
		}
	}
	require.FailNow(t, "no such figure", title)
	return nil
}

func TestAReportLeadsWithTheVerdictAndHasEveryFigure(t *testing.T) {
	got := write(t, everySubject())
	assert.Regexp(t, `(?s)^# GPU diagnosis\n\n## Verdict\n.*\n## What to do\n.*\n## Notes\n\n.{3}markdown\nAll of this is \*\*synthetic\*\*.\n.{3}\n\n## Caveats\n.*\n## How to reproduce\n.* in detail\n`, got.markdown)
	assert.Regexp(t, `(?s)class="card verdict".*id="actions".*id="notes".*<strong>synthetic</strong>.*id="caveats".*id="reproduce".*id="mismatch".*id="timeline".*id="trt".*id="ncu"`, got.page)
	for _, finding := range []string{"fp16_overflow", "host_gaps", "unfused_qdq", "bank_conflicts"} {
		assert.Contains(t, got.markdown, "(`"+finding+"`")
		assert.Contains(t, got.page, "<summary>"+finding)
	}
	assert.NotRegexp(t, `ZgotmplZ|%!|NaN%|Inf%|Pass offset`, got.page+got.markdown)
	assert.NotContains(t, got.page+got.markdown+got.json, "secret", "the capture's host and environment")
	assert.NotRegexp(t, `\b(src|srcset|action)=|href="[^#]|url\(|@import`, got.page, "the page needs no other file")
	assert.NotContains(t, got.json, "null")

	d := documentOf(t, everySubject())
	for i, titles := range [][]string{
		{"Error against the gate", "Relative error", "Tensors"}, {"Where the GPU's time goes", "GPU activity", "Top kernels"},
		{"Time by type", "Time by precision", "Layer graph", "Layers"}, {"Speed of light", "Warp stalls", "Hot source lines", "Activity over the launch"},
	} {
		for _, title := range titles {
			f := figureIn(t, d.Sections[i], title)
			assert.Empty(t, f.Missing, title)
			assert.True(t, len(f.Bars)+len(f.Plots) > 0 || f.Table != nil, title)
		}
	}
}

func TestTheSameInputGivesTheSameFiles(t *testing.T) {
	one := write(t, everySubject())
	other := write(t, everySubject())
	assert.Equal(t, []string{one.markdown, one.page, one.json}, []string{other.markdown, other.page, other.json})
}

func TestTheDataAgreesWithTheAnalysesAndIsWhole(t *testing.T) {
	request := everySubject()
	var stored record
	require.NoError(t, json.Unmarshal([]byte(write(t, request).json), &stored))
	kernel, err := ncu.Analyze(t.Context(), *request.Ncu, ncu.Extent{Limit: 100, Findings: 16})
	require.NoError(t, err)
	assert.Equal(t, kernel.Summary, stored.Ncu.Summary)
	assert.Equal(t, kernel.Kernels, stored.Ncu.Kernels)
	assert.Equal(t, kernel.LaunchCount, stored.Ncu.LaunchCount)
	assert.Equal(t, kernel.Findings, stored.Ncu.Findings)
	assert.Len(t, stored.Ncu.Series[0].Values, kernel.Dimensions.Timeline.Samples)
	engine, err := trt.Analyze(t.Context(), *request.TRT, trt.Extent{Limit: 1, Findings: 16})
	require.NoError(t, err)
	assert.Equal(t, engine.Summary, stored.TRT.Summary)
	assert.Len(t, stored.TRT.Layers, engine.LayerCount)
	assert.Equal(t, engine.HotLayers[0], stored.TRT.Layers[engine.HotLayers[0].ID].LayerRow)
	assert.Len(t, stored.Mismatch.Boundaries, stored.Mismatch.Compared)

	activity := stored.Timeline.Activity[0]
	busyMS := 0.0
	for i, pct := range activity.KernelPct {
		busyMS += (pct + activity.CopyPct[i]) / 100 * activity.BucketMS
	}
	assert.InEpsilon(t, stored.Timeline.Devices[0].BusyMS, busyMS, 0.002)
}

func TestWhatIsMissingIsNotDrawnAsZero(t *testing.T) {
	engine := trtfixture.CNN()
	d := documentOf(t, Request{
		Ncu:      &ncu.Selection{Report: ncufixture.SaveResults(t, ncufixture.Launch("bare", 5000))},
		TRT:      &trt.Source{Layers: trtfixture.File(t, engine.LayersJSON())},
		Timeline: &timeline.Request{Path: timelinefixture.New().Loop(3, (*timelinefixture.Run).Sync).Trace(t)},
	})
	run := d.Sections[0]
	untimed := d.Sections[1]
	kernel := d.Sections[2]
	for _, b := range kernel.Lead.Bars {
		assert.Equal(t, bar{Label: b.Label, Value: "not measured"}, b)
	}
	for _, f := range []*figure{
		figureIn(t, kernel, "Busiest units"), figureIn(t, kernel, "Warp stalls"), figureIn(t, kernel, "Roofline"), figureIn(t, kernel, "Hot source"), figureIn(t, kernel, "Activity"),
		figureIn(t, run, "GPU activity"),
	} {
		assert.NotEmpty(t, f.Missing, f.Title)
		assert.Equal(t, &figure{Title: f.Title, Missing: f.Missing, Half: f.Half, Small: f.Small}, f)
	}
	assert.Nil(t, run.Lead)
	assert.Equal(t, "25", figureIn(t, untimed, "Layers by type").Bars[0].Value)
	drawing := figureIn(t, untimed, "Layer graph")
	assert.Empty(t, drawing.Plots)
	assert.Equal(t, "untimed", drawing.Graph.Nodes[0].Heat)
	assert.NotContains(t, untimed.Figures[len(untimed.Figures)-1].Table.Columns, column{"Time", numberColumn})
}

// hostile is markup for every kind of reader, and tries to leave a code span, a table cell, an attribute and a script.
const hostile = "`|\\|\"'></script><script>alert(1)</script><img src=x onerror=alert(1)> ![a](https://example.com/a.png) [b](javascript:alert(1))"

func TestNamesFromFilesStayText(t *testing.T) {
	engine := trtfixture.CNN()
	engine.Add(hostile, hostile[:30], 5, trtfixture.FP16).From(hostile).TacticName = hostile
	layers, profile := engine.Save(t)
	run := timelinefixture.New().Loop(20, func(r *timelinefixture.Run) {
		r.In(timelinefixture.Annotation, hostile, func() { r.Launch(hostile, 1e6); r.Work(5e6) })
	})
	dump := func(value float64) string {
		return tensorfixture.Save(t, "dump.json", tensorfixture.Polygraphy(tensorfixture.Runner{Name: "one", Iterations: [][]tensorfixture.Array{{tensorfixture.Vector(hostile, 1, value)}}}))
	}
	for name, request := range map[string]Request{
		"ncu":      {Ncu: &ncu.Selection{Report: ncufixture.SaveResults(t, ncufixture.Full(hostile), ncufixture.Full("other"))}},
		"trt":      {TRT: &trt.Source{Layers: layers, Profile: profile, ModelName: "\n```\n" + hostile}},
		"timeline": {Timeline: &timeline.Request{Path: run.Trace(t)}},
		"mismatch": {Mismatch: &mismatch.Request{Reference: dump(2), Candidate: dump(3), Atol: new(0.1)}},
	} {
		got := write(t, request)
		assert.Contains(t, got.page, "&lt;script&gt;", name)
		assert.Len(t, regexp.MustCompile(`(?i)</?script|<img`).FindAllString(got.page, -1), 2, "%s: only our script's two tags", name)
		assert.Contains(t, got.markdown, "&lt;script>", name)
		assert.Empty(t, activeMarkup(got.markdown), name)
	}
}

func TestBadRequestsHaveCodesAndWriteNothing(t *testing.T) {
	folder := t.TempDir()
	kernel := everySubject().Ncu
	taken := filepath.Join(folder, "file")
	out := filepath.Join(folder, "out")
	require.NoError(t, os.WriteFile(taken, []byte("mine"), 0o644))
	for says, request := range map[string]Request{
		"invalid_argument: there is nothing to report on": {OutDir: out, Notes: "only notes"},
		"invalid_argument: out_dir is empty":              {Ncu: kernel},
		"invalid_argument: out_dir " + taken + " is a":    {Ncu: kernel, OutDir: taken},
		"invalid_argument: the report cannot be written":  {Ncu: kernel, OutDir: filepath.Join(taken, "below")},
		"too_large: notes has 50001":                      {Ncu: kernel, OutDir: out, Notes: strings.Repeat("é", maxNotes+1)},
		"invalid_argument: in trt, no file was given":     {Ncu: kernel, OutDir: out, TRT: &trt.Source{}},
		"not_found: in ncu, ":                             {OutDir: out, Timeline: everySubject().Timeline, Ncu: &ncu.Selection{Report: out}},
		"unsupported_format: in timeline, ":               {OutDir: out, Timeline: &timeline.Request{Path: kernel.Report}},
	} {
		_, err := Write(t.Context(), request)
		assert.ErrorContains(t, err, says)
	}
	assert.Equal(t, []string{"file"}, filesUnder(t, folder))
}
