package ncurep

import (
	"iter"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"gpudiag/analysis/internal/encoding/wire"
	"gpudiag/analysis/internal/kernel/ncudata"
)

// maxExactInteger is the largest integer up to which a float64 holds them all.
const maxExactInteger = 1 << 53

// latestOf keeps the later of two values for one metric, as ncu does. Some Blackwell reports store the duration twice.
func latestOf(metrics []ncudata.Metric) ncudata.Metrics {
	slices.Reverse(metrics)
	return ncudata.NewMetrics(metrics)
}

func decodeMetric(d *wire.Decoder, name string, message []byte, detail ncudata.Detail) ncudata.Metric {
	metric := ncudata.Metric{Name: name}
	for rest := message; len(rest) > 0; {
		if _, size := shortField(rest, instanceTag); size > 0 {
			metric.InstanceCount++
			rest = rest[size:]
			continue
		}
		if scalar, size := shortField(rest, scalarTag); size > 0 {
			metric.Value = decodeValue(d, scalar)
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

// decodeValue accepts every type for every metric: counts are doubles in some versions and integers in others.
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
		case field.Number == valueUint32 && field.Type == protowire.VarintType,
			field.Number == valueUint64 && field.Type == protowire.VarintType:
			value.Number = ncudata.Measured(float64(field.Uint))
			if field.Uint > maxExactInteger {
				value.Text = strconv.FormatUint(field.Uint, 10)
			}
		}
	}
	return value
}

// instancesOf decodes a metric's instances on demand. A damaged one comes out as a missing value.
func instancesOf(metric []byte) iter.Seq2[ncudata.Value, ncudata.Value] {
	return func(yield func(key, value ncudata.Value) bool) {
		var d wire.Decoder
		for rest := metric; len(rest) > 0; {
			instance, size := shortField(rest, instanceTag)
			rest = rest[size:]
			if size == 0 {
				var field wire.Field
				field, rest = d.Next(rest)
				if field.Number != metricInstance {
					continue
				}
				instance = field.Bytes
			}
			if !yield(decodeInstance(&d, instance)) {
				return
			}
		}
	}
}

func decodeInstance(d *wire.Decoder, instance []byte) (key, value ncudata.Value) {
	// Nearly every instance is a count at an address.
	if address, rest, ok := shortInteger(instance, keyTag); ok {
		if count, rest, ok := shortInteger(rest, valueTag); ok && len(rest) == 0 {
			return ncudata.Value{Number: address}, ncudata.Value{Number: count}
		}
	}
	key = decodeValue(d, d.First(instance, instanceKey).Bytes)
	value = decodeValue(d, d.First(instance, instanceValue).Bytes)
	return key, value
}
