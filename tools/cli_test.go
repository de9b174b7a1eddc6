package tools

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
	"gpudiag/internal/version"
)

const full = "../testdata/synthetic_full.ncu-rep"

func runCLI(t *testing.T, args ...string) (string, error) {
	var stdout, stderr strings.Builder
	err := runWith(t.Context(), append(catalog(false), echo), args, strings.NewReader(""), &stdout, &stderr)
	return stdout.String(), err
}

func TestFlagsBecomeArguments(t *testing.T) {
	for line, want := range map[string]string{
		`--count 2 --deep true --share=0.5`: `{"name":"x","count":2,"deep":true,"share":0.5}`,
		`--deep false`:                      `{"name":"x","count":5}`,
		`--words a --words -b --env A=1`:    `{"name":"x","count":5,"words":["a","-b"],"env":{"A":"1"}}`,
		`--words ["a","b"] --env {"A":"1"}`: `{"name":"x","count":5,"words":["a","b"],"env":{"A":"1"}}`,
		`--deep -- ./app --deep true`:       `{"name":"x","count":5,"deep":true,"words":["./app","--deep","true"]}`,
		`./app --deep true --count 1 --json=0`: `{"name":"x","count":5,` +
			`"words":["./app","--deep","true","--count","1","--json=0"]}`,
	} {
		output, err := runCLI(t, append([]string{"echo", "--json", "--name", "x"}, strings.Fields(line)...)...)
		require.NoError(t, err, line)
		var answer testAnswer
		require.NoError(t, json.Unmarshal([]byte(output), &answer))
		assert.JSONEq(t, want, answer.Summary, line)
	}
}

func TestCommandLineErrorsHaveCodes(t *testing.T) {
	for line, says := range map[string]string{
		"analyse":                                     "unknown command",
		"analyze_ncu --kernal x":                      "gpudiag analyze_ncu --help",
		"analyze_ncu":                                 "report is required",
		"analyze_ncu a --report b":                    "given 2 times",
		"classify_bottleneck":                         "nothing to classify",
		"classify_bottleneck a --sm-pct 1":            "both path and percentages",
		"classify_bottleneck --sm_pct 1 --id 0":       "no path was given",
		"classify_bottleneck --sm_pct 101":            "up to 100",
		"--read-only profile_ncu --launch-skip 1 app": "--read-only",
		"check_environment --read-only":               "--read-only",
	} {
		output, err := runCLI(t, strings.Fields(line)...)
		require.ErrorContains(t, err, says, line)
		assert.Equal(t, analysis.InvalidArgument, analysis.Coded(err).Code)
		assert.Empty(t, output)
	}
}

func TestANegativeVerdictIsPrintedAndSignalled(t *testing.T) {
	output, err := runCLI(t, "echo", "--name", "failed")
	require.ErrorIs(t, err, ErrNegativeVerdict)
	assert.Contains(t, output, "status: failed")
}

func TestTextOutput(t *testing.T) {
	for _, args := range [][]string{
		{"analyze_ncu", full},
		{"plot_ncu_timeline", full},
		{"compare_ncu", "--baseline", full, "--candidate", full, "--baseline_id", "0", "--candidate_id", "1"},
		{"calc_occupancy", "--compute_capability", "9.0", "--threads_per_block", "256",
			"--registers_per_thread", "168", "--shared_bytes_per_block", "0"},
	} {
		output, err := runCLI(t, args...)
		require.NoError(t, err)
		assertSnapshot(t, "testdata/"+args[0]+".txt", output)
	}

	got, err := answering(testAnswer{Summary: "a\x1b[2Jb"}, nil).call(t.Context(), nil)
	require.NoError(t, err)
	assert.Equal(t, "a [2Jb\n", got.Text())
}

func TestHelpVersionAndCompletion(t *testing.T) {
	for _, declared := range catalog(false) {
		help, err := runCLI(t, declared.name, "--help")
		require.NoError(t, err)
		for name := range declared.inputSchema().Properties.KeysFromOldest() {
			assert.Contains(t, help, "--"+name+" ")
		}
	}
	for line, want := range map[string]string{
		"--version":                         version.Number,
		"completion bash --no-descriptions": "__start_gpudiag",
		"completion zsh":                    "#compdef gpudiag",
		"__complete class":                  "classify_bottleneck",
		"__complete profile_ncu --launch_s": "--launch_skip",
		"__complete profile_ncu --depth q":  "quick",
	} {
		output, err := runCLI(t, strings.Fields(line)...)
		require.NoError(t, err)
		assert.Contains(t, output, want, line)
	}
}

func TestTheStatusLineIsRewrittenAndCleared(t *testing.T) {
	var terminal strings.Builder
	line := &statusLine{terminal: &terminal}
	for _, status := range []string{"", "long", "ab", ""} {
		line.show(status)
	}
	assert.Equal(t, "\r\rlong\r    \rab\r  \r", terminal.String())
}

func TestAReadOnlyServerRunsNoDisassembler(t *testing.T) {
	t.Setenv("GPUDIAG_NVDISASM", "missing")
	for _, readOnly := range []bool{false, true} {
		got, err := findStallHotspots(readOnly).call(t.Context(), []byte(`{"report": "`+full+`"}`))
		require.NoError(t, err)
		assert.Equal(t, !readOnly, strings.Contains(got.Text(), "nvdisasm was not found"))
	}
}

func TestNoControlCharacterReachesATerminal(t *testing.T) {
	const steering, controls = "a\x1b[2J\u009b\x7f\ab", `[^\P{Cc}\n]`
	for _, args := range [][]string{{"analyze_ncu", steering}, {"analyze_ncu", "--" + steering}} {
		_, err := runCLI(t, args...)
		require.ErrorContains(t, err, "[2J")
		assert.NotRegexp(t, controls, err.Error())
	}

	result, err := answering(testAnswer{Summary: steering}, nil).call(t.Context(), json.RawMessage(`{}`))
	require.NoError(t, err)
	assert.NotRegexp(t, controls, result.Text()+string(result.JSON()))
	var decoded testAnswer
	require.NoError(t, json.Unmarshal(result.JSON(), &decoded))
	assert.Equal(t, steering, decoded.Summary)

	var terminal strings.Builder
	(&statusLine{terminal: &terminal}).show(steering)
	assert.Equal(t, "\r\ra [2J   b", terminal.String())
}
