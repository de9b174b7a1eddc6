package timeline

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
	fixture "gpudiag/internal/timelinefixture"
)

func without(r *run, drop func(fixture.Event) bool) *run {
	r.Events = slices.DeleteFunc(r.Events, drop)
	return r
}

func joined(lines []string) string { return strings.Join(lines, "\n") }

func launchBound() *run { return loop(200, func(r *run) { r.Work(20 * us); r.Launch("add", 2*us) }) }

func TestTheTrapsOfRealCaptures(t *testing.T) {
	sampled := func(percentages map[string]int) *run {
		return loop(20, func(r *run) { r.Launch("k", ms); r.Sync() }).Sample(percentages)
	}
	for name, c := range map[string]struct {
		run   *run
		class analysis.Class
		says  string
	}{
		"a long wait on a busy GPU": {loop(1, func(r *run) { r.Launch("k", 50_000*ms); r.Sync() }), analysis.Kernel, "100.0% in kernels"},
		"context creation": {loop(1, func(r *run) {
			r.Call("cudaFree", 240*ms)
			r.Loop(20, func(r *run) { r.Launch("k", ms) })
		}), analysis.Kernel, "Over 20.02 ms"},
		"streams that overlap":      {loop(4, func(r *run) { r.Stream++; r.Launch("k", 10*ms) }), analysis.Kernel, "100.0% in kernels"},
		"busy, but copying":         {loop(1, func(r *run) { r.Copy(upload(99*ms, false)); r.Launch("k", ms) }), analysis.Transfer, "99.0% in copies"},
		"graphs traced as a whole":  {loop(20, func(r *run) { r.LaunchGraph(ms) }), analysis.Kernel, "their kernels are in no count"},
		"a sync after each kernel":  {loop(200, func(r *run) { r.Launch("k", 10*us); r.Sync(); r.Work(20 * us) }), analysis.Sync, "cudaDeviceSynchronize"},
		"a sync that drains little": {loop(5, func(r *run) { r.Loop(100, func(r *run) { r.Work(20 * us); r.Launch("k", 2*us) }).Sync() }), analysis.Launch, ""},
		"another thread's wait": {func() *run {
			r := launchBound()
			r.Thread++
			r.Add(fixture.Event{Kind: fixture.Call, Name: "cudaEventSynchronize", End: r.Now})
			return r
		}(), analysis.Launch, ""},
		"the profiler's flushes": {loop(10, func(r *run) {
			r.Launch("k", 3*ms)
			r.Sync()
			r.In(fixture.Overhead, "CUPTI Buffer flush", func() { r.Work(2 * ms) })
		}), analysis.Kernel, "the profiler's own work"},
		"a full queue is not overhead": {loop(20, func(r *run) {
			r.Launch("k", ms)
			r.In(fixture.Overhead, "Command Buffer Full", func() { r.Work(5 * ms) })
		}), analysis.Host, ""},
		"set-up in every iteration": {loop(20, func(r *run) { r.Call("cudaStreamCreate", 5*ms); r.Launch("k", ms) }), analysis.Host, "Take cudaStreamCreate out of the loop"},
		"calls and no kernels":      {without(launchBound(), func(e fixture.Event) bool { return e.Kind == fixture.Kernel }), analysis.Unknown, "incomplete"},
		"calls, copies and no kernels": {without(loop(20, func(r *run) { r.Copy(upload(ms, false)); r.Launch("k", 9*ms) }),
			func(e fixture.Event) bool { return e.Kind == fixture.Kernel }), analysis.Unknown, "lacks the kernels of 20 launches"},
		"one upload, and no kernels after it": {without(loop(1, func(r *run) { r.Copy(upload(9*ms, false)); r.Launch("k", ms); r.Sync() }),
			func(e fixture.Event) bool { return e.Kind == fixture.Kernel }), analysis.Unknown, "lacks the kernels of 1 launch"},
		"kernels that stop early": {without(loop(100, func(r *run) { r.Launch("k", 3*ms); r.Copy(upload(us, false)) }),
			func(e fixture.Event) bool { return e.Kind == fixture.Kernel && e.Start > 60*ms }), analysis.Kernel, "Outside the window, the capture lacks the kernels of 80 launches"},
		"a kernel with no start": {func() *run {
			r := loop(1, func(r *run) { r.Work(500 * ms) }).Loop(200, func(r *run) { r.Work(20 * us); r.Launch("add", 2*us) })
			r.Events[100].Start = 0
			return r
		}(), analysis.Launch, "lack of valid times: 1 event"},
		"a name that only sounds like NCCL": {loop(20, func(r *run) { r.Launch("async_cluster_gemm", ms) }), analysis.Kernel, "^async_cluster_gemm$"},
		"kernels and no calls":              {without(launchBound(), func(e fixture.Event) bool { return e.Kind == fixture.Call }), analysis.Unknown, "lacks the API calls"},
		"queued work that waits": {loop(20, func(r *run) {
			r.Launch("k", ms)
			r.Launch("unseen", 9*ms)
			r.Events = r.Events[:len(r.Events)-2]
		}), analysis.Unknown, "another process"},
		"GPUs that take turns": {loop(30, func(r *run) { r.Device = (r.Device + 1) % 3; r.Launch("stage", 5*ms); r.Sync() }), analysis.Unknown, "take turns"},
		"too short to tell":    {loop(3, func(r *run) { r.Work(50 * us); r.Launch("k", us) }), analysis.Unknown, "too short"},
		"DRAM near its peak": {sampled(map[string]int{"DRAM Read Throughput": 54, "DRAM Write Bandwidth [Throughput %]": 27, "SM Issue": 16}),
			analysis.Memory, "DRAM bandwidth 81.0%"},
		"tensor cores near theirs": {sampled(map[string]int{"Tensor Active [Throughput %]": 85, "SM Issue [Throughput %]": 30}), analysis.Compute, "tensor cores active 85.0%"},
		"another job's samples":    {loop(1, func(r *run) { r.Work(50 * ms); r.Launch("k", 20*ms); r.Sync() }).Sample(map[string]int{"SM Issue": 90}), analysis.Kernel, "Another program may share"},
		"samples of another GPU": {loop(20, func(r *run) {
			r.Device = 1
			r.SQL = []string{"CREATE TABLE TARGET_INFO_CUDA_DEVICE AS SELECT 1 AS gpuId, 1 AS cudaId, 100 AS pid"}
			r.Launch("k", ms)
		}).Sample(map[string]int{"SM Issue": 90}), analysis.Kernel, "only on GPUs that ran none"},
		"both":    {sampled(map[string]int{"DRAM Read Bandwidth": 40, "DRAM Write Bandwidth": 30, "SM Issue": 72}), analysis.Balanced, ""},
		"neither": {sampled(map[string]int{"DRAM Read Bandwidth": 30, "DRAM Write Bandwidth": 20, "SM Issue": 55}), analysis.Kernel, "No sampled unit"},
	} {
		t.Run(name, func(t *testing.T) {
			got := exported(t, c.run)
			assert.Equal(t, c.class, got.Class, got.Summary)
			assert.Contains(t, got.Summary+joined(got.Warnings)+joined(got.NextSteps), c.says)
			assert.NotEmpty(t, got.NextSteps)
			for _, device := range got.Devices {
				assert.Equal(t, c.class, device.Class)
			}
		})
	}
}

func TestLaunchesIntoAGraphAreNotLost(t *testing.T) {
	r := loop(1, func(r *run) { r.Launch("first", 2*us); r.Call("cudaStreamBeginCapture", us) })
	r.Loop(300, func(r *run) { r.Call("cudaLaunchKernel", us) }).Call("cudaStreamEndCapture", us)
	got := exported(t, r.Loop(200, func(r *run) { r.Work(20 * us); r.LaunchGraph(2 * us) }))
	assert.Equal(t, analysis.Launch, got.Class, got.Summary)
	assert.Contains(t, got.Findings[0].Action, "in CUDA graphs already")
	assert.Equal(t, []int{1, 200}, []int{got.KernelCount, got.GraphLaunchCount})
}

func TestWithoutGPUWorkNsysIsQuoted(t *testing.T) {
	r := fixture.New()
	r.SQL = []string{`CREATE TABLE DIAGNOSTIC_EVENT (severity, text); INSERT INTO DIAGNOSTIC_EVENT VALUES (2, 'No OpenGL events collected.'), (2, 'No CUDA events collected.')`}
	got := exported(t, r)
	assert.Equal(t, analysis.Unknown, got.Class)
	assert.Contains(t, got.Warnings, `nsys said: "No CUDA events collected."`)
	assert.Nil(t, got.Window)
	assert.Nil(t, got.KernelSumMS)
}

func TestWhatLowersTheConfidence(t *testing.T) {
	for name, c := range map[string]struct {
		run  *run
		want analysis.Confidence
		says string
	}{
		"long stretches of host work": {paced(100, 5*ms), analysis.High, "Find out what the host does"},
		"brief ones":                  {paced(100, 250*us), analysis.Medium, "short stretches between launches"},
		"few launches":                {paced(6, 5*ms), analysis.Medium, "too few to show"},
		"calls that copy, and no copies": {without(loop(20, func(r *run) { r.Launch("k", us); r.Copy(upload(ms, false)); r.Call("cudaMemcpy", us); r.Work(5 * ms) }),
			func(e fixture.Event) bool { return e.Kind == fixture.Copy }), analysis.Low, "calls that copy and no copies"},
	} {
		got := exported(t, c.run)
		assert.Equal(t, analysis.Host, got.Class, name)
		assert.Equal(t, c.want, got.Confidence, name)
		assert.Contains(t, joined(got.Warnings)+joined(got.NextSteps), c.says, name)
	}
}

func TestOneStallIsNoPattern(t *testing.T) {
	burst := func(r *run) { r.Launch("k", 100*us) }
	r := loop(50, burst)
	r.Work(100 * ms)
	got := exported(t, r.Loop(50, burst))
	assert.Equal(t, analysis.Host, got.Class)
	assert.Equal(t, analysis.Low, got.Confidence)
	assert.Contains(t, joined(got.Warnings), "may not recur")
}

func TestIdleTimeIsNamedOnTheThreadThatHasTheWork(t *testing.T) {
	got := exported(t, loop(20, func(r *run) {
		r.Thread = 1
		r.Launch("forward", ms)
		r.In(fixture.Annotation, "loss 7", func() { r.In(fixture.Operator, "aten::view", func() { r.Work(ms) }); r.Work(4 * ms) })
		r.Call("cudaMalloc", 2*ms)
		r.Thread = 2
		r.Launch("backward", us)
	}))
	require.GreaterOrEqual(t, len(got.Idle), 2)
	assert.Equal(t, []string{"host", "loss N", "allocation", "cudaMalloc"}, []string{got.Idle[0].Cause, got.Idle[0].Range, got.Idle[1].Cause, got.Idle[1].Call})
	assert.InDelta(t, 80, got.Idle[0].IdleMS, 0.1)
	assert.InDelta(t, 40, got.Idle[1].IdleMS, 0.1)
}

func TestClassifyAgreesWithAnalyze(t *testing.T) {
	request := Request{Path: fixture.Training().Export(t)}
	got, err := Classify(t.Context(), request)
	require.NoError(t, err)
	want := analyzed(t, request)
	assert.Equal(t, want.Class, got.Class)
	assert.Equal(t, want.Confidence, got.Confidence)
	assert.Equal(t, want.Summary, got.Summary)
	assert.Contains(t, got.Evidence, analysis.Evidence{Name: "idle", Value: *want.Window.IdlePct, Unit: "%"})
}
