package loader

import (
	"context"
	"reflect"
	"sync/atomic"

	"gpudiag/internal/seen"
)

// minCachedBytes of content take some tens of milliseconds to read. Less is simply read again.
const minCachedBytes = 4 << 20

// A Model is what was made of some files. Calls share it, so nothing may change it, and it holds no open file.
type Model interface {
	// MemoryBytes estimates all that the model keeps alive.
	MemoryBytes() int64
}

// SliceBytes is the memory of a slice's array, without what its elements point to. It is for MemoryBytes.
func SliceBytes[Element any](slice []Element) int64 {
	return int64(cap(slice)) * int64(reflect.TypeFor[Element]().Size())
}

// Cached returns what build returned for the same key, for as long as the files that it read stay as they were.
// The key holds everything else that the model depends on, except for its type. Errors are not kept.
func Cached[M Model](ctx context.Context, key string, build func(context.Context) (M, error)) (M, error) {
	return CachedAfter(ctx, key, func(context.Context) error { return nil }, build)
}

// CachedAfter is Cached, with a step that opens the file before the cache is asked.
// That step may wait for the limit, and the call that it waits for may be reading the same file.
func CachedAfter[M Model](
	ctx context.Context, key string, open func(context.Context) error, build func(context.Context) (M, error),
) (M, error) {
	var none M
	current := callOf(ctx)
	if current == nil {
		if err := open(ctx); err != nil {
			return none, err
		}
		return build(ctx)
	}

	ctx, files := seen.Record(ctx)
	read := &reading{outer: readingOf(ctx)}
	ctx = context.WithValue(ctx, readingKey{}, read)
	if err := open(ctx); err != nil {
		return none, err
	}

	cache := &current.loader.cache
	id := modelID{kind: reflect.TypeFor[M](), key: key}
	reuse := func(entry *cacheEntry) (M, error) {
		seen.Include(ctx, entry.files)
		read.add(entry.contentBytes - read.bytes.Load())
		return entry.model.(M), nil
	}
	if entry := cache.find(id); entry != nil {
		return reuse(entry)
	}

	// The build may wait for the limit too, and is stopped if another call has made the model by then.
	// Otherwise its context lasts as long as the call's, for a file that the caller keeps open.
	building, stopBuilding := context.WithCancel(ctx)
	var builtMeanwhile atomic.Pointer[cacheEntry]
	read.afterWait = func() {
		if entry := cache.find(id); entry != nil {
			builtMeanwhile.Store(entry)
			stopBuilding()
		}
	}
	model, err := build(building)
	if entry := builtMeanwhile.Load(); entry != nil {
		return reuse(entry)
	}
	if err != nil {
		return none, err
	}
	// A cancelled build may have left out a step, and a file may have changed while it was read.
	if read.bytes.Load() >= minCachedBytes && ctx.Err() == nil && files.Unchanged() {
		cache.keep(&cacheEntry{
			id:           id,
			model:        model,
			files:        files,
			contentBytes: read.bytes.Load(),
			memoryBytes:  model.MemoryBytes() + files.MemoryBytes() + int64(len(key)),
		})
	}
	return model, nil
}

// Caches reports whether a model may serve later calls, so that it pays to keep more than this call needs.
func Caches(ctx context.Context) bool { return callOf(ctx) != nil }

// A reading counts the content behind one model. That of a model which is built from others includes theirs.
type reading struct {
	outer *reading
	bytes atomic.Int64
	// afterWait is set before the model is built. It is called when the build has waited for the limit.
	afterWait func()
}

type readingKey struct{}

func readingOf(ctx context.Context) *reading {
	read, _ := ctx.Value(readingKey{}).(*reading)
	return read
}

func (r *reading) add(bytes int64) {
	for ; r != nil; r = r.outer {
		r.bytes.Add(bytes)
	}
}

func (r *reading) waited() {
	for ; r != nil; r = r.outer {
		if r.afterWait != nil {
			r.afterWait()
		}
	}
}
