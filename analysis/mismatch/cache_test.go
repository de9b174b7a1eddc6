package mismatch

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis/internal/answer/page"
	"gpudiag/internal/heapfixture"
	"gpudiag/internal/loader"
	fixture "gpudiag/internal/tensorfixture"
)

// largeTensor is over the size from which a server keeps what it made of a file.
func largeTensor(name string) array {
	return array{Name: name, Shape: []int{1 << 19}, Values: slices.Repeat([]float64{1}, 1<<19)}.As("f8")
}

func bisectInServer(t *testing.T, server *loader.Loader, request Request) Diagnosis {
	ctx := server.Begin(t.Context())
	defer loader.Release(ctx)
	return mustBisect(ctx, t, request)
}

// untilKept repeats a call until it returns the same memory twice. New files are not cached.
func untilKept[T any](t *testing.T, call func() *T) *T {
	var previous *T
	for range 300 {
		current := call()
		if current == previous {
			return current
		}
		previous = current
		time.Sleep(20 * time.Millisecond)
	}
	require.FailNow(t, "the answer was never reused")
	return nil
}

// largeRequest rests on every kind of file: two folders, trtexec's summary of a raw buffer, a model and a gate.
func largeRequest(t *testing.T) Request {
	x := fixture.Vector("x", 1, 2, 3, 4)
	const summary = `{"tensors": [{"name": "x", "shape": [4], "type": "FLOAT", "files": {"raw": "x.raw"}}]}`
	graph := fixture.Graph{
		Inputs:  []string{"large"},
		Outputs: []string{"x"},
		Nodes:   []fixture.Node{{Op: "Relu", Output: "x", Inputs: []string{"large"}}},
	}
	candidate := append(fixture.Members(largeTensor("large")),
		fixture.Member{Name: "x.raw", Content: doubled(x, nil).Raw()},
		fixture.Member{Name: "tensor_summary.json", Content: []byte(summary)})
	return Request{
		Reference: fixture.Folder(t, fixture.Members(largeTensor("large"), x)...),
		Candidate: fixture.Folder(t, candidate...),
		Model:     fixture.Save(t, "model.onnx", graph.Model()),
		Gate:      gateFile(t, `{"atol": 0.5}`),
	}
}

func TestEveryPageSharesOneComparison(t *testing.T) {
	server := loader.New()
	request := largeRequest(t)
	kept := untilKept(t, func() *Cause { return bisectInServer(t, server, request).Cause })

	var calls sync.WaitGroup
	for offset := range 4 {
		calls.Go(func() {
			paged := request
			paged.Offset = &offset
			paged.Limit = 1
			answer := bisectInServer(t, server, paged)
			assert.Same(t, kept, answer.Cause)
			assert.Equal(t, mustBisect(t.Context(), t, paged), answer)
			clear(answer.All) // which must not reach the other calls
			clear(answer.NextSteps)
		})
	}
	calls.Wait()
}

func TestEveryOtherArgumentMakesAnotherComparison(t *testing.T) {
	keys := map[string]bool{}
	requests := []Request{
		{}, {Reference: "a"}, {Candidate: "a"}, {ReferenceRunner: "a"}, {CandidateRunner: "a"},
		{Model: "a"}, {Gate: "a"},
		{Atol: new(0.0)}, {Atol: new(1e-9)}, {Rtol: new(0.0)}, {Cosine: new(0.0)},
		{NameMap: map[string]string{"a": "b"}}, {NameMap: map[string]string{"a": "c"}},
	}
	for _, request := range requests {
		keys[cacheKey(request)] = true
	}
	assert.Len(t, keys, len(requests))
	assert.Equal(t, cacheKey(Request{Atol: new(1.0)}), cacheKey(Request{Atol: new(1.0), Offset: new(3), Limit: 2}))
}

func TestAChangeToAnyFileIsNoticed(t *testing.T) {
	server := loader.New()
	request := largeRequest(t)
	replacing := func(path, old, replacement string) []byte {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		return bytes.Replace(content, []byte(old), []byte(replacement), 1)
	}
	summary := filepath.Join(request.Candidate, "tensor_summary.json")
	for _, change := range []struct {
		path    string
		content []byte
	}{
		{request.Gate, []byte(`{"atol": 0.6}`)},
		{request.Model, replacing(request.Model, "Relu", "Tanh")},
		{filepath.Join(request.Reference, "x.npy"), fixture.Vector("x", 4, 3, 2, 1).Npy()},
		{filepath.Join(request.Reference, "added.npy"), fixture.Vector("added", 1).Npy()},
		{filepath.Join(request.Candidate, "x.raw"), fixture.Vector("x", 0, 0, 0, 0).Raw()},
		{summary, replacing(summary, "[4]", "[2, 2]")},
	} {
		untilKept(t, func() *Cause { return bisectInServer(t, server, request).Cause })
		before := bisectInServer(t, server, request)
		require.NoError(t, os.WriteFile(change.path, change.content, 0o600))
		after := bisectInServer(t, server, request)
		assert.NotEqual(t, before, after, change.path)
		assert.Equal(t, mustBisect(t.Context(), t, request), after, change.path)
	}
}

func gzipped(t *testing.T, content []byte) []byte {
	var packed bytes.Buffer
	writer, err := gzip.NewWriterLevel(&packed, gzip.NoCompression)
	require.NoError(t, err)
	_, err = writer.Write(content)
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return packed.Bytes()
}

func TestACompressedDumpIsUnpackedOnceForAllPages(t *testing.T) {
	content := func(second float64) []byte {
		return gzipped(t, fixture.Zip(t, 0, fixture.Members(largeTensor("first"), fixture.Vector("second", second))...))
	}
	path := fixture.Save(t, "dump.npz.gz", content(7))
	server := loader.New()
	pageAt := func(offset int) Contents {
		ctx := server.Begin(t.Context())
		defer loader.Release(ctx)
		contents, err := Inspect(ctx, InspectRequest{Path: path, Offset: offset, Limit: 1})
		assert.NoError(t, err)
		return contents
	}
	kept := untilKept(t, func() *float64 { return pageAt(0).Tensors[0].Max })

	want := inspect(t, InspectRequest{Path: path, Offset: 1, Limit: 1})
	var calls sync.WaitGroup
	for range 4 {
		calls.Go(func() { assert.Equal(t, want, pageAt(1)) })
	}
	calls.Wait()
	assert.Same(t, kept, pageAt(0).Tensors[0].Max)

	require.NoError(t, os.WriteFile(path, content(8), 0o600))
	assert.Equal(t, []string{"8"}, pageAt(1).Tensors[0].Head)
}

// assertMemoryEstimate compares a model's own estimate with the heap that it keeps alive.
func assertMemoryEstimate(t *testing.T, build func(context.Context) (loader.Model, error)) {
	before := float64(heapfixture.LiveBytes())
	model, err := build(t.Context())
	require.NoError(t, err)
	used := float64(heapfixture.LiveBytes()) - before
	ratio := float64(model.MemoryBytes()) / used
	assert.Greater(t, ratio, 1/1.5)
	assert.Less(t, ratio, 1.5)
}

func TestModelsKnowTheirMemory(t *testing.T) {
	arrays := vectors("/model/layers.%d/self_attn/MatMul_output_0", 5000)
	request := Request{Reference: fixture.SaveNpz(t, arrays...), Atol: new(1e-3)}
	for i := len(arrays) / 2; i < len(arrays); i++ {
		arrays[i] = doubled(arrays[i], nil)
	}
	request.Candidate = fixture.SaveNpz(t, arrays...)

	assertMemoryEstimate(t, func(ctx context.Context) (loader.Model, error) {
		diagnosis, err := compareDumps(ctx, request)
		return &cachedDiagnosis{diagnosis}, err
	})
	assertMemoryEstimate(t, func(ctx context.Context) (loader.Model, error) {
		file := &lazyDump{path: request.Reference}
		defer file.close()
		return file.inventoryIfCheap(ctx)
	})
}

func TestOnlyAServerReadsTensorsThatThePageDoesNotShow(t *testing.T) {
	path := fixture.SaveNpz(t, vectors("t%d", 5000)...)
	measured := func(ctx context.Context) (count int) {
		file := &lazyDump{path: path}
		defer file.close()
		listed, err := file.inventoryFor(ctx, regexp.MustCompile(""), page.Range{Limit: 2})
		require.NoError(t, err)
		for _, row := range listed.tensors {
			if row.Max != nil {
				count++
			}
		}
		return count
	}
	assert.Equal(t, 2, measured(t.Context()))
	assert.Equal(t, 5000, measured(loader.New().Begin(t.Context())))
}
