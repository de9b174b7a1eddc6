package ncurep

import (
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"gpudiag/analysis/internal/encoding/wire"
	"gpudiag/analysis/internal/kernel/ncudata"
)

// A resultDecoder decodes results one after another, and reuses its lists.
type resultDecoder struct {
	names  *metricNames
	detail ncudata.Detail

	stored []storedMetric // in the order of the file
	// sortKeys hold a name's rank in the upper half, and an index into stored in the lower.
	sortKeys []uint64
}

// A storedMetric is a metric that is not decoded yet.
type storedMetric struct {
	nameID  uint64
	message []byte
}

// decode reads a result's metrics, rules, NVTX ranges and clock state.
// It skips the section definitions, which can be larger than all of those.
func (r *resultDecoder) decode(layout *layout, result []byte) (*ncudata.Results, error) {
	var d wire.Decoder
	var results ncudata.Results
	r.stored = r.stored[:0]
	for field := range d.Fields(result) {
		switch field.Number {
		case layout.metrics:
			id := d.First(field.Bytes, metricNameID).Uint
			if !r.names.has(id) {
				return nil, errUnnamedMetric
			}
			r.stored = append(r.stored, storedMetric{nameID: id, message: field.Bytes})
		case layout.rules:
			results.Rules = append(results.Rules, decodeRule(&d, field.Bytes)...)
		case layout.nvtx:
			results.NVTX = decodeNVTX(&d, field.Bytes)
		case layout.modules:
			if layout.kind == ncudata.KernelLaunch {
				field = d.First(field.Bytes, sourceReference)
			}
			results.Modules = append(results.Modules, field.Uint)
		case layout.clocks:
			requested := d.First(field.Bytes, clocksRequested).Uint != 0
			results.ClockLockFailed = requested && d.First(field.Bytes, clocksLocked).Uint == 0
		}
	}
	results.Metrics = r.decodeMetrics(&d)
	return &results, d.Err
}

// decodeMetrics gives what latestOf would, without comparing names or copying metrics.
func (r *resultDecoder) decodeMetrics(d *wire.Decoder) ncudata.Metrics {
	r.sortKeys = r.sortKeys[:0]
	for index, stored := range r.stored {
		r.sortKeys = append(r.sortKeys, uint64(r.names.rank[stored.nameID])<<32|uint64(index))
	}
	slices.Sort(r.sortKeys)

	metrics := make(ncudata.Metrics, 0, min(len(r.stored), len(r.names.text)))
	for _, key := range r.sortKeys {
		stored := r.stored[key&math.MaxUint32]
		metric := decodeMetric(d, r.names.text[stored.nameID], stored.message, r.detail)
		last := len(metrics) - 1
		switch {
		case last < 0 || metrics[last].Name != metric.Name:
			metrics = append(metrics, metric)
		case metric.Number.Known || !metrics[last].Number.Known:
			metrics[last] = metric
		}
	}
	return metrics
}

// decodeNVTX lists the push/pop ranges, outermost first, and then the start/end ranges.
func decodeNVTX(d *wire.Decoder, state []byte) (names []string) {
	addRanges := func(domain []byte, nameField protowire.Number) {
		for open := range d.Repeated(domain, domainRange) {
			if name := d.First(open, nameField).Text(); name != "" {
				names = append(names, name)
			}
		}
	}
	for thread := range d.Repeated(state, nvtxThread) {
		for domain := range d.Repeated(thread, threadDomain) {
			addRanges(domain, pushPopName)
		}
	}
	for domain := range d.Repeated(state, nvtxStartEndDomain) {
		addRanges(domain, startEndName)
	}
	return names
}
