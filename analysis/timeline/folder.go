package timeline

import (
	"context"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/input"
	"gpudiag/internal/guard"
	"gpudiag/internal/progress"
)

const (
	// maxFolderFiles is above the ranks of the largest jobs that are traced whole.
	maxFolderFiles = 16_384
	// maxReaders bounds memory: each holds one trace, and keeps only its answer.
	maxReaders = 4
	// largeFileBytes can be a gigabyte in memory if it is compressed. Such files are read one at a time.
	largeFileBytes = 256 << 20
	// uncancelledFiles lets a small folder be answered even after the client's input has ended, as a small file is.
	uncancelledFiles = 16
)

// timelineSuffixes mark a file as meant to be a timeline, so that a broken one is reported and not passed over.
var timelineSuffixes = []string{".nsys-rep", ".qdrep", ".sqlite", ".trace.json"}

// timelinesIn lists a folder's timelines by name. A run folder keeps them under reports.
func timelinesIn(ctx context.Context, folder string) (paths []string, err error) {
	entries, err := input.List(ctx, folder)
	if err != nil {
		return nil, err
	}
	if len(entries) > maxFolderFiles {
		return nil, analysis.Errorf(analysis.TooLarge, "%s holds more than %d files. Pass a folder with some of the ranks.", folder, maxFolderFiles)
	}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if !strings.HasPrefix(entry.Name(), ".") && !input.IsFolder(ctx, path) && (stemOf(path) != path || isTimeline(ctx, path)) {
			paths = append(paths, path)
		}
	}
	if reports := filepath.Join(folder, "reports"); len(paths) == 0 && filepath.Base(folder) != "reports" && input.IsFolder(ctx, reports) {
		return timelinesIn(ctx, reports)
	}
	return withoutTwins(ctx, paths), nil
}

// stemOf returns the path itself if it has none of the suffixes.
func stemOf(path string) string {
	unpacked := strings.TrimSuffix(strings.TrimSuffix(path, ".gz"), ".zst")
	for _, suffix := range timelineSuffixes {
		if stem, ok := strings.CutSuffix(unpacked, suffix); ok {
			return stem
		}
	}
	return path
}

// withoutTwins keeps the newest of the files that have one stem: a report and its export are one rank.
func withoutTwins(ctx context.Context, paths []string) []string {
	newest := map[string]string{}
	for _, path := range paths {
		if other, ok := newest[stemOf(path)]; !ok || !statOf(ctx, path).modified.Before(statOf(ctx, other).modified) {
			newest[stemOf(path)] = path
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return newest[stemOf(path)] != path })
}

// A member is one file of a folder: its result, or why it has none.
type member struct {
	*result
	path string
	err  error
	rank int
}

func analyzeFolder(ctx context.Context, request Request) (*result, error) {
	paths, err := timelinesIn(ctx, request.Path)
	if err != nil {
		return nil, err
	}
	if len(paths) == 0 {
		return nil, analysis.Errorf(analysis.NotFound, "the folder %s holds no Nsight Systems report or export and no PyTorch trace. Pass the folder that has them, or one file.", request.Path)
	}
	members, err := readMembers(ctx, paths, request)
	if err != nil {
		return nil, err
	}
	var failures []string
	for _, m := range members {
		if m.err != nil {
			failures = append(failures, phrase.Shorten(filepath.Base(m.path), maxShownName)+" ("+string(analysis.Coded(m.err).Code)+")")
		}
	}
	if len(failures) == len(members) {
		return nil, members[0].err
	}
	found := compareRanks(slices.DeleteFunc(members, func(m member) bool { return m.err != nil }), request)
	if len(failures) > 0 {
		found.Warnings = slices.Insert(found.Warnings, 0, "Left out, and the straggler may be among them: "+phrase.List(failures, 3)+". Pass one alone to see why.")
	}
	return found, nil
}

func readMembers(ctx context.Context, paths []string, request Request) ([]member, error) {
	members := make([]member, len(paths))
	var taken atomic.Int64
	reader := func() error {
		for i := int(taken.Add(1)) - 1; i < len(paths); i = int(taken.Add(1)) - 1 {
			if i >= uncancelledFiles && ctx.Err() != nil {
				return ctx.Err()
			}
			one := request
			m := &members[i]
			one.Path = paths[i]
			one.isRank = len(paths) > 1
			m.path = paths[i]
			m.result, m.err = analyzeMember(ctx, one)
			if m.err != nil && ctx.Err() != nil {
				return m.err
			}
		}
		return nil
	}
	readers := min(runtime.GOMAXPROCS(0), maxReaders, len(paths))
	if slices.ContainsFunc(paths, func(path string) bool { return statOf(ctx, path).size > largeFileBytes }) {
		readers = 1
	}
	progress.Report(ctx, "reading "+phrase.Count(len(paths), "timeline", "timelines"))
	return members, guard.All(slices.Repeat([]func() error{reader}, readers)...)
}

// analyzeMember falls back on an older export beside a report that no nsys here can read: a copy gives files any order in time.
func analyzeMember(ctx context.Context, request Request) (*result, error) {
	found, err := analyzeFile(ctx, request)
	if err == nil || analysis.Coded(err).Code != analysis.ToolMissing {
		return found, err
	}
	report := filepath.Base(request.Path)
	request.Path = stemOf(request.Path) + ".sqlite"
	found, exportErr := analyzeFile(ctx, request)
	if exportErr != nil {
		return nil, err
	}
	found.Warnings = append(found.Warnings, "No nsys here can read "+phrase.Shorten(report, maxShownName)+", so the export beside it was read. That file is older: check that it is of the same run.")
	return found, nil
}

type fileFacts struct {
	size     int64
	modified time.Time
}

// statOf gives zeros for a file that is gone. Opening it will say so.
func statOf(ctx context.Context, path string) fileFacts {
	info, err := input.Stat(ctx, path)
	if err != nil {
		return fileFacts{}
	}
	return fileFacts{info.Size(), info.ModTime()}
}
