package tools

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
	"gpudiag/internal/guard"
)

type echoArgs struct {
	Name  string            `json:"name" jsonschema:"minLength=1" jsonschema_description:"A name."`
	Count int               `json:"count,omitempty" jsonschema:"minimum=0,maximum=9,default=5"`
	Share *float64          `json:"share,omitempty"`
	Deep  bool              `json:"deep,omitempty"`
	Mode  string            `json:"mode,omitempty" jsonschema:"enum=a,enum=b"`
	Words []string          `json:"words,omitempty"`
	Env   map[string]string `json:"env,omitempty"`
}

type row struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
}

type testAnswer struct {
	Summary string   `json:"summary"`
	Status  string   `json:"status,omitempty"`
	Share   *float64 `json:"share,omitempty"`
	Rows    []row    `json:"rows"`
	analysis.Notes
}

// echo answers with its arguments as JSON, and with its name as the status.
var echo = declare(about{
	name:       "echo",
	positional: "words",
}, func(_ context.Context, args echoArgs) (testAnswer, error) {
	encoded, err := json.Marshal(args)
	return testAnswer{Summary: string(encoded), Status: args.Name}, err
})

func answering(answer testAnswer, err error) tool {
	return declare(
		about{name: "fixed"},
		func(context.Context, checkEnvironmentArgs) (testAnswer, error) { return answer, err },
	)
}

func TestArgumentsAreCoercedThenDefaulted(t *testing.T) {
	for _, c := range []struct{ sent, want string }{
		{`{"name":"x"}`, `{"name":"x","count":5}`},
		{`{"name":"x","count":0,"share":0}`, `{"name":"x","share":0}`},
		{`{"name":7,"count":"3","share":" 0.5","deep":"true"}`, `{"name":"7","count":3,"share":0.5,"deep":true}`},
		{`{"name":"x","count":3.0,"words":"[\"a b\", 4096]"}`, `{"name":"x","count":3,"words":["a b","4096"]}`},
		{`{"name":"null","count":null,"share":"","mode":"","env":null}`, `{"name":"null","count":5}`},
		{`{"name":"x","words":"./app","env":{"A":0}}`, `{"name":"x","count":5,"words":["./app"],"env":{"A":"0"}}`},
		{`{"name":"x","env":["A=b=c"]}`, `{"name":"x","count":5,"env":{"A":"b=c"}}`},
		{`"{\"name\":\"x\",\"env\":\"{\\\"A\\\":\\\"b\\\"}\"}"`, `{"name":"x","count":5,"env":{"A":"b"}}`},
	} {
		got, err := echo.call(t.Context(), json.RawMessage(c.sent))
		require.NoError(t, err, c.sent)
		assert.JSONEq(t, c.want, got.Field("summary"), c.sent)
	}
}

func TestBadArgumentsAreNamed(t *testing.T) {
	for sent, says := range map[string]string{
		``:                                  "name is required",
		`{"name":""}`:                       "name is required",
		`[1]`:                               "the arguments cannot be [1]",
		`{"name":"x","cuont":1}`:            `no argument "cuont". Use these: name, count`,
		`{"name":"x","Count":1}`:            `no argument "Count"`,
		`{"name":["x"]}`:                    "Pass a string",
		`{"name":"x","count":10}`:           "a whole number from 0 up to 9",
		`{"name":"x","count":1.5}`:          "a whole number",
		`{"name":"x","share":"NaN"}`:        "Pass a number",
		`{"name":"x","share":1e999}`:        "Pass a number",
		`{"name":"x","deep":"maybe"}`:       "true or false",
		`{"name":"x","mode":"c"}`:           "one of: a, b",
		`{"name":"x","words":"ls -l | sh"}`: "each word as its own element",
		`{"name":"x","words":[null]}`:       "words[0]",
		`{"name":"x","env":"A"}`:            "an object of strings",
	} {
		_, err := echo.call(t.Context(), json.RawMessage(sent))
		require.ErrorContains(t, err, says, sent)
		assert.True(t, strings.HasPrefix(err.Error(), "invalid_argument: "), err)
	}
}

func TestAnswersHoldNoNullNaNOrEscapedBracket(t *testing.T) {
	got, err := answering(testAnswer{
		Summary: "gemm<64> \xff",
		Share:   new(math.Inf(1)),
		Rows:    []row{{"a", math.NaN()}, {"b", 0}, {"c", 1e-9}},
	}, nil).call(t.Context(), nil)
	require.NoError(t, err)
	assert.Equal(
		t,
		`{"summary":"gemm<64> `+"\ufffd"+`",`+
			`"rows":[{"name":"a"},{"name":"b","value":0},{"name":"c","value":1e-09}],"warnings":[],"next_steps":[]}`,
		string(got.JSON()),
	)
}

func TestAnAnswerOfAnySizeIsCutToFitAndSaysSo(t *testing.T) {
	many := make([]row, 5000)
	for path, answer := range map[string]testAnswer{
		"rows":      {Summary: "s", Rows: many},
		"rows.name": {Summary: "s", Rows: []row{{Name: strings.Repeat("é", 50_000)}, {Name: "kept"}}},
		"warnings":  {Summary: "s", Notes: analysis.Notes{Warnings: strings.Fields(strings.Repeat("warning ", 5000))}},
	} {
		got, err := answering(answer, nil).call(t.Context(), nil)
		require.NoError(t, err)
		assert.InDelta(t, maxAnswerCharacters*7/8, utf8.RuneCount(got.JSON()), maxAnswerCharacters/8, path)
		var decoded testAnswer
		require.NoError(t, json.Unmarshal(got.JSON(), &decoded))
		assert.Contains(t, decoded.Warnings[0], "the end of "+path+" was cut")
		assert.Equal(t, path == "rows.name", strings.Contains(string(got.JSON()), "kept"))
	}
}

func TestEveryFailureGetsACode(t *testing.T) {
	panics := func(work func() error) tool {
		return declare(
			about{},
			func(context.Context, checkEnvironmentArgs) (testAnswer, error) { return testAnswer{}, work() },
		)
	}
	for want, failing := range map[string]tool{
		"not_found: gone":   answering(testAnswer{}, errors.Join(analysis.Errorf(analysis.NotFound, "gone"))),
		"cancelled: ":       answering(testAnswer{}, context.Canceled),
		"timeout: ":         answering(testAnswer{}, context.DeadlineExceeded),
		"internal: uncoded": answering(testAnswer{}, errors.New("uncoded")),
		"malformed: xxx": answering(testAnswer{}, analysis.Errorf(analysis.Malformed,
			"%s", strings.Repeat("x", 1<<20))),
		"internal: panic: a.": panics(func() error { panic("a") }),
		"internal: panic: b.": panics(func() error { return <-guard.Go(func() error { panic("b") }) }),
		"internal: panic: c.": panics(func() error {
			return guard.All(func() error { return nil }, func() error { panic("c") })
		}),
	} {
		_, err := failing.call(t.Context(), nil)
		require.Error(t, err)
		assert.True(t, strings.HasPrefix(err.Error(), want), "%.80s", err)
		assert.Less(t, len(err.Error()), maxErrorCharacters+100)
	}
}
