// Package loader is what a server's calls share when they read files:
// a limit on how many read large ones at once, and the models of those that were read last.
// Both travel in the context. Without them, as on the command line, nothing waits and nothing is kept.
package loader

import (
	"context"
	"sync"

	"gpudiag/internal/progress"
)

const (
	// largeReadBytes of content may take hundreds of megabytes to analyse.
	largeReadBytes = 16 << 20
	// largeReadsAtOnce keeps an agent that asks about sixteen huge traces together from running out of memory.
	largeReadsAtOnce = 2
	// cacheBytes holds the model of a trace with some four million events.
	cacheBytes = 256 << 20
)

// A Loader belongs to one server.
type Loader struct {
	// largeReadLimit holds a token for each call that has opened large files.
	largeReadLimit chan struct{}
	cache          modelCache
}

// New makes a loader with an empty cache.
func New() *Loader {
	return &Loader{
		largeReadLimit: make(chan struct{}, largeReadsAtOnce),
		cache:          modelCache{maxBytes: cacheBytes},
	}
}

// A call holds at most one token, however many goroutines read for it, so it never waits for itself.
type call struct {
	loader *Loader

	lock        sync.Mutex
	openedBytes int64
	hasToken    bool
}

type callKey struct{}

// Begin returns the context for one call. The caller passes it to Release when the call is over.
func (l *Loader) Begin(ctx context.Context) context.Context {
	return context.WithValue(ctx, callKey{}, &call{loader: l})
}

func callOf(ctx context.Context) *call {
	current, _ := ctx.Value(callKey{}).(*call)
	return current
}

// Admit counts content that the call is about to read. Once that adds up to a large read, it waits for the limit.
func Admit(ctx context.Context, bytes int64) error {
	current := callOf(ctx)
	if current == nil {
		return nil
	}
	readingOf(ctx).add(bytes)

	current.lock.Lock()
	defer current.lock.Unlock()
	current.openedBytes += bytes
	if current.hasToken || current.openedBytes < largeReadBytes {
		return nil
	}
	return current.takeToken(ctx)
}

func (c *call) takeToken(ctx context.Context) error {
	select {
	case c.loader.largeReadLimit <- struct{}{}:
		c.hasToken = true
		return nil
	default:
		progress.Report(ctx, "waiting for other calls on large files")
	}
	select {
	case c.loader.largeReadLimit <- struct{}{}:
		c.hasToken = true
		readingOf(ctx).waited() // cancels ctx if the read is no longer needed
	case <-ctx.Done():
	}
	return ctx.Err()
}

// Release says that the call is done with the files that it has read so far. It may go on to read others.
func Release(ctx context.Context) {
	current := callOf(ctx)
	if current == nil {
		return
	}
	current.lock.Lock()
	defer current.lock.Unlock()
	if current.hasToken {
		<-current.loader.largeReadLimit
	}
	current.hasToken = false
	current.openedBytes = 0
}
