package tools

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"gpudiag/internal/seen"
)

const (
	// maxRemembered answers of at most 12,000 characters are a few megabytes.
	maxRemembered = 256
	// maxWatchedFiles bounds the records, which outweigh the answers where a question is about a folder.
	maxWatchedFiles = 30_000
	// maxQuestionBytes leaves out the rare question that outweighs its answer, such as one with a long name_map.
	maxQuestionBytes = 16 << 10
)

// A cache gives an answer again for as long as the files that it rests on stay as they were. It keeps no errors.
type cache struct {
	lock    sync.Mutex
	entries []*remembered // the least recently used first
	watched int
}

type remembered struct {
	question string
	answer   json.RawMessage
	files    *seen.Files
}

// answer returns what work returned for the same question, or else runs it.
func (c *cache) answer(ctx context.Context, question string, work func(context.Context) (json.RawMessage, error)) (json.RawMessage, error) {
	if answer, ok := c.recall(question); ok {
		return answer, nil
	}
	ctx, files := seen.Record(ctx)
	answer, err := work(ctx)
	// A cancelled call may have left out a step, and a file may have changed while it was read.
	if err == nil && ctx.Err() == nil && len(question) <= maxQuestionBytes && files.Unchanged() {
		c.keep(&remembered{question, answer, files})
	}
	return answer, err
}

func (c *cache) recall(question string) (answer json.RawMessage, ok bool) {
	entry := c.find(question)
	if entry == nil || !entry.files.Unchanged() {
		return nil, false
	}
	c.keep(entry)
	return entry.answer, true
}

func (c *cache) find(question string) *remembered {
	c.lock.Lock()
	defer c.lock.Unlock()
	if at := c.index(question); at >= 0 {
		return c.entries[at]
	}
	return nil
}

func (c *cache) keep(entry *remembered) {
	c.lock.Lock()
	defer c.lock.Unlock()
	if at := c.index(entry.question); at >= 0 {
		c.drop(at)
	}
	c.entries, c.watched = append(c.entries, entry), c.watched+entry.files.Count()
	for len(c.entries) > maxRemembered || c.watched > maxWatchedFiles {
		c.drop(0)
	}
}

func (c *cache) index(question string) int {
	return slices.IndexFunc(c.entries, func(entry *remembered) bool { return entry.question == question })
}

func (c *cache) drop(at int) {
	c.watched -= c.entries[at].files.Count()
	c.entries = slices.Delete(c.entries, at, at+1)
}
