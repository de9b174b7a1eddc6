package nsysdb

import (
	"maps"
	"slices"
	"strings"

	"gpudiag/analysis/internal/trace/tracedata"
)

// gpuMask takes the GPU's id out of a metric's typeId.
const gpuMask = 0xff

// gpuMap relates two numberings. Events have the CUDA ordinal that their process saw; names and samples have the machine's GPU id.
type gpuMap struct {
	names     map[int64]string   // by GPU id
	byOrdinal map[int64]int64    // as the profiler itself saw them
	byProcess map[[2]int64]int64 // by process id and ordinal
	// ambiguous is set if one ordinal means different GPUs, as when each rank has its own CUDA_VISIBLE_DEVICES.
	ambiguous bool
	used      map[int64]*tracedata.Device // by GPU id
}

func (r *reader) readGPUs() error {
	r.gpus = gpuMap{names: map[int64]string{}, byOrdinal: map[int64]int64{}, byProcess: map[[2]int64]int64{}, used: map[int64]*tracedata.Device{}}
	err := r.scan("TARGET_INFO_GPU", []string{"id", "name", "cuDevice", "smCount"}, func(values row) {
		// Other makers' adapters are listed too, with ordinal 0 and no SMs.
		if hasSMs := !values[3].IsNumber || values[3].Int > 0; hasSMs && r.Reserve(len(values[1].Text)) {
			r.gpus.names[values[0].Int] = string(values[1].Text)
			// Of several GPUs that claim one ordinal, the one with that id keeps it.
			if earlier, claimed := r.gpus.byOrdinal[values[2].Int]; values[2].IsNumber && (!claimed || earlier != values[2].Int) {
				r.gpus.byOrdinal[values[2].Int] = values[0].Int
			}
		}
	})
	if err != nil {
		return err
	}
	first := map[int64]int64{}
	return r.scan("TARGET_INFO_CUDA_DEVICE", []string{"gpuId", "cudaId", "pid"}, func(values row) {
		if gpu, ordinal := values[0].Int, values[1].Int; values[0].IsNumber && r.Reserve(0) {
			earlier, seen := first[ordinal]
			r.gpus.ambiguous = r.gpus.ambiguous || (seen && earlier != gpu)
			first[ordinal] = gpu
			r.gpus.byProcess[[2]int64{values[2].Int, ordinal}] = gpu
		}
	})
}

// deviceOf keeps the ordinal as the device's id, unless that would merge different GPUs.
func (r *reader) deviceOf(pid, ordinal int64) *tracedata.Device {
	id := ordinal
	gpu, known := r.gpus.byProcess[[2]int64{pid, ordinal}]
	if known && r.gpus.ambiguous {
		id = gpu
	} else if !known {
		gpu, known = r.gpus.byOrdinal[ordinal]
		if !known || r.gpus.ambiguous {
			gpu = ordinal
		}
	}
	device := r.Device(int(id))
	device.Name = r.gpus.names[gpu]
	r.gpus.used[gpu] = device
	return device
}

// metricOf knows a metric under the names of all versions, such as "DRAM Read Throughput" and "DRAM Read Bandwidth [Throughput %]".
func metricOf(name string) (tracedata.Metric, bool) {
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
	}
	return tracedata.SMIssue, strings.HasPrefix(name, "SM Issue")
}

func (r *reader) readMetrics() error {
	series := map[[2]int64]*[]tracedata.Sample{}
	metrics := map[[2]int64]tracedata.Metric{}
	sampled := map[int64]bool{}
	err := r.scan("TARGET_INFO_GPU_METRICS", []string{"typeId", "metricId", "metricName"}, func(values row) {
		if metric, wanted := metricOf(string(values[2].Text)); wanted && r.Reserve(0) {
			metrics[[2]int64{values[0].Int, values[1].Int}] = metric
			sampled[values[0].Int&gpuMask] = true
		}
	})
	for key, metric := range metrics {
		device := r.gpus.used[key[0]&gpuMask]
		// Old exports do not say how the two numberings relate. With one GPU on each side, there is only one way.
		if len(sampled) == 1 && len(r.gpus.used) == 1 && len(r.gpus.byProcess) == 0 {
			device = slices.Collect(maps.Values(r.gpus.used))[0]
		}
		if device != nil {
			series[key] = &device.Samples[metric]
		}
	}
	if len(series) == 0 && len(metrics) > 0 && len(r.gpus.used) > 0 {
		r.Warn("GPU metrics were sampled, but only on GPUs that ran none of this work. Capture with gpu_metrics in profile_nsys, or --gpu-metrics-devices=cuda-visible.")
	}
	if err != nil || len(series) == 0 {
		return err
	}
	return r.scan("GPU_METRICS", []string{"typeId", "metricId", "timestamp", "value"}, func(values row) {
		if samples := series[[2]int64{values[0].Int, values[1].Int}]; samples != nil && values[3].IsNumber && r.Count() {
			*samples = append(*samples, tracedata.Sample{At: values[2].Int, Pct: float32(min(max(values[3].Int, 0), 100))})
		}
	})
}
