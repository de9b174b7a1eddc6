// Package ncufile opens any of Nsight Compute's formats as the one model.
package ncufile

import (
	"context"
	"errors"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/analysis/internal/kernel/ncurep"
	"gpudiag/analysis/internal/kernel/ncutext"
)

// File is an open report with at least one launch.
type File struct {
	*ncudata.Report
	source *input.File
}

// Open reads the list of launches. The caller closes the file.
func Open(ctx context.Context, path string) (*File, error) {
	source, err := input.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	report, err := read(ctx, source)
	if err != nil {
		source.Close()
		return nil, err
	}
	return &File{Report: report, source: source}, nil
}

// Close releases the file.
func (f *File) Close() { f.source.Close() }

// Results decodes what was measured for the launch at one position.
func (f *File) Results(ctx context.Context, position int, detail ncudata.Detail) (results *ncudata.Results, err error) {
	err = f.Load(ctx, []int{position}, detail, func(_ int, loaded *ncudata.Results) { results = loaded })
	return results, err
}

func read(ctx context.Context, source *input.File) (*ncudata.Report, error) {
	const wanted = "an Nsight Compute report or ncu's text output"
	switch kind := source.Kind(); {
	case kind == input.NcuReport:
		report, err := ncurep.Read(ctx, source)
		if err == nil && len(report.Launches) == 0 {
			return nil, analysis.Errorf(analysis.NoKernels, "%s holds no profiled launch. Either ncu's filters matched nothing, or it was stopped before the first; capture again.", source.Path)
		}
		return report, err
	case kind.MayHoldOutput():
		report, err := ncutext.Read(ctx, source)
		if !errors.Is(err, ncutext.ErrNotNcu) {
			return report, err
		}
	}
	return nil, source.WrongKind(wanted)
}
