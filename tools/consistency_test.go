package tools

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
)

func TestEveryPagedListHasLimitOffsetAndTotal(t *testing.T) {
	for _, declared := range catalog(false) {
		_, hasLimit := declared.inputSchema().Properties.Get("limit")
		_, hasOffset := declared.inputSchema().Properties.Get("offset")
		_, hasTotal := declared.outputSchema().Properties.Get("total")
		assert.Equal(t, hasOffset, hasLimit, declared.name)
		assert.True(t, hasTotal || !hasOffset, declared.name)
	}

	const dumps = "../testdata/mismatch/layernorm_overflow/"
	for list, line := range map[string]string{
		"hotspots":   "find_stall_hotspots --read-only " + full,
		"hot_layers": "analyze_trt --profile ../testdata/trt/profile_fp16.json",
		"boundaries": "bisect_mismatch --reference " + dumps + "reference.npz" +
			" --candidate " + dumps + "candidate.safetensors",
	} {
		output, err := runCLI(t, strings.Fields(line+" --json --limit 1 --offset 0")...)
		require.NoError(t, err, line)
		var answer struct{ Total json.Number }
		require.NoError(t, json.Unmarshal([]byte(output), &answer))
		assert.Contains(t, output, list+" lists 1 of "+answer.Total.String()+". ")
	}
}

func TestOneKindOfFailureHasOneCode(t *testing.T) {
	empty := t.TempDir()
	for code, calls := range map[analysis.Code][][]string{
		analysis.NotFound: {
			{"analyze_timeline", empty},
			{"analyze_trt", "--folder", empty},
			{"inspect_tensors", empty},
		},
		analysis.InvalidArgument: {
			{"analyze_ncu", full, "--id", "99"},
			{"analyze_timeline", training, "--range", "absent"},
			{"analyze_trt", "--folder", "../testdata/trt", "--label", "absent"},
			{"list_workloads", "../testdata/workloads", "--definition", "absent"},
			{"list_workloads", "../testdata/workloads", "--uuid", "absent"},
		},
	} {
		for _, call := range calls {
			_, err := runCLI(t, call...)
			require.Error(t, err, call)
			assert.Equal(t, code, analysis.Coded(err).Code, call)
		}
	}
}

func TestAReportsSummaryHasAtMostThreeSentences(t *testing.T) {
	output, err := runCLI(t, "write_report", "--ncu", "report="+full, "--out-dir", filepath.Join(t.TempDir(), "out"))
	require.NoError(t, err)
	summary, _, _ := strings.Cut(output, "\n")
	assert.Len(t, regexp.MustCompile(`\.( |$)`).FindAllString(summary, -1), 3, summary)
}
