package tools

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/internal/timelinefixture"
)

const training = "../testdata/timeline/synthetic_training.pt.trace.json"

func TestTheTimelineAnswerMatchesItsSnapshot(t *testing.T) {
	var trace strings.Builder
	timelinefixture.Training().WriteTrace(&trace)
	assertSnapshot(t, training, trace.String())
	output, err := runCLI(t, "analyze_timeline", training)
	require.NoError(t, err)
	assertSnapshot(t, "testdata/analyze_timeline.txt", output)
}

func TestAReadOnlyServerExportsNoTimeline(t *testing.T) {
	calls := timelinefixture.UseStandIn(t)
	timelinefixture.Isolate(t)
	report := timelinefixture.Training().Report(t)
	sent, err := json.Marshal(map[string]string{"path": report})
	require.NoError(t, err)
	offered := catalog(true)
	for _, name := range []string{"analyze_timeline", "classify_bottleneck"} {
		_, err = offered[slices.IndexFunc(offered, func(t tool) bool { return t.name == name })].call(t.Context(), sent)
		require.ErrorContains(t, err, "a read-only server runs no program", name)
		_, err = runCLI(t, name, "--read-only", report)
		require.ErrorContains(t, err, "a read-only server runs no program", name)
	}
	assert.Empty(t, calls())
}

func TestACrowdedTimelineFitsWithoutACut(t *testing.T) {
	run := timelinefixture.New()
	for i := range 800 {
		name := fmt.Sprintf("n%d<%s>", i%100, strings.Repeat("Argument, ", 100))
		run.Device = i % 16
		run.In(timelinefixture.Annotation, name, func() {
			run.Work(2 * time.Millisecond)
			run.Call("cudaMalloc", time.Millisecond)
			run.Copy(timelinefixture.Transfer{
				Route: timelinefixture.ToDevice,
				Bytes: 1 << 30,
				Takes: 9 * time.Millisecond,
			})
			run.Launch(name, 30*time.Millisecond)
			run.Launch("nccl"+name, 30*time.Millisecond)
		})
	}
	output, err := runCLI(t, "analyze_timeline", run.Export(t), "--json", "--limit", "100")
	require.NoError(t, err)
	assert.Contains(t, output, "Pass offset")
	assert.NotContains(t, output, "The answer was over")
}
