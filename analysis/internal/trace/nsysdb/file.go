package nsysdb

import (
	"context"
	"errors"
	"io"
	"path/filepath"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/encoding/sqlitefile"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/trace/tracedata"
)

// spareBytes is what a compressed database may have past its stated size. SQLite can grow a file in chunks.
const spareBytes = 64 << 20

// ReadFile reads an export. Every error has a code.
func ReadFile(ctx context.Context, file *input.File) (*tracedata.Trace, error) {
	trace, err := readFile(ctx, file)
	if fault, ok := errors.AsType[*sqlitefile.FormatError](err); ok {
		if fault.Code == analysis.Malformed {
			return nil, analysis.Errorf(fault.Code, "the database %s is cut off or damaged: %s. Copy it again, or pass the .nsys-rep.", file.Path, fault.Reason)
		}
		return nil, analysis.Errorf(fault.Code, "in %s, %s. Pass the .nsys-rep, or the export as nsys wrote it.", file.Path, fault.Reason)
	}
	if _, coded := errors.AsType[*analysis.Error](err); err != nil && !coded && !errors.Is(err, ctx.Err()) {
		return nil, input.PathError(file.Path, err)
	}
	return trace, err
}

func readFile(ctx context.Context, file *input.File) (*tracedata.Trace, error) {
	// The header is checked before anything is unpacked, so that a compression bomb fills no disk.
	stated, err := sqlitefile.StatedSize(file.Head())
	if err != nil {
		return nil, err
	}
	if stated > 0 {
		stated += spareBytes
	}
	content, release, err := file.Spool(ctx, stated)
	if err != nil {
		return nil, err
	}
	defer release()
	if path, ok := sideFile(ctx, file, "-wal"); ok {
		return readWithLog(ctx, file.Path, content, path)
	}
	trace, err := read(ctx, file.Path, content)
	if _, ok := sideFile(ctx, file, "-journal"); ok && err == nil {
		trace.Warnings = append(trace.Warnings, "A -journal file lies beside the database, so a program may be writing it, or was stopped while it did. Events may be missing.")
	}
	return trace, err
}

// sideFile finds a file that SQLite keeps beside a database, if it holds anything.
func sideFile(ctx context.Context, file *input.File, suffix string) (path string, ok bool) {
	path, err := filepath.EvalSymlinks(input.ExpandHome(file.Path))
	if err != nil || file.Compressed() {
		return "", false
	}
	info, err := input.Stat(ctx, path+suffix)
	return path + suffix, err == nil && info.Size() > 0
}

func readWithLog(ctx context.Context, path string, content *io.SectionReader, logPath string) (*tracedata.Trace, error) {
	file, err := input.Open(ctx, logPath)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	log, release, err := file.Spool(ctx, file.Size())
	if err != nil {
		return nil, err
	}
	defer release()
	content, err = sqlitefile.WithLog(ctx, content, log)
	if err != nil {
		return nil, err
	}
	return read(ctx, path, content)
}
