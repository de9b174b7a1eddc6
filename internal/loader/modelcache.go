package loader

import (
	"reflect"
	"slices"
	"sync"

	"gpudiag/internal/seen"
)

// maxModels keeps a search of the entries short, however small each is.
const maxModels = 256

// A modelCache keeps the most recently used models that fit in maxBytes.
type modelCache struct {
	maxBytes int64

	lock    sync.Mutex
	entries []*cacheEntry // the least recently used first
	bytes   int64
}

type modelID struct {
	kind reflect.Type
	key  string
}

type cacheEntry struct {
	id    modelID
	model Model
	files *seen.Files
	// contentBytes were read to make the model, and memoryBytes are held to keep it.
	contentBytes int64
	memoryBytes  int64
}

// find returns the entry if its files are unchanged, and otherwise drops it.
func (c *modelCache) find(id modelID) *cacheEntry {
	entry := c.use(id)
	if entry == nil {
		return nil
	}
	// Looking at the files can be slow on a network, so it happens outside the lock.
	if entry.files.Unchanged() {
		return entry
	}
	c.lock.Lock()
	defer c.lock.Unlock()
	if at := slices.Index(c.entries, entry); at >= 0 {
		c.drop(at)
	}
	return nil
}

// use makes an entry the most recent one.
func (c *modelCache) use(id modelID) *cacheEntry {
	c.lock.Lock()
	defer c.lock.Unlock()
	at := c.index(id)
	if at < 0 {
		return nil
	}
	entry := c.entries[at]
	c.entries = append(slices.Delete(c.entries, at, at+1), entry)
	return entry
}

func (c *modelCache) keep(entry *cacheEntry) {
	if entry.memoryBytes > c.maxBytes {
		return // it would push out all the others, and then itself
	}
	c.lock.Lock()
	defer c.lock.Unlock()
	if at := c.index(entry.id); at >= 0 {
		c.drop(at)
	}
	c.entries = append(c.entries, entry)
	c.bytes += entry.memoryBytes
	for c.bytes > c.maxBytes || len(c.entries) > maxModels {
		c.drop(0)
	}
}

func (c *modelCache) index(id modelID) int {
	return slices.IndexFunc(c.entries, func(entry *cacheEntry) bool { return entry.id == id })
}

func (c *modelCache) drop(at int) {
	c.bytes -= c.entries[at].memoryBytes
	c.entries = slices.Delete(c.entries, at, at+1)
}
