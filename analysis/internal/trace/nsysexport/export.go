// Package nsysexport turns an Nsight Systems report into an SQLite export, with nsys, in a cache of our own.
// Only nsys can read its reports.
package nsysexport

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/run/process"
	"gpudiag/analysis/internal/run/programs"
	"gpudiag/internal/progress"
)

// maxQuoted is how much of nsys's output an error repeats.
const maxQuoted = 300

// Export returns the path of the report's export, which is valid until release is called.
// Without mayRun it only looks in the cache. Every error has a code.
func Export(ctx context.Context, report *input.File, mayRun bool) (path string, release func(), err error) {
	// The key is the content, so a report that changes is never served stale, and one that moves is not exported again.
	digest := sha256.New()
	if _, err := report.UnpackTo(ctx, digest); err != nil {
		return "", nil, err
	}
	name := hex.EncodeToString(digest.Sum(nil)[:16]) + exportSuffix
	store := userCache()
	if path, ok := store.find(name, mayRun); ok {
		return path, func() {}, nil
	}
	if !mayRun {
		return "", nil, analysis.Errorf(analysis.ToolMissing, "only nsys can read the report %s, and a read-only server runs no program. %s", report.Path, howToExport(report.Path))
	}
	nsys, err := programs.Nsys.Find(ctx)
	if missing, ok := errors.AsType[*analysis.Error](err); ok {
		return "", nil, analysis.Errorf(missing.Code, "only nsys can read the report %s. %s Or, on a machine that has it: %s", report.Path, missing.Message, howToExport(report.Path))
	} else if err != nil {
		return "", nil, err
	}
	scratch, inCache, err := store.scratch()
	if err != nil {
		return "", nil, input.NoRoom(report.Path, err)
	}
	release = func() { _ = os.RemoveAll(scratch) } // a later call sweeps up what this one cannot
	path, err = run(ctx, nsys, report, scratch)
	if err != nil {
		release()
		return "", nil, err
	}
	if inCache {
		path = store.keep(path, name)
	}
	return path, release, nil
}

func howToExport(path string) string {
	return "Run `" + phrase.ShellLine("nsys", "export", "--type", "sqlite", "--output", "export.sqlite", path) + "` and pass export.sqlite."
}

// run gives nsys a copy: the report may be compressed, and nsys writes beside an old one when it converts it.
func run(ctx context.Context, nsys programs.Installed, report *input.File, scratch string) (string, error) {
	name := "report.nsys-rep"
	if strings.Contains(filepath.Base(report.Path), ".qdrep") {
		name = "report.qdrep"
	}
	copied, err := os.Create(filepath.Join(scratch, name))
	if err != nil {
		return "", input.NoRoom(report.Path, err)
	}
	_, err = report.UnpackTo(ctx, copied)
	if closeErr := copied.Close(); err != nil {
		return "", err
	} else if closeErr != nil {
		return "", input.NoRoom(report.Path, closeErr)
	}

	progress.Report(ctx, "exporting "+filepath.Base(report.Path)+" with nsys")
	var output bytes.Buffer
	bounded := &process.Bounded{To: &output}
	export := "export" + exportSuffix
	status, err := process.Run(ctx, process.Command{
		Argv: []string{nsys.Path, "export", "--type", "sqlite", "--quiet=true", "--output", export, name},
		Dir:  scratch, Env: []string{"TMPDIR=" + scratch}, Output: bounded,
	})
	if err = errors.Join(err, bounded.Flush()); err != nil {
		return "", err
	}
	// A failed export can leave a database with a few tables, which would read as a capture of nothing.
	path := filepath.Join(scratch, export)
	if _, err := os.Stat(path); err != nil || status != 0 || strings.Contains(output.String(), "Exportation error") {
		return "", failure(report.Path, nsys.Version, output.String())
	}
	return path, nil
}

func failure(path, version, output string) error {
	said := phrase.Shorten(output, maxQuoted)
	switch lower := strings.ToLower(output); {
	case strings.Contains(lower, "no space left"), strings.Contains(lower, "disk is full"), strings.Contains(lower, "quota"):
		return input.NoRoom(path, errors.New(said))
	case strings.Contains(lower, "can't parse message"), strings.Contains(lower, "version"), strings.Contains(lower, "newer"), strings.Contains(lower, "unrecognised option"):
		return analysis.Errorf(analysis.ToolMissing, "nsys %s is too old for the report %s (it said: %s). Set %s to one at least as new as the one that captured it. Or, where it was captured: %s",
			version, path, said, programs.Nsys.Setting(), howToExport(path))
	}
	return analysis.Errorf(analysis.Malformed, "nsys %s could not read the report %s, which is cut off, damaged or from a newer nsys (it said: %s). Copy it again. Or, where it was captured: %s",
		version, path, said, howToExport(path))
}
