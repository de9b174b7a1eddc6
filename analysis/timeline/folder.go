package timeline

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/input"
)

// maxFolderFiles is above the ranks of the largest jobs that are traced whole.
const maxFolderFiles = 16_384

// timelineSuffixes mark a file as meant to be a timeline, so that a broken one is reported and not skipped.
var timelineSuffixes = []string{".nsys-rep", ".qdrep", ".sqlite", ".trace.json"}

// timelinesIn lists a folder's timelines by name. A run folder keeps them under reports.
func timelinesIn(ctx context.Context, folder string) (paths []string, err error) {
	entries, err := input.List(ctx, folder)
	if err != nil {
		return nil, err
	}
	if len(entries) > maxFolderFiles {
		return nil, analysis.Errorf(analysis.TooLarge,
			"%s holds more than %d files. Pass a folder with some of the ranks.", folder, maxFolderFiles)
	}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if strings.HasPrefix(entry.Name(), ".") || input.IsFolder(ctx, path) {
			continue
		}
		if stemOf(path) != path || isTimeline(ctx, path) {
			paths = append(paths, path)
		}
	}

	reports := filepath.Join(folder, "reports")
	if len(paths) == 0 && filepath.Base(folder) != "reports" && input.IsFolder(ctx, reports) {
		return timelinesIn(ctx, reports)
	}
	return newestOfEachStem(ctx, paths), nil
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

// newestOfEachStem makes a report and its export one rank.
func newestOfEachStem(ctx context.Context, paths []string) []string {
	newest := map[string]string{}
	for _, path := range paths {
		other, isRepeated := newest[stemOf(path)]
		if !isRepeated || !modTime(ctx, path).Before(modTime(ctx, other)) {
			newest[stemOf(path)] = path
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return newest[stemOf(path)] != path })
}

// modTime is zero for a file that is gone. Opening it will say so.
func modTime(ctx context.Context, path string) time.Time {
	info, err := input.Stat(ctx, path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
