package timeline

import (
	"context"

	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/trace/kineto"
	"gpudiag/analysis/internal/trace/nsysdb"
	"gpudiag/analysis/internal/trace/nsysexport"
	"gpudiag/analysis/internal/trace/tracedata"
	"gpudiag/internal/seen"
)

func isTimeline(ctx context.Context, path string) bool {
	file, err := input.Open(ctx, path)
	if err != nil {
		return false
	}
	defer file.Close()
	return file.Kind().IsTimeline()
}

func load(ctx context.Context, path string, mayRunNsys bool) (_ *tracedata.Trace, err error) {
	defer func() {
		if err != nil {
			seen.Volatile(ctx) // a folder's answer goes on without this file, and nsys may yet be installed or the disk cleared
		}
	}()
	file, err := input.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	switch file.Kind() {
	case input.TorchTrace:
		return kineto.ReadFile(ctx, file)
	case input.SQLite:
		return nsysdb.ReadFile(ctx, file)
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
	ctx = seen.Unrecorded(ctx) // the answer rests on the report, and not on our export, which each use touches
	export, err := input.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer export.Close()
	return nsysdb.ReadFile(ctx, export)
}
