package mismatch

import (
	"crypto/sha256"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
	fixture "gpudiag/internal/tensorfixture"
)

func gateFile(t *testing.T, content string) string {
	return fixture.Save(t, "gate.json", []byte(content))
}

func overrides(keys string) string { return `{"threshold_overrides": {` + keys + `}}` }

func assertCode(t *testing.T, err error, code analysis.Code, says string) {
	t.Helper()
	if assert.ErrorContains(t, err, says) {
		assert.Equal(t, code, analysis.Coded(err).Code, err)
	}
}

func TestEachThresholdKeyHasItsDefinition(t *testing.T) {
	// The error is (0, 0, 0, 2) beside a reference of norm 5: RMS 1, relative L2 0.4, cosine 0.9285.
	for _, c := range []struct {
		key, tensor   string
		passes, fails float64
	}{
		{"logit_atol", "logits", 2, 1.9},
		{"layer_atol", "layer.3", 2, 1.9},
		{"max_pointwise_error", "y", 2, 1.9},
		{"relative_l2", "y", 0.4, 0.39},
		{"relative_frobenius", "y", 0.4, 0.39},
		{"atol", "y", 2, 1.9},
		{"hidden_state_cosine", "last_hidden_state", 0.92, 0.93},
		{"hidden_state_l2", "hidden", 2, 1.9},
		{"cls_embedding_cosine", "cls_embedding", 0.92, 0.93},
		{"cls_embedding_l2", "anything", 2, 1.9},
		{"vision_embedding_cosine", "vision_embeds", 0.92, 0.93},
		{"vision_embedding_l2", "image_features", 1, 0.9},
		{"latent_cosine_per_step", "latents", 0.92, 0.93},
		{"logit_cosine_p5", "logits", 0.92, 0.93},
		{"logit_rel_l2_p95", "output", 0.4, 0.39},
	} {
		for limit, want := range map[float64]Verdict{c.passes: Match, c.fails: Mismatch} {
			gate := gateFile(t, overrides(fmt.Sprintf("%q: %v", c.key, limit)))
			reference := []array{fixture.Vector(c.tensor, 3, 4, 0, 0)}
			candidate := []array{fixture.Vector(c.tensor, 3, 4, 0, 2)}
			answer := bisect(t, reference, candidate, Request{Gate: gate})
			assert.Equal(t, want, answer.Verdict, "%s %v: %s", c.key, limit, answer.Summary)
		}
	}
}

func TestTheTextGateIsComposite(t *testing.T) {
	steps := func(last ...float64) (arrays []array) {
		for step, row := range [][]float64{{5, 1, 0}, {0, 5, 1}, {1, 0, 5}, last} {
			arrays = append(arrays, fixture.Vector(fmt.Sprintf("step_%d/logits", step), row...))
		}
		return arrays
	}
	const closeSteps = `, "stable_top1_match_rate": 1, "unstable_topk_hit_rate": 1`
	for keys, want := range map[string]Verdict{
		`"token_agreement_rate": 0.75`:                                               Match,
		`"token_agreement_rate": 0.8`:                                                Mismatch,
		`"token_agreement_rate": 0.8, "stable_margin": 0.1` + closeSteps:             Match,
		`"token_agreement_rate": 0.8, "stable_margin": 0.01` + closeSteps:            Mismatch,
		`"token_agreement_rate": 0.8` + closeSteps:                                   PartialMatch,
		`"logit_cosine_p5": 1, "logit_rel_l2_p95": 0.05`:                             Match,
		`"logit_cosine_p5": 1, "logit_rel_l2_p95": 0.001`:                            Mismatch,
		`"logit_cosine_p5": 0.9, "token_agreement_rate": 1`:                          Mismatch,
		`"logit_cosine_p5": 0.9, "normalized_text_edit_distance": 0.2`:               PartialMatch,
		`"logit_cosine_p5": 0.9, "hidden_state_cosine": 0.9`:                         PartialMatch,
		`"normalized_text_edit_distance": 0.2, "words": ["a"], "stable_margin": 0.1`: NoGate,
	} {
		answer := bisect(t, steps(2, 1.95, 0), steps(1.95, 2, 0), Request{Gate: gateFile(t, overrides(keys))})
		assert.Equal(t, want, answer.Verdict, keys)
		if want == Mismatch {
			assert.Equal(t, 3, *answer.FirstBoundary.Step, keys)
		}
		assert.Equal(t, want == PartialMatch || want == NoGate, len(answer.NotChecked) > 0, keys)
	}
}

func TestWhatAThresholdFileCannotExcuse(t *testing.T) {
	nan := []array{fixture.Vector("logits", math.NaN(), 1)}
	lenient := gateFile(t, overrides(`"token_agreement_rate": 0`))
	assert.Equal(t, Mismatch, bisect(t, nan, nan, Request{Gate: lenient}).Verdict)

	reference := []array{fixture.Vector("cls", 1, 0), fixture.Vector("logits", 1)}
	candidate := []array{fixture.Vector("cls", 1, 1), fixture.Vector("logits", 2)}
	for _, c := range []struct {
		verdict Verdict
		content string
	}{
		{Mismatch, overrides(`"cls_embedding_cosine": 0.1, "logit_atol": 9`)}, // never under 0.8
		{Mismatch, `{"logit_atol": 0.5, "threshold_overrides": {"logit_atol": 9, "layer_atol": 9}}`},
		{PartialMatch, `{"threshold_overrides": {"logit_atol": 9}}`},
		{PartialMatch, `{"threshold_overrides": {"atol": 9},
			"platform_threshold_overrides": {"THOR": {"logit_atol": 0}}}`},
	} {
		answer := bisect(t, reference, candidate, Request{Gate: gateFile(t, c.content)})
		assert.Equal(t, c.verdict, answer.Verdict, c.content)
	}
}

func TestTheGateIsEchoedWithItsSourceAndHash(t *testing.T) {
	const content = "\ufeff{\"ATOL\": \"1e-3\", \"rtol\": 0.1, \"comment\": \"ours\"}\r\n"
	x := []array{fixture.Vector("x", 1)}
	path := gateFile(t, content)
	answer := bisect(t, x, x, Request{Gate: path, Atol: new(1e-4)})
	assert.Equal(t, &Gate{
		Source:    path,
		SHA256:    fmt.Sprintf("%x", sha256.Sum256([]byte(content))),
		Atol:      new(1e-4),
		Rtol:      new(0.1),
		Tightened: []string{"atol 0.0001"},
	}, answer.Gate)
	assert.Equal(t, Match, answer.Verdict)
	assert.Equal(t, "arguments", bisect(t, x, x, Request{Cosine: new(0.9)}).Gate.Source)

	answer = bisect(t, x, x, Request{})
	assert.Equal(t, NoGate, answer.Verdict)
	assert.Nil(t, answer.Gate)
	assert.Nil(t, answer.Failing)
	assert.Equal(t, Unchecked, answer.Boundaries[0].Status)
}

func TestBadAndLoosenedGatesAreRefused(t *testing.T) {
	dump := fixture.SaveNpz(t, fixture.Vector("x", 1))
	for _, c := range []struct {
		content string
		request Request
		code    analysis.Code
		says    string
	}{
		{`{"atol": 0.1}`, Request{Atol: new(0.2)}, analysis.GateWeakened, "atol 0.1"},
		{`{"atol": 0.1}`, Request{Rtol: new(1e-9)}, analysis.GateWeakened, "no rtol"},
		{`{"cosine": 0.99}`, Request{Cosine: new(0.9)}, analysis.GateWeakened, "cosine 0.99"},
		{overrides(`"logit_atol": 0.001`), Request{Atol: new(1.0)}, analysis.GateWeakened, "logit_atol"},
		{`{"atol": 1, "atol": 2}`, Request{}, analysis.Malformed, "duplicate"},
		{`{"atol": 1, "Atol": 2}`, Request{}, analysis.Malformed, "twice"},
		{`{"atol": "0,001"}`, Request{}, analysis.Malformed, "0,001"},
		{`{"atol": -1}`, Request{}, analysis.Malformed, "0 or more"},
		{`{"atol": "inf"}`, Request{}, analysis.Malformed, "0 or more"},
		{`{"cosine": 99}`, Request{}, analysis.Malformed, "-1 to 1"},
		{`{"atol": 1, "equal_nan": "maybe"}`, Request{}, analysis.Malformed, "equal_nan"},
		{`{"atol": 1} {"atol": 2}`, Request{}, analysis.Malformed, "more text"},
		{`{"atol": 1`, Request{}, analysis.Malformed, "JSON"},
		{`{"tolerance": 1}`, Request{}, analysis.UnsupportedFormat, "no threshold"},
		{`atol: 1`, Request{}, analysis.UnsupportedFormat, "not a JSON object"},
		{`{"testcases": []}`, Request{}, analysis.UnsupportedFormat, "read_testcase"},
		{`{"atol": 1}` + strings.Repeat(" ", 5<<20), Request{}, analysis.TooLarge, "4 MiB"},
	} {
		c.request.Reference = dump
		c.request.Candidate = dump
		c.request.Gate = gateFile(t, c.content)
		_, err := Bisect(t.Context(), c.request)
		assertCode(t, err, c.code, c.says)
	}
}

func TestADoubtfulGateIsReportedAndItsVerdictStands(t *testing.T) {
	x := fixture.Random("x", 1, 64)
	half := x.Map(func(_ int, v float64) float64 { return fixture.Round(v, fixture.FP16Bits) })
	nan := fixture.Vector("x", math.NaN())
	for _, c := range []struct {
		gate                 string
		reference, candidate array
		verdict              Verdict
		says                 string
	}{
		{`{"atol": 100}`, x, half, Match, "all zeros would pass"},
		{overrides(`"logit_rel_l2_p95": 999`), x, half, Match, "logit_rel_l2_p95 999"},
		{`{"cosine": 0.999}`, x, x.Map(func(_ int, v float64) float64 { return 2 * v }), Match, "times 2"},
		{`{"atol": 0, "equal_nan": true}`, nan, nan, Match, "only because the gate sets equal_nan"},
		{`{"atol": 1e-5}`, x, half, Mismatch, "to float16 gives an error of up to"},
		{overrides(`"relative_l2": 2e-8`), x, half, Mismatch, "single rounding to float16"},
	} {
		answer := bisect(t, []array{c.reference}, []array{c.candidate}, Request{Gate: gateFile(t, c.gate)})
		assert.Equal(t, c.verdict, answer.Verdict, c.gate)
		assert.Contains(t, strings.Join(answer.Warnings, " "), c.says)
		if c.verdict == Mismatch {
			assert.Equal(t, "contract", answer.Cause.Stage)
		}
	}
	assert.Empty(t, bisect(t, []array{x}, []array{half}, Request{Atol: new(0.01)}).Warnings)

	printed := fixture.Save(t, "out.json", []byte(`[{"name": "x", "dimensions": "2", "values": [1.23457, 123.457]}]`))
	answer, err := Bisect(t.Context(), Request{
		Reference: fixture.SaveNpz(t, fixture.Vector("x", 1.2345678, 123.45678)),
		Candidate: printed,
		Atol:      new(1e-5),
	})
	require.NoError(t, err)
	assert.Equal(t, Mismatch, answer.Verdict)
	assert.Contains(t, strings.Join(answer.Warnings, " "),
		"123.5 to six printed digits gives an error of up to 0.0005,")
	assert.Contains(t, strings.Join(answer.NextSteps, " "), "--dumpRawBindingsToFile")
}

func TestAFailedAgreementWhoseAlternativeCannotBeEvaluatedIsSaid(t *testing.T) {
	gate := gateFile(t, overrides(`"token_agreement_rate": 0.9, "stable_top1_match_rate": 0.9`))
	reference := []array{fixture.Random("logits", 1, 8, 50)}
	candidate := []array{fixture.Random("logits", 2, 8, 50)}
	answer := bisect(t, reference, candidate, Request{Gate: gate})
	assert.Equal(t, PartialMatch, answer.Verdict)
	assert.Contains(t, fmt.Sprint(answer.NotChecked), "below the gate's token_agreement_rate 0.9")
}
