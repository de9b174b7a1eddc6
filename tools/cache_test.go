package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/internal/ncufixture"
	"gpudiag/internal/seen"
	"gpudiag/internal/timelinefixture"
)

func TestTheCacheKeepsOnlySoundAnswersAndFewOfThem(t *testing.T) {
	answers, runs := &cache{}, 0
	isRunAgain := func(ctx context.Context, question string, work func(context.Context) error) bool {
		counted := func(ctx context.Context) (json.RawMessage, error) {
			runs++
			return json.RawMessage(question), work(ctx)
		}
		_, _ = answers.answer(ctx, question, counted)
		before := runs
		answer, _ := answers.answer(t.Context(), question, counted)
		assert.Equal(t, question, string(answer))
		return runs > before
	}
	sound := func(context.Context) error { return nil }
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	assert.False(t, isRunAgain(t.Context(), "sound", sound))
	assert.True(t, isRunAgain(cancelled, "cancelled", sound))
	assert.True(t, isRunAgain(t.Context(), "failed", func(context.Context) error { return errors.New("no") }))
	assert.True(t, isRunAgain(t.Context(), "volatile", func(ctx context.Context) error { seen.Volatile(ctx); return nil }))
	assert.True(t, isRunAgain(t.Context(), strings.Repeat("long", maxQuestionBytes), sound))

	for i := range 2 * maxRemembered {
		isRunAgain(t.Context(), fmt.Sprint(i), sound)
		isRunAgain(t.Context(), "sound", sound)
	}
	assert.Len(t, answers.entries, maxRemembered)
	assert.NotNil(t, answers.find("sound"), "what is in use stays")
	assert.Nil(t, answers.find("0"))

	nowhere := t.TempDir()
	for i := range 5 {
		isRunAgain(t.Context(), fmt.Sprint("folder", i), func(ctx context.Context) error {
			for file := range maxWatchedFiles / 4 {
				_, _ = seen.Stat(ctx, filepath.Join(nowhere, fmt.Sprint(file)))
			}
			return nil
		})
	}
	assert.Len(t, answers.entries, 4)
}

func TestACachedAnswerFollowsEveryFileBehindIt(t *testing.T) {
	for _, c := range []struct{ tool, arguments, copy, over string }{
		{"analyze_ncu", `{"report":"@/synthetic.ncu-rep"}`, "synthetic_full.ncu-rep", "synthetic.ncu-rep"},
		{"analyze_trt", `{"folder":"@/trt","label":"int8"}`, "trt/profile_fp16.json", "trt/profile_int8.json"},
		{"analyze_trt", `{"profile":"@/trt/profile_int8.json"}`, "trt/profile_fp16.json", "trt/profile_int8.metadata.json"},
		{"validate_trt_pair", `{"folder":"@/trt"}`, "trt/layers_fp16.json", "trt/layers_new.json"},
		{"inspect_tensors", `{"path":"@/mismatch"}`, "tensors/i64.npy", "mismatch/layernorm_overflow/new.npy"},
		{"bisect_mismatch", `{"reference":"@/tensors/i64.npy","candidate":"@/tensors/u64.npy","gate":"@/mismatch/layernorm_overflow/gate.json"}`, "tensors/i64.npy", "tensors/u64.npy"},
		{"analyze_timeline", `{"path":"@/timeline"}`, "timeline/synthetic_training.pt.trace.json", "timeline/rank1.json"},
		{"list_workloads", `{"dataset":"@/workloads"}`, "trt/layers_fp16.json", "workloads/definitions/new.json"},
	} {
		t.Run(c.tool+" "+c.over, func(t *testing.T) {
			t.Parallel()
			folder, tools, shared := t.TempDir(), catalog(false), newDesk()
			require.NoError(t, os.CopyFS(folder, os.DirFS("../testdata")))
			asked := tools[slices.IndexFunc(tools, func(declared tool) bool { return declared.name == c.tool })]
			ask := func(shared *desk) string {
				answer, err := shared.answer(t.Context(), asked, json.RawMessage(strings.ReplaceAll(c.arguments, "@", filepath.ToSlash(folder))))
				return fmt.Sprint(string(answer), err)
			}
			var before string
			// Files that were written a moment ago are not trusted.
			require.Eventually(t, func() bool { before = ask(shared); return len(shared.answers.entries) == 1 }, time.Minute, 50*time.Millisecond)
			assert.Equal(t, before, ask(shared))

			content, err := os.ReadFile(filepath.Join(folder, c.copy))
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(filepath.Join(folder, c.over), content, 0o644))
			after := ask(shared)
			assert.NotEqual(t, before, after)
			assert.Equal(t, ask(newDesk()), after)
		})
	}
}

func TestARankThatCouldNotBeUnpackedIsTriedAgain(t *testing.T) {
	folder, scratch, shared := t.TempDir(), filepath.Join(t.TempDir(), "scratch"), newDesk()
	export, err := os.ReadFile(timelinefixture.Training().Export(t))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(folder, "rank0.sqlite"), export, 0o644))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "rank1.sqlite.gz"), ncufixture.Gzip(t, export), 0o644))
	ask := func(asked tool, path string) string {
		sent, err := json.Marshal(map[string]string{"path": path})
		require.NoError(t, err)
		answer, err := shared.answer(t.Context(), asked, sent)
		require.NoError(t, err)
		return string(answer)
	}
	// Once a later file is old enough to be trusted, so are the ranks.
	later := ncufixture.Save(t, "later.sqlite", export)
	require.Eventually(t, func() bool { ask(analyzeTimeline(false), later); return len(shared.answers.entries) == 1 }, time.Minute, 50*time.Millisecond)

	t.Setenv("TMPDIR", scratch)
	assert.Contains(t, ask(analyzeTimeline(false), folder), "rank1.sqlite.gz (permission_denied)")
	require.NoError(t, os.Mkdir(scratch, 0o755))
	assert.NotContains(t, ask(analyzeTimeline(false), folder), "permission_denied")
}
