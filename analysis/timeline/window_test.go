package timeline

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
	fixture "gpudiag/internal/timelinefixture"
)

func steps(lengths ...time.Duration) *run {
	r := fixture.New()
	for i, length := range lengths {
		r.In(fixture.Annotation, fmt.Sprint(stepPrefix, i), func() { r.Work(length - ms); r.Launch("k", ms); r.Sync() })
	}
	return r
}

func afterUpload(copying, pause time.Duration) *run {
	r := fixture.New()
	r.Copy(upload(copying, false))
	r.Work(pause)
	return r
}

func TestTheSteadyState(t *testing.T) {
	pass := func(r *run) { r.Loop(20, func(r *run) { r.Launch("k", ms) }).Sync() }
	for name, c := range map[string]struct {
		run   *run
		basis string
		ms    float64
	}{
		"weights, a pause, and a loop": {afterUpload(ms, 500*ms).Loop(1, pass), bySteadyState, 20},
		"a loop, a pause, and a result": {loop(1, func(r *run) {
			pass(r)
			r.Work(500 * ms)
			r.Copy(upload(ms, false))
		}), bySteadyState, 20},
		"a warm-up pass that loads code": {loop(1, func(r *run) {
			r.Loop(20, func(r *run) { r.Launch("k", ms); r.Sync() })
			r.Call("cuModuleLoadData", 900*ms)
			pass(r)
		}), bySteadyState, 20},
		"a large upload stays":      {afterUpload(100*ms, 10*ms).Loop(1, pass), byActivity, 130},
		"a recurring pause stays":   {loop(3, func(r *run) { r.Work(100 * ms); pass(r) }), byActivity, 260},
		"a single pass stays whole": {afterUpload(ms, 100*ms).Loop(1, kernelsOf(ms)), byActivity, 102},
		"steps start on the host":   {steps(10*ms, 10*ms, 10*ms), bySteps, 30},
		"a slow first step":         {steps(90*ms, 10*ms, 10*ms), bySteps, 20},
		"slow steps that recur":     {steps(90*ms, 10*ms, 10*ms, 80*ms), bySteps, 190},
	} {
		got := exported(t, c.run).Window
		assert.Equal(t, c.basis, got.Basis, name)
		assert.InEpsilon(t, c.ms, got.DurationMS, 0.01, name)
	}
}

func TestTheWarningsTimesBringTheStartUpBack(t *testing.T) {
	r := loop(1, func(r *run) { r.Copy(upload(ms, false)); r.Call("cuModuleLoad", 500*ms) })
	path := r.Loop(20, func(r *run) { r.Launch("k", ms) }).Export(t)
	got := analyzed(t, Request{Path: path})
	assert.Equal(t, analysis.Kernel, got.Class)
	assert.Contains(t, joined(got.Warnings), "pass from_ms 1.005 and to_ms 522.031")

	got = analyzed(t, Request{Path: path, FromMS: new(1.005), ToMS: new(522.031)})
	assert.Equal(t, analysis.Host, got.Class)
	assert.Equal(t, byTime, got.Window.Basis)
	assert.Equal(t, 521.0, got.Window.DurationMS)
	assert.Equal(t, 0.0, got.Window.SetUpMS)
}

func TestARangeIsAnalyzedWhereItsWorkRan(t *testing.T) {
	// The host is done with all of its ranges before the first kernel is.
	path := loop(3, func(r *run) {
		r.In(fixture.Annotation, "load 1", func() { r.Copy(upload(2*ms, true)) })
		r.In(fixture.Annotation, "layer 1", func() { r.Launch("k", 5*ms) })
		r.In(fixture.Annotation, "layer 2", func() { r.Launch("k", 3*ms) })
	}).Trace(t)
	for name, want := range map[string]struct {
		class analysis.Class
		ms    float64
	}{"layer 2": {analysis.Kernel, 9}, "layer N": {analysis.Kernel, 24}, "LOAD": {analysis.Transfer, 6}} {
		got := analyzed(t, Request{Path: path, Range: name})
		assert.Equal(t, want.class, got.Class, name)
		assert.InEpsilon(t, want.ms, got.Window.DurationMS, 0.01, name)
		assert.Equal(t, 6, got.KernelCount, "the count is the file's")
	}
	assert.InEpsilon(t, 4, analyzed(t, Request{Path: path, Range: "layer 2", ToMS: new(19.0)}).Window.DurationMS, 0.01)
	layers := Range{Name: "layer N", Count: 6, HostMS: 0.024, KernelMS: new(24.0)}
	assert.Contains(t, analyzed(t, Request{Path: path}).Ranges, layers)
}

func TestWrongArgumentsSayWhatThereIs(t *testing.T) {
	path := fixture.Training().Trace(t)
	for says, request := range map[string]Request{
		"no range named \"backward\". Pass one of: ProfilerStep#N": {Range: "backward"},
		"Pass one of: aten::copy_; aten::item":                     {Range: "aten::"},
		"no work on device 4. Pass one of: 0":                      {Device: new(4)},
		"GPU work runs from 31.005 to":                             {FromMS: new(1e300)},
		"is not after":                                             {FromMS: new(2.0), ToMS: new(2.0)},
		"is not a folder":                                          {List: ranksList},
		"Pass one of: top_kernels":                                 {List: "streams"},
	} {
		request.Path = path
		_, err := Analyze(t.Context(), request)
		require.ErrorContains(t, err, says)
		assert.Equal(t, analysis.InvalidArgument, analysis.Coded(err).Code)
	}
}

func TestDeviceChoosesTheGPU(t *testing.T) {
	path := twoGPUs(3*ms, 9*ms).Export(t)
	got := analyzed(t, Request{Path: path})
	assert.Equal(t, &Straggler{Device: new(1), WaitPct: 59.99}, got.Straggler)
	assert.Contains(t, joined(got.Warnings), "GPU 0 is communication-bound")

	got = analyzed(t, Request{Path: path, Device: new(0)})
	assert.Equal(t, analysis.Communication, got.Class)
	assert.Equal(t, 40, got.KernelCount)
	assert.Equal(t, 1, len(got.Devices))
}

func TestLists(t *testing.T) {
	path := fixture.Training().Export(t)
	got := analyzed(t, Request{Path: path})
	wantKernel := Kernel{Name: "gemm<float, 128>", LaunchCount: 6, TotalMS: 30, MeanUS: 5000, SharePct: 90.91}
	assert.Equal(t, wantKernel, got.TopKernels[0])
	wantCopy := Copy{
		Kind:       "host_to_device",
		Memory:     "pageable",
		Count:      3,
		TotalMS:    12,
		TotalBytes: new(int64(120 << 20)),
		GBPerS:     new(10.49),
	}
	assert.Equal(t, wantCopy, got.Copies[0])
	assert.Equal(t, APICall{Name: "cudaLaunchKernel", Count: 12, TotalMS: 0.048, MeanUS: 4}, got.APICalls[1])
	const loader = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"
	assert.Equal(t, Gap{AtMS: 46.018, DurationMS: 30.01, Cause: "host", Range: loader}, got.Gaps[0])

	got = analyzed(t, Request{Path: path, List: "ranges", Offset: 2, Limit: 1})
	assert.Equal(t, 7, got.Total)
	assert.Equal(t, []Range{{Name: "forward", Count: 3, HostMS: 0.048, KernelMS: new(33.0)}}, got.Ranges)
	assert.Contains(t, joined(got.Warnings), "Pass offset 3")
}

func TestStrips(t *testing.T) {
	r := loop(1, func(r *run) { r.Copy(upload(10*ms, false)); r.Work(70 * ms) })
	strips := analyzed(t, Request{Path: r.Loop(20, func(r *run) { r.Launch("k", ms) }).Export(t), Buckets: 10}).Strips
	require.Len(t, strips, 1)
	require.Len(t, strips[0].Buckets, 10)
	assert.InDelta(t, 10, strips[0].BucketMS, 0.01)
	buckets := strips[0].Buckets
	assert.InDelta(t, 100, buckets[0].CopyPct, 0.2)
	assert.InDelta(t, 100, buckets[4].IdlePct, 0.2)
	assert.InDelta(t, 0, buckets[4].JudgedPct, 0.2)
	assert.InDelta(t, 100, buckets[9].KernelPct, 0.2)
	assert.InDelta(t, 100, buckets[9].JudgedPct, 0.2)
	assert.Len(t, analyzed(t, Request{Path: r.Export(t), Buckets: 1 << 30}).Strips[0].Buckets, maxBuckets)
}

func TestARangeThatMostlyWaitsForEarlierWorkSaysSo(t *testing.T) {
	r := loop(10, func(r *run) {
		r.Launch("k", 10*ms)
		r.In(fixture.Annotation, "copy", func() { r.Copy(upload(100*us, false)) })
	})
	got := analyzed(t, Request{Path: r.Export(t), Range: "copy"})
	assert.Contains(t, joined(got.Warnings), "work launched before them")
}

func TestAPhaseThatDecidesTheClassIsNoSteadyState(t *testing.T) {
	steady := func(r *run) { r.Launch("k", ms) }
	compiling := loop(60, func(r *run) { r.Launch("candidate", ms); r.Work(50 * ms) }).Loop(200, steady)
	loading := loop(30, func(r *run) { r.Copy(upload(50*ms, false)) }).Loop(200, steady)
	for r, want := range map[*run]string{compiling: "host low", loading: "transfer medium"} {
		request := Request{Path: r.Export(t), FromMS: new(0.0), ToMS: new(0.0)}
		got := analyzed(t, Request{Path: request.Path})
		assert.Equal(t, want, classAndConfidence(got))
		const step = "Analyze that half of the launches alone: call analyze_timeline with from_ms %g and to_ms %g"
		_, err := fmt.Sscanf(strings.TrimSuffix(got.NextSteps[0], "."), step, request.FromMS, request.ToMS)
		require.NoError(t, err, got.NextSteps)
		assert.Equal(t, analysis.Kernel, analyzed(t, request).Class)
	}
}

func TestARangeFoundByAPartOfItsNameIsNamed(t *testing.T) {
	path := fixture.Training().Export(t)
	for asked, want := range map[string]string{
		"relu":           "aten::relu",
		"forward":        "forward",
		"ProfilerStep#3": "ProfilerStep#3",
		"ProfilerStep#N": "ProfilerStep#N",
	} {
		got := analyzed(t, Request{Path: path, Range: asked})
		assert.Contains(t, got.Summary, `named "`+want+`"`)
		assert.Equal(t, asked != want, strings.Contains(joined(got.Warnings), "exactly that name"), asked)
	}
}
