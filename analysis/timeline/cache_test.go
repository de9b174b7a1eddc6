package timeline

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
	"gpudiag/internal/guard"
	"gpudiag/internal/heapfixture"
	"gpudiag/internal/loader"
	"gpudiag/internal/seen"
	fixture "gpudiag/internal/timelinefixture"
)

// largeTraining is over the 4 MiB from which a trace is cached.
func largeTraining() *run {
	r := fixture.Training()
	r.Repeats = 500
	return r
}

// settled waits until the files are old enough to be cached.
func settled(t *testing.T, paths ...string) {
	require.Eventually(t, func() bool {
		ctx, files := seen.Record(t.Context())
		for _, path := range paths {
			_, err := seen.Stat(ctx, path)
			assert.NoError(t, err)
		}
		return files.Unchanged()
	}, time.Minute, 20*time.Millisecond)
}

// inCall runs a function as one of a server's calls.
func inCall[Result any](t *testing.T, server *loader.Loader, call func(context.Context) (Result, error)) Result {
	ctx := server.Begin(t.Context())
	defer loader.Release(ctx)
	result, err := call(ctx)
	assert.NoError(t, err)
	return result
}

func loadedIn(t *testing.T, server *loader.Loader, path string) *indexedTrace {
	return inCall(t, server, func(ctx context.Context) (*indexedTrace, error) { return load(ctx, path, true) })
}

func wholeAnswerIn(t *testing.T, server *loader.Loader, request Request) *wholeAnswer {
	return inCall(t, server, func(ctx context.Context) (*wholeAnswer, error) { return analyze(ctx, request) })
}

func TestALargeTraceIsReadOnceUntilItChanges(t *testing.T) {
	server := loader.New()
	path := largeTraining().Trace(t)
	settled(t, path)
	whole := wholeAnswerIn(t, server, Request{Path: path})
	trace := loadedIn(t, server, path)

	assert.Same(t, whole, wholeAnswerIn(t, server, Request{Path: path, List: gapsList, Offset: 3, Findings: 1}))
	for _, other := range []Request{{Range: "forward"}, {FromMS: new(0.0)}, {ToMS: new(99.0)}, {Buckets: 3}} {
		other.Path = path
		assert.NotEqual(t, whole, wholeAnswerIn(t, server, other))
	}
	assert.Same(t, trace, loadedIn(t, server, path))

	require.NoError(t, os.Rename(launchBound().Trace(t), path))
	assert.Equal(t, analysis.Launch, wholeAnswerIn(t, server, Request{Path: path}).Class)
}

func TestAFolderIsCachedUnlessARankCouldNotBeRead(t *testing.T) {
	server := loader.New()
	folder := folderOf(t, map[string]string{"rank0": largeTraining().Trace(t), "rank1": launchBound().Trace(t)})
	settled(t, folder, filepath.Join(folder, "rank0"), filepath.Join(folder, "rank1"))
	request := Request{Path: folder}
	assert.Same(t, wholeAnswerIn(t, server, request), wholeAnswerIn(t, server, request))

	broken := filepath.Join(folder, "rank2.trace.json")
	require.NoError(t, os.WriteFile(broken, []byte(`{"traceEvents": [`), 0o600))
	settled(t, folder, broken)
	first := wholeAnswerIn(t, server, request)
	assert.Contains(t, first.Warnings[0], "rank2.trace.json")
	assert.NotSame(t, first, wholeAnswerIn(t, server, request))
}

func TestOfManyRanksOnlyTheFirstStaysInMemory(t *testing.T) {
	paths := slices.Repeat([]string{fixture.Training().Trace(t)}, 6)
	files, err := readRankFiles(t.Context(), paths, Request{})
	require.NoError(t, err)
	for i, file := range files {
		assert.Equal(t, i == 0, file.held != nil, i)
	}
}

func TestARankThatWasNotHeldIsLoadedAgain(t *testing.T) {
	file := readRankFile(t.Context(), fixture.Training().Trace(t), Request{})
	want := file.held.answer()
	file.held = nil
	found, err := file.diagnosis(t.Context(), Request{})
	require.NoError(t, err)
	assert.Equal(t, want, found.answer())
}

func TestConcurrentCallsShareATraceAndAgree(t *testing.T) {
	server := loader.New()
	path := largeTraining().Trace(t)
	settled(t, path)
	loadedIn(t, server, path)

	var calls []func() error
	for _, request := range []Request{{}, {Range: "forward"}, {FromMS: new(50.0)}, {List: rangesList, Offset: 1}} {
		request.Path = path
		want := analyzed(t, request)
		calls = append(calls, func() error {
			got := inCall(t, server, func(ctx context.Context) (Analysis, error) { return Analyze(ctx, request) })
			assert.Equal(t, want, got)
			return nil
		})
	}
	require.NoError(t, guard.All(slices.Repeat(calls, 3)...))
}

// addresses collects what the pointers and slices in a value lead to.
func addresses(value reflect.Value) (all []uintptr) {
	switch value.Kind() {
	case reflect.Pointer:
		if !value.IsNil() {
			all = append(addresses(value.Elem()), value.Pointer())
		}
	case reflect.Slice:
		for i := range value.Len() {
			all = append(all, value.Index(i).Addr().Pointer())
			all = append(all, addresses(value.Index(i))...)
		}
	case reflect.Struct:
		for i := range value.NumField() {
			all = append(all, addresses(value.Field(i))...)
		}
	default: // numbers and strings cannot be changed through a copy
	}
	return all
}

func TestAnAnswerSharesNoMemoryWithTheCachedOne(t *testing.T) {
	folder := folderOf(t, map[string]string{"a": rank(0, 4*ms, 0).Trace(t), "b": rank(1, 4*ms, 5*ms).Trace(t)})
	metrics := map[string]int{"SM Issue": 1, "Tensor Active": 1, "DRAM Read": 1, "DRAM Write": 1}
	sampled := fixture.Training().Sample(metrics)
	for _, path := range []string{folder, sampled.Export(t), twoGPUs(3*ms, 9*ms).Trace(t)} {
		request := Request{Path: path, Buckets: 2}
		whole, err := analyze(t.Context(), request)
		require.NoError(t, err)
		cached := addresses(reflect.ValueOf(whole.Analysis))
		for _, answer := range []Analysis{whole.page(request), whole.inFull(request)} {
			for _, address := range addresses(reflect.ValueOf(answer)) {
				require.NotContains(t, cached, address)
			}
		}
	}
}

func assertMemoryBytes[M loader.Model](t *testing.T, build func() (M, error)) {
	before := heapfixture.LiveBytes()
	model, err := build()
	require.NoError(t, err)
	ratio := float64(heapfixture.LiveBytes()-before) / float64(model.MemoryBytes())
	assert.True(t, ratio > 1/1.5 && ratio < 1.5, "the heap is %.2f times the estimate", ratio)
}

func TestMemoryBytesIsNearTheHeap(t *testing.T) {
	manyNames := fixture.New()
	for i := range 10_000 {
		name := fmt.Sprintf("a_kernel_with_a_name_of_the_usual_length_and_number%d", i)
		manyNames.In(fixture.Annotation, name, func() { manyNames.Launch(name, ms) })
	}
	paths := []string{largeTraining().Trace(t), manyNames.Trace(t)}
	for _, path := range paths {
		assertMemoryBytes(t, func() (*indexedTrace, error) { return load(t.Context(), path, false) })
	}
	assertMemoryBytes(t, func() (*wholeAnswer, error) { return analyze(t.Context(), Request{Path: paths[1]}) })
}
