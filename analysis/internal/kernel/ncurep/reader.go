// Package ncurep reads Nsight Compute's binary reports (.ncu-rep, and .ncu-repz once unpacked).
// It is our own because the only other readers are ncu and NVIDIA's Python module.
//
// One pass lists the launches with their durations. Metrics are decoded later, and only for the
// launches that a call asks about, so memory does not grow with the size of the file.
package ncurep

import (
	"context"
	"errors"
	"io"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/kernel/ncudata"
)

type reader struct {
	file    *input.File
	report  ncudata.Report
	records []record // one for each launch
	sources []source
	buffer  []byte // holds one record at a time

	// names is every block's string table, joined in file order. A metric's name is an index into it.
	names      []string
	isDuration []bool
	nameBytes  int
	// early lists the launches that use names which only a later block defines.
	early []int
	// kernelNames holds each name once, however often it was launched.
	kernelNames    map[string]string
	skippedUnknown bool
}

// Read lists a report's launches. The report's Load works, one call at a time, for as long as file is open.
func Read(ctx context.Context, file *input.File) (*ncudata.Report, error) {
	r := &reader{file: file, kernelNames: map[string]string{}}
	stream, err := file.Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	if err := (&walker{reader: r, stream: stream}).walk(); err != nil {
		return nil, r.explain(err, stream.Offset())
	}
	err = r.revisit(ctx, r.records, r.early, func(position int, result []byte) error {
		launch, err := r.decodeLaunch(position, result)
		r.report.Launches[position] = launch
		return err
	})
	if err != nil {
		return nil, err
	}
	if r.skippedUnknown {
		r.report.Warnings = append(r.report.Warnings, "The report holds records of a kind that this gpudiag does not know. They were skipped, so ids may differ from ncu's.")
	}
	r.report.Load = r.load
	r.report.LoadCode = r.loadCode
	return &r.report, nil
}

func (r *reader) addName(name string) {
	r.names = append(r.names, name)
	r.isDuration = append(r.isDuration, slices.Contains(ncudata.Duration, name))
}

func (r *reader) addLaunch(place record, result []byte) error {
	position := len(r.records)
	r.records = append(r.records, place)
	launch, err := r.decodeLaunch(position, result)
	if errors.Is(err, errUnnamedMetric) {
		r.early = append(r.early, position)
		err = nil
	}
	if err == nil {
		r.report.Launches = append(r.report.Launches, launch)
	}
	return err
}

func (r *reader) load(ctx context.Context, positions []int, detail ncudata.Detail, visit func(int, *ncudata.Results)) error {
	return r.revisit(ctx, r.records, positions, func(position int, result []byte) error {
		if detail == ncudata.WithInstances {
			result = slices.Clone(result) // they are decoded on demand, from their record
		}
		results, err := r.decodeResults(r.records[position].layout, result, detail)
		if err == nil {
			visit(position, results)
		}
		return err
	})
}

// revisit reads some of the records again in one forward pass, which is all that a compressed file allows.
func (r *reader) revisit(ctx context.Context, records []record, positions []int, visit func(position int, result []byte) error) error {
	if len(positions) == 0 {
		return nil
	}
	stream, err := r.file.Stream(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	for _, position := range slices.Compact(slices.Sorted(slices.Values(positions))) {
		place := records[position]
		err := stream.Skip(place.offset - stream.Offset())
		if err == nil {
			r.buffer, err = stream.Next(r.buffer, place.size)
		}
		if err == nil {
			err = visit(position, r.buffer)
		}
		if err != nil {
			return r.explain(err, place.offset)
		}
	}
	return nil
}

// explain turns a decoding failure near offset into a coded error.
func (r *reader) explain(err error, offset int64) error {
	if coded, ok := errors.AsType[*analysis.Error](err); ok {
		return coded
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, errUnnamedMetric) {
		return analysis.Errorf(analysis.Malformed, "%s is cut off or damaged after %s, near byte %d. Check that ncu and any copy finished, or capture again.",
			r.file.Path, phrase.Count(len(r.report.Launches), "launch", "launches"), offset)
	}
	return analysis.Errorf(analysis.Malformed, "%s cannot be read near byte %d: %v. Copy it again in binary mode, or capture again.", r.file.Path, offset, err)
}
