package tools

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gpudiag/analysis"
	"gpudiag/internal/progress"
)

const (
	// largeInputBytes on disk may be packed twenty-fold, and take hundreds of megabytes to analyse.
	largeInputBytes = 16 << 20
	// largeCallsAtOnce keeps an agent that asks about sixteen huge traces together from running the server out of memory.
	largeCallsAtOnce = 2
)

// patternArguments are regular expressions, in which "." is not the working folder.
var patternArguments = []string{"pattern", "kernel", "node"}

// turns holds a token for each call that is reading large files. Calls about small ones never wait for it.
type turns chan struct{}

// take waits until the call may run, and returns what ends its turn.
func (t turns) take(ctx context.Context, sent json.RawMessage) (end func(), err error) {
	if bytesNamedIn(string(sent)) < largeInputBytes {
		return func() {}, nil
	}
	end = func() { <-t }
	select {
	case t <- struct{}{}:
		return end, nil
	default:
		progress.Report(ctx, "waiting for other calls on large files")
	}
	select {
	case t <- struct{}{}:
		return end, nil
	case <-ctx.Done():
		return nil, analysis.Coded(ctx.Err())
	}
}

// bytesNamedIn adds up the files that the arguments name. A folder counts for the files directly in it.
func bytesNamedIn(arguments string) (total int64) {
	for tokens := jsontext.NewDecoder(strings.NewReader(arguments)); ; {
		token, err := tokens.ReadToken()
		if err != nil {
			return total
		}
		within, position := tokens.StackIndex(tokens.StackDepth())
		isName := within == '{' && position%2 == 1
		if token.Kind() == '"' && !isName && !slices.Contains(patternArguments, tokens.StackPointer().LastToken()) {
			total += bytesAt(token.String())
		}
	}
}

func bytesAt(path string) (total int64) {
	if strings.HasPrefix(path, "{") || strings.HasPrefix(path, "[") {
		return bytesNamedIn(path) // an object or array that was sent as a string
	}
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, _ := os.UserHomeDir() // without one, the tool will not find the file either
		path = filepath.Join(home, rest)
	}
	info, err := os.Stat(path)
	if err != nil {
		return 0
	} else if !info.IsDir() {
		return info.Size()
	}
	entries, _ := os.ReadDir(path) // the tool says what is wrong with it
	for i := 0; i < len(entries) && total < largeInputBytes; i++ {
		if info, err := os.Stat(filepath.Join(path, entries[i].Name())); err == nil && !info.IsDir() {
			total += info.Size()
		}
	}
	return total
}
