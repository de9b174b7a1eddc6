package ncurep

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"gpudiag/analysis/internal/encoding/wire"
	"gpudiag/analysis/internal/kernel/ncudata"
)

// maxDemangledLog2 caps a demangled name at 64 KiB: back-references let a short symbol expand without bound.
const maxDemangledLog2 = 16

func (x *indexer) addLaunch(place record, result []byte) error {
	position := len(x.launches)
	launch, err := x.decodeLaunch(position, place.layout, result)
	switch {
	case errors.Is(err, errUnnamedMetric):
		x.deferred = append(x.deferred, position)
	case err != nil:
		return err
	}
	x.launches = append(x.launches, launch)
	x.index.results = append(x.index.results, place)
	return nil
}

// decodeDeferred reads the launches again that came before the names of their metrics.
func (x *indexer) decodeDeferred(ctx context.Context) error {
	records := recordReader{index: &x.index, file: x.file, buffer: x.buffer}
	return records.readEach(ctx, x.index.results, x.deferred, func(position int, result []byte) error {
		launch, err := x.decodeLaunch(position, x.index.results[position].layout, result)
		x.launches[position] = launch
		return err
	})
}

// decodeLaunch reads only a result's names, shape and duration.
func (x *indexer) decodeLaunch(position int, layout *layout, result []byte) (ncudata.Launch, error) {
	names := &x.index.names
	launch := ncudata.Launch{ID: position, Kind: layout.kind}
	var d wire.Decoder
	var durations []ncudata.Metric
	for rest := skipToDuration(names, layout, result); len(rest) > 0; rest = skipToDuration(names, layout, rest) {
		var field wire.Field
		field, rest = d.Next(rest)
		switch {
		case field.Number == layout.metrics:
			id := d.First(field.Bytes, metricNameID).Uint
			if !names.has(id) {
				return launch, errUnnamedMetric
			}
			if names.isDuration[id] {
				durations = append(durations, decodeMetric(&d, names.text[id], field.Bytes, ncudata.Totals))
			}
		case layout.kind == ncudata.KernelLaunch:
			x.decodeKernelField(&d, field, &launch)
		case layout.kind == ncudata.CommandList && field.Number == commandListName:
			launch.Name = x.intern(field.Bytes)
		}
	}
	launch.DurationNS = latestOf(durations).Number(ncudata.Duration)
	if launch.Name == "" {
		launch.Name = cmp.Or(x.demangled(launch.Mangled), launch.Function, launch.Mangled, string(launch.Kind))
	}
	return launch, d.Err
}

// skipToDuration skips the short metrics at the start of data, up to a duration or a field of another kind.
// A launch has thousands of metrics, so this does without the general decoder.
func skipToDuration(names *metricNames, layout *layout, data []byte) []byte {
	metricTag := byte(layout.metrics)<<3 | bytesType
	for {
		metric, size := shortField(data, metricTag)
		if len(metric) == 0 || metric[0] != nameIDTag {
			return data
		}
		id, idSize := binary.Uvarint(metric[1:])
		if idSize <= 0 || !names.has(id) || names.isDuration[id] {
			return data
		}
		data = data[size:]
	}
}

func (x *indexer) decodeKernelField(d *wire.Decoder, field wire.Field, launch *ncudata.Launch) {
	switch field.Number {
	case kernelMangledName:
		launch.Mangled = x.intern(field.Bytes)
	case kernelFunctionName:
		launch.Function = x.intern(field.Bytes)
	case kernelDemangledName:
		launch.Name = x.intern(field.Bytes)
	case kernelGrid:
		launch.Grid = decodeShape(d, field.Bytes)
	case kernelBlock:
		launch.Block = decodeShape(d, field.Bytes)
	}
}

func decodeShape(d *wire.Decoder, message []byte) (shape [3]uint64) {
	for axis := range d.Fields(message) {
		if int(axis.Number) <= len(shape) {
			shape[axis.Number-1] = axis.Uint
		}
	}
	return shape
}

// demangled returns "" for a name that is not a C++ symbol.
func (x *indexer) demangled(mangled string) string {
	if !strings.HasPrefix(mangled, "_Z") {
		return ""
	}
	name, err := demangle.ToString(mangled, demangle.MaxLength(maxDemangledLog2))
	if err != nil {
		return ""
	}
	return x.intern([]byte(name))
}

func (x *indexer) intern(name []byte) string {
	kept, ok := x.kernelNames[string(name)]
	if !ok {
		kept = string(name)
		x.kernelNames[kept] = kept
		x.index.kernelNameBytes += len(kept)
	}
	return kept
}
