package ncurep

import (
	"cmp"
	"encoding/binary"
	"errors"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"gpudiag/analysis/internal/encoding/wire"
	"gpudiag/analysis/internal/kernel/ncudata"
)

// maxDemangledLog2 caps a demangled name at 64 KiB: back-references let a short symbol expand without bound.
const maxDemangledLog2 = 16

var errUnnamedMetric = errors.New("a metric's name is missing")

// decodeLaunch reads only a result's names, shape and duration.
func (r *reader) decodeLaunch(position int, result []byte) (ncudata.Launch, error) {
	layout := r.records[position].layout
	launch := ncudata.Launch{ID: position, Kind: layout.kind}
	var d wire.Decoder
	var durations []ncudata.Metric
	for rest := r.pastOtherMetrics(layout, result); len(rest) > 0; rest = r.pastOtherMetrics(layout, rest) {
		var field wire.Field
		field, rest = d.Next(rest)
		switch {
		case field.Number == layout.metrics:
			id := d.First(field.Bytes, metricNameID).Uint
			if id >= uint64(len(r.names)) {
				return launch, errUnnamedMetric
			}
			if r.isDuration[id] {
				durations = append(durations, decodeMetric(&d, r.names[id], field.Bytes, ncudata.Totals))
			}
		case layout.kind == ncudata.KernelLaunch:
			r.decodeKernelField(&d, field, &launch)
		case layout.kind == ncudata.CommandList && field.Number == commandListName:
			launch.Name = r.intern(field.Bytes)
		}
	}
	launch.DurationNS = latestOf(durations).Number(ncudata.Duration)
	if launch.Name == "" {
		launch.Name = cmp.Or(r.demangled(launch.Mangled), launch.Function, launch.Mangled, string(launch.Kind))
	}
	return launch, d.Err
}

// pastOtherMetrics skips the short metrics at the start of data that are not a duration. A launch has thousands, so they have a path of their own.
func (r *reader) pastOtherMetrics(layout *layout, data []byte) []byte {
	const nameTag = metricNameID << 3
	tag := byte(layout.metrics<<3 | 2)
	for len(data) > 3 && data[0] == tag && data[1] <= shortLength && 2+int(data[1]) <= len(data) && data[1] > 0 && data[2] == nameTag {
		id, size := binary.Uvarint(data[3 : 2+data[1]])
		if size <= 0 || id >= uint64(len(r.isDuration)) || r.isDuration[id] {
			break
		}
		data = data[2+data[1]:]
	}
	return data
}

func (r *reader) decodeKernelField(d *wire.Decoder, field wire.Field, launch *ncudata.Launch) {
	switch field.Number {
	case kernelMangledName:
		launch.Mangled = r.intern(field.Bytes)
	case kernelFunctionName:
		launch.Function = r.intern(field.Bytes)
	case kernelDemangledName:
		launch.Name = r.intern(field.Bytes)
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
func (r *reader) demangled(mangled string) string {
	if !strings.HasPrefix(mangled, "_Z") {
		return ""
	}
	name, err := demangle.ToString(mangled, demangle.MaxLength(maxDemangledLog2))
	if err != nil {
		return ""
	}
	return r.intern([]byte(name))
}

func (r *reader) intern(name []byte) string {
	kept, ok := r.kernelNames[string(name)]
	if !ok {
		kept = string(name)
		r.kernelNames[kept] = kept
	}
	return kept
}
