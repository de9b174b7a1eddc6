package nsysdb

import (
	"strings"

	"gpudiag/analysis/internal/trace/tracedata"
)

// gpuMask takes the GPU's id out of a metric's typeId.
const gpuMask = 0xff

// A seriesKey names one metric of one GPU.
type seriesKey struct{ typeID, metricID int64 }

func (k seriesKey) gpu() int64 { return k.typeID & gpuMask }

func (r *reader) readMetrics() error {
	metrics, err := r.readMetricNames()
	if err != nil {
		return err
	}
	series := r.seriesOf(metrics)
	if len(series) == 0 {
		if len(metrics) > 0 && len(r.gpus.used) > 0 {
			r.Warn("GPU metrics were sampled, but only on GPUs that ran none of this work. " +
				"Capture with gpu_metrics in profile_nsys, or --gpu-metrics-devices=cuda-visible.")
		}
		return nil
	}
	return r.scan("GPU_METRICS", []string{"typeId", "metricId", "timestamp", "value"}, func(values row) {
		samples := series[seriesKey{typeID: values[0].Int, metricID: values[1].Int}]
		at := values[2].Int
		value := values[3]
		if samples != nil && value.IsNumber && r.Count() {
			pct := min(max(value.Int, 0), 100)
			*samples = append(*samples, tracedata.Sample{At: at, Pct: float32(pct)})
		}
	})
}

func (r *reader) readMetricNames() (map[seriesKey]tracedata.Metric, error) {
	metrics := map[seriesKey]tracedata.Metric{}
	err := r.scan("TARGET_INFO_GPU_METRICS", []string{"typeId", "metricId", "metricName"}, func(values row) {
		metric, wanted := metricOf(string(values[2].Text))
		if wanted && r.Reserve(0) {
			metrics[seriesKey{typeID: values[0].Int, metricID: values[1].Int}] = metric
		}
	})
	return metrics, err
}

// metricOf knows a metric under the names of all versions,
// such as "DRAM Read Throughput" and "DRAM Read Bandwidth [Throughput %]".
func metricOf(name string) (metric tracedata.Metric, wanted bool) {
	name, unit, hasUnit := strings.Cut(name, " [")
	if hasUnit && !strings.Contains(unit, "%") {
		return 0, false
	}
	name = strings.Replace(name, "VRAM", "DRAM", 1)
	switch {
	case strings.HasPrefix(name, "DRAM Read"):
		return tracedata.DRAMRead, true
	case strings.HasPrefix(name, "DRAM Write"):
		return tracedata.DRAMWrite, true
	case strings.HasPrefix(name, "Tensor Active"), name == "SM Tensor Pipe Active":
		return tracedata.TensorActive, true
	case strings.HasPrefix(name, "SM Issue"):
		return tracedata.SMIssue, true
	}
	return 0, false
}

// seriesOf says where each metric's samples go. It leaves out GPUs that ran no work.
func (r *reader) seriesOf(metrics map[seriesKey]tracedata.Metric) map[seriesKey]*[]tracedata.Sample {
	sampledGPUs := map[int64]bool{}
	for key := range metrics {
		sampledGPUs[key.gpu()] = true
	}
	// Old exports do not say how the two numberings relate. With one GPU on each side, there is only one way.
	var onlyDevice *tracedata.Device
	if len(sampledGPUs) == 1 && len(r.gpus.used) == 1 && len(r.gpus.byProcess) == 0 {
		for _, device := range r.gpus.used {
			onlyDevice = device
		}
	}

	series := map[seriesKey]*[]tracedata.Sample{}
	for key, metric := range metrics {
		device := onlyDevice
		if device == nil {
			device = r.gpus.used[key.gpu()]
		}
		if device != nil {
			series[key] = &device.Samples[metric]
		}
	}
	return series
}
