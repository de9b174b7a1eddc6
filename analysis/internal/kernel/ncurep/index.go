// Package ncurep reads Nsight Compute's binary reports (.ncu-rep, and .ncu-repz once unpacked).
// It is our own because the only other readers are ncu and NVIDIA's Python module.
//
// One pass builds an index: the launches, their durations, and where their records are. Metrics are decoded
// later, and only for the launches that a call asks about, so memory does not grow with the size of the file.
// A compressed report cannot be read at an offset, so its records are held too, up to a limit.
package ncurep

import (
	"context"

	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/kernel/ncudata"
	"gpudiag/internal/loader"
)

// An Index is what one pass over a report keeps. It never changes and holds no file, so calls can share it.
type Index struct {
	report   ncudata.Report
	results  []record // one for each launch
	sources  []source
	names    metricNames
	unpacked unpackedRecords
	// kernelNameBytes is the text of the launches' names, each counted once.
	kernelNameBytes int
}

// A record is the place of one result or source in the file's content.
type record struct {
	layout  *layout // nil for a source
	offset  int64
	size    int
	process uint64
}

// A source is one of the records that describe a module. Later ones add the functions that were loaded later.
type source struct {
	record
	reference uint64
}

// Read indexes a report.
func Read(ctx context.Context, file *input.File) (*Index, error) {
	stream, err := file.Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer stream.Close()

	x := &indexer{file: file, stream: stream, kernelNames: map[string]string{}}
	if file.Compressed() && loader.Caches(ctx) {
		x.index.unpacked.byOffset = map[int64][]byte{}
	}
	if err := x.readContainer(); err != nil {
		return nil, codedError(err, file.Path, len(x.launches), stream.Offset())
	}
	if err := x.decodeDeferred(ctx); err != nil {
		return nil, err
	}
	return x.finish(), nil
}

// Report joins the index with an open copy of its file, for one call. The report can load results until that is closed.
func (x *Index) Report(file *input.File) *ncudata.Report {
	records := &recordReader{index: x, file: file}
	report := x.report
	report.Load = records.load
	report.LoadCode = records.loadCode
	return &report
}

// MemoryBytes estimates all that the index keeps alive.
func (x *Index) MemoryBytes() int64 {
	records := loader.SliceBytes(x.results) + loader.SliceBytes(x.sources) + x.unpacked.bytes
	return x.report.ListBytes() + int64(x.kernelNameBytes) + records + x.names.memoryBytes()
}
