package workload

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
	"gpudiag/internal/heapfixture"
	"gpudiag/internal/loader"
)

// largeCount workloads take over 4 MiB, from which on a server keeps a dataset.
const largeCount = 25_000

func largeDataset(t *testing.T) string {
	sizes := make([]int64, largeCount)
	for i := range sizes {
		sizes[i] = int64(i + 1)
	}
	return datasetWithRows(t, sizes...)
}

func inCall(t *testing.T, server *loader.Loader) context.Context {
	ctx := server.Begin(t.Context())
	t.Cleanup(func() { loader.Release(ctx) })
	return ctx
}

func TestAServerKeepsALargeDatasetUntilItChanges(t *testing.T) {
	root := largeDataset(t)
	server := loader.New()
	load := func() *dataset {
		loaded, err := loadDataset(inCall(t, server), root)
		require.NoError(t, err)
		return loaded
	}
	// A file is kept only once it is older than a tick of the file system's clock.
	kept := load()
	for attempts := 0; kept != load(); attempts++ {
		require.Less(t, attempts, 50, "the dataset is never reused")
		time.Sleep(100 * time.Millisecond)
		kept = load()
	}

	query := Query{Dataset: root, Definition: "gather_w8"}
	want := list(t, query)
	var calls sync.WaitGroup
	for range 4 {
		ctx := inCall(t, server)
		calls.Go(func() {
			got, err := List(ctx, query)
			assert.NoError(t, err)
			assert.Equal(t, want, got)
			*got.Axes[1].Value = 0 // a caller may change its own answer
		})
	}
	calls.Wait()
	assert.Same(t, kept, load())
	assert.EqualValues(t, 8, *kept.definitions[0].Axes[1].value.Value)

	added := filepath.Join(root, "workloads/gather/more.jsonl")
	require.NoError(t, os.WriteFile(added, []byte(workloadJSON("new", 1)), 0o600))
	assert.Equal(t, kept.workloadCount+1, load().workloadCount)
}

func TestMemoryBytesIsNearTheRealHeap(t *testing.T) {
	root := largeDataset(t)
	before := float64(heapfixture.LiveBytes())
	loaded, err := loadDataset(t.Context(), root)
	require.NoError(t, err)
	used := float64(heapfixture.LiveBytes()) - before

	ratio := float64(loaded.MemoryBytes()) / used
	assert.Greater(t, ratio, 1/1.5)
	assert.Less(t, ratio, 1.5)
}

func TestACancelledCallReadsNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := List(ctx, Query{Dataset: sample})
	require.Error(t, err)
	assert.Equal(t, analysis.Cancelled, analysis.Coded(err).Code)
}
