package ncurep

import (
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"gpudiag/analysis/internal/encoding/wire"
	"gpudiag/analysis/internal/kernel/ncudata"
)

// maxExactInteger is the largest integer up to which a float64 holds them all.
const maxExactInteger = 1 << 53

// decodeResults reads a result's metrics, rules, NVTX ranges and clock state.
// It skips the section definitions, which can outweigh all of those.
func (r *reader) decodeResults(layout *layout, result []byte, detail ncudata.Detail) (*ncudata.Results, error) {
	var d wire.Decoder
	var results ncudata.Results
	metrics := make([]ncudata.Metric, 0, min(len(r.names), len(result)/8))
	for field := range d.Fields(result) {
		switch field.Number {
		case layout.metrics:
			id := d.First(field.Bytes, metricNameID).Uint
			if id >= uint64(len(r.names)) {
				return nil, errUnnamedMetric
			}
			metrics = append(metrics, decodeMetric(&d, r.names[id], field.Bytes, detail))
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
			results.ClockLockFailed = d.First(field.Bytes, clocksRequested).Uint != 0 && d.First(field.Bytes, clocksLocked).Uint == 0
		}
	}
	results.Metrics = latestOf(metrics)
	return &results, d.Err
}

// latestOf keeps the later of two values for one metric, as ncu does. Some Blackwell reports store the duration twice.
func latestOf(metrics []ncudata.Metric) ncudata.Metrics {
	slices.Reverse(metrics)
	return ncudata.NewMetrics(metrics)
}

func decodeMetric(d *wire.Decoder, name string, message []byte, detail ncudata.Detail) ncudata.Metric {
	metric := ncudata.Metric{Name: name}
	for rest := message; len(rest) > 0; {
		if _, size := shortInstance(rest); size > 0 {
			metric.InstanceCount = metric.InstanceCount + 1
			rest = rest[size:]
			continue
		}
		var field wire.Field
		field, rest = d.Next(rest)
		switch field.Number {
		case metricScalar:
			metric.Value = decodeValue(d, field.Bytes)
		case metricInstance:
			metric.InstanceCount++
		}
	}
	if metric.InstanceCount > 0 && detail == ncudata.WithInstances {
		metric.Instances = instancesOf(message)
	}
	return metric
}

// decodeValue accepts every type for every metric, since counts have been doubles in some versions and integers in others.
func decodeValue(d *wire.Decoder, message []byte) (value ncudata.Value) {
	for field := range d.Fields(message) {
		switch {
		case field.Number == valueString:
			value.Text = field.Text()
		case field.Number == valueFloat && field.Type == protowire.Fixed32Type,
			field.Number == valueDouble && field.Type == protowire.Fixed64Type:
			value.Number = ncudata.Measured(field.Float())
			if !value.Number.Known {
				value.Text = strconv.FormatFloat(field.Float(), 'g', -1, 64)
			}
		case (field.Number == valueUint32 || field.Number == valueUint64) && field.Type == protowire.VarintType:
			value.Number = ncudata.Measured(float64(field.Uint))
			if field.Uint > maxExactInteger {
				value.Text = strconv.FormatUint(field.Uint, 10)
			}
		}
	}
	return value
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
