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

// A recordReader reads the records that an index points to. Each call has its own.
type recordReader struct {
	index  *Index
	file   *input.File
	buffer []byte // holds one record at a time
}

func (r *recordReader) load(
	ctx context.Context, positions []int, detail ncudata.Detail, visit func(int, *ncudata.Results),
) error {
	decoder := resultDecoder{names: &r.index.names, detail: detail}
	return r.readEach(ctx, r.index.results, positions, func(position int, result []byte) error {
		if detail == ncudata.WithInstances {
			r.buffer = nil // instances are decoded on demand, so the results keep this memory
		}
		results, err := decoder.decode(r.index.results[position].layout, result)
		if err != nil {
			return err
		}
		visit(position, results)
		return nil
	})
}

// readEach reads the records at those positions in one forward pass, which is all that a compressed file allows.
func (r *recordReader) readEach(
	ctx context.Context, records []record, positions []int, visit func(position int, content []byte) error,
) error {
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
		content, err := r.read(ctx, stream, place)
		if err == nil {
			err = visit(position, content)
		}
		if err != nil {
			return codedError(err, r.file.Path, len(r.index.results), place.offset)
		}
	}
	return nil
}

// read returns memory that the next read reuses, or that other calls share.
func (r *recordReader) read(ctx context.Context, stream *input.Stream, place record) (content []byte, err error) {
	if err := ctx.Err(); err != nil {
		return nil, analysis.Coded(err)
	}
	if content, ok := r.index.unpacked.byOffset[place.offset]; ok {
		return content, nil
	}
	if err := stream.Skip(place.offset - stream.Offset()); err != nil {
		return nil, err
	}
	r.buffer, err = stream.Next(r.buffer, place.size)
	return r.buffer, err
}

// codedError words a failure to decode the bytes near offset, after that many launches were listed.
func codedError(err error, path string, launches int, offset int64) error {
	if coded, ok := errors.AsType[*analysis.Error](err); ok {
		return coded
	}
	endsEarly := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, errUnnamedMetric)
	if endsEarly {
		return analysis.Errorf(analysis.Malformed,
			"%s is cut off or damaged after %s, near byte %d. Check that ncu and any copy finished, or capture again.",
			path, phrase.Count(launches, "launch", "launches"), offset)
	}
	return analysis.Errorf(analysis.Malformed,
		"%s cannot be read near byte %d: %v. Copy it again in binary mode, or capture again.", path, offset, err)
}
