package loader

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/internal/progress"
	"gpudiag/internal/seen"
)

// mustWait reports whether a new call that opens files of these sizes would have to wait.
func mustWait(t *testing.T, shared *Loader, sizes ...int64) bool {
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	ctx := shared.Begin(impatient)
	defer Release(ctx)
	for _, size := range sizes {
		if Admit(ctx, size) != nil {
			return true
		}
	}
	return false
}

func TestOnlyLargeReadsWaitAndOnlyBeyondTwo(t *testing.T) {
	shared := New()
	first := shared.Begin(t.Context())
	require.NoError(t, Admit(first, 1<<30))
	require.NoError(t, Admit(first, 1<<30))
	assert.False(t, mustWait(t, shared, 1<<30), "one call counts once, however many files it opens")

	require.NoError(t, Admit(shared.Begin(t.Context()), 1<<30))
	assert.False(t, mustWait(t, shared, 15<<20))
	assert.True(t, mustWait(t, shared, 17<<20))
	assert.True(t, mustWait(t, shared, 6<<20, 6<<20, 6<<20), "a folder's files add up")

	Release(first)
	Release(first)
	assert.False(t, mustWait(t, shared, 1<<30))
	require.NoError(t, Admit(first, 1<<30))
	assert.True(t, mustWait(t, shared, 1<<30), "a call that has released its place can take one again")
}

func TestWithoutAServerNothingWaitsOrIsKept(t *testing.T) {
	builds := 0
	for range 3 {
		_, err := Cached(t.Context(), "key", func(ctx context.Context) (model, error) {
			builds++
			return 1, Admit(ctx, 1<<30)
		})
		require.NoError(t, err)
	}
	assert.Equal(t, 3, builds)
}

// A model is its own size.
type model int64

func (m model) MemoryBytes() int64 { return int64(m) }

type builder func(context.Context) (model, error)

// large pretends to read a large file.
func large(size model) builder {
	return func(ctx context.Context) (model, error) { return size, Admit(ctx, 5<<20) }
}

// isBuilt makes one call, and reports whether the cache had to build the model.
func isBuilt(ctx context.Context, shared *Loader, key string, build builder) (built bool) {
	ctx = shared.Begin(ctx)
	defer Release(ctx)
	_, _ = Cached(ctx, key, func(ctx context.Context) (model, error) {
		built = true
		return build(ctx)
	})
	return built
}

func TestWhatIsKept(t *testing.T) {
	for name, c := range map[string]struct {
		build  builder
		isKept bool
	}{
		"a large file":           {large(1), true},
		"a model that just fits": {large(250 << 20), true},
		"a model that is larger": {large(260 << 20), false},
		"a small file":           {func(ctx context.Context) (model, error) { return 1, Admit(ctx, 3<<20) }, false},
		"a failure": {func(ctx context.Context) (model, error) {
			return 1, errors.Join(Admit(ctx, 5<<20), errors.New("damaged"))
		}, false},
		"a volatile model": {func(ctx context.Context) (model, error) {
			seen.Volatile(ctx)
			return large(1)(ctx)
		}, false},
	} {
		shared := New()
		require.True(t, isBuilt(t.Context(), shared, "key", c.build))
		assert.Equal(t, c.isKept, !isBuilt(t.Context(), shared, "key", c.build), name)
	}
}

func TestACancelledBuildIsNotKept(t *testing.T) {
	shared := New()
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	isBuilt(cancelled, shared, "key", large(1))
	assert.True(t, isBuilt(t.Context(), shared, "key", large(1)))
}

func TestTheLeastRecentlyUsedModelGoesFirst(t *testing.T) {
	shared := New()
	for i := range 10 {
		assert.Equal(t, i == 0, isBuilt(t.Context(), shared, "in use", large(100<<20)))
		isBuilt(t.Context(), shared, fmt.Sprint(i), large(100<<20))
		assert.LessOrEqual(t, shared.cache.bytes, int64(256<<20))
	}
	assert.False(t, isBuilt(t.Context(), shared, "9", large(100<<20)))
	assert.True(t, isBuilt(t.Context(), shared, "8", large(100<<20)))
}

func TestAModelOfACachedModelFollowsItsFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte("a"), 0o600))
	parse := func(ctx context.Context) (model, error) {
		_, err := seen.Stat(ctx, path)
		return 1, errors.Join(err, Admit(ctx, 5<<20))
	}
	analyse := func(ctx context.Context) (model, error) { return Cached(ctx, "parsed", parse) }

	shared := New()
	isCached := func() bool { return !isBuilt(t.Context(), shared, "parsed", parse) }
	require.Eventually(t, isCached, time.Minute, 20*time.Millisecond) // a file written a moment ago is not trusted
	assert.True(t, isBuilt(t.Context(), shared, "analysed", analyse))
	assert.False(t, isBuilt(t.Context(), shared, "analysed", analyse))

	require.NoError(t, os.WriteFile(path, []byte("b"), 0o600))
	assert.True(t, isBuilt(t.Context(), shared, "analysed", analyse))
}

func TestACallThatWaitedUsesTheModelThatAnotherMadeMeanwhile(t *testing.T) {
	for otherKey, want := range map[string]model{"key": 1, "another key": 2} {
		shared := New()
		other := shared.Begin(t.Context())
		require.NoError(t, Admit(other, 1<<30))
		require.NoError(t, Admit(shared.Begin(t.Context()), 1<<30))
		finishOther := func(string) { // a call reports that it waits
			_, err := Cached(other, otherKey, large(1))
			require.NoError(t, err)
			Release(other)
		}

		ctx := shared.Begin(progress.WithListener(t.Context(), finishOther))
		hasRead := false
		got, err := Cached(ctx, "key", func(ctx context.Context) (model, error) {
			return Cached(ctx, "a part", func(ctx context.Context) (model, error) {
				err := Admit(ctx, 1<<30)
				hasRead = err == nil
				return 2, err
			})
		})
		require.NoError(t, err)
		assert.Equal(t, want, got, otherKey)
		assert.Equal(t, otherKey != "key", hasRead, otherKey)
		Release(ctx)
		assert.False(t, mustWait(t, shared, 1<<30), "the call gave its place back")
	}
}
