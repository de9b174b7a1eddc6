package timeline

import (
	"context"
	"os"

	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/kineto"
	"gpudiag/analysis/internal/nsysdb"
	"gpudiag/analysis/internal/nsysexport"
	"gpudiag/analysis/internal/tracedata"
)

func isTimeline(ctx context.Context, path string) bool {
	file, err := input.Open(ctx, path)
	if err != nil {
		return false
	}
	defer file.Close()
	return file.Kind().IsTimeline()
}

func load(ctx context.Context, path string, mayRunNsys bool) (*tracedata.Trace, error) {
	file, err := input.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	switch file.Kind() {
	case input.TorchTrace:
		return kineto.ReadFile(ctx, file)
	case input.SQLite:
		return loadExport(ctx, file)
	case input.NsysReport:
		return loadReport(ctx, file, mayRunNsys)
	}
	return nil, file.WrongKind("an Nsight Systems report or SQLite export, or a PyTorch profiler trace")
}

func loadReport(ctx context.Context, report *input.File, mayRunNsys bool) (*tracedata.Trace, error) {
	path, release, err := nsysexport.Export(ctx, report, mayRunNsys)
	if err != nil {
		return nil, err
	}
	defer release()
	export, err := input.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer export.Close()
	return loadExport(ctx, export)
}

func loadExport(ctx context.Context, export *input.File) (*tracedata.Trace, error) {
	content, release, err := export.Spool(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	trace, err := nsysdb.Read(ctx, export.Path, content)
	if err != nil {
		return nil, err
	}
	for _, suffix := range []string{"-wal", "-journal"} {
		if info, err := os.Stat(input.ExpandHome(export.Path) + suffix); err == nil && info.Size() > 0 {
			trace.Warnings = append(trace.Warnings, "A "+suffix+" file lies beside the database, so a program may still be writing it. Changes in that file were not read.")
		}
	}
	return trace, nil
}
