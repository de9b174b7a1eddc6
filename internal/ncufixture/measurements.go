package ncufixture

import (
	"maps"
	"slices"
)

// ByInstruction maps the index of an instruction in the kernel to a count.
type ByInstruction map[int]uint64

var stallReasons = []string{
	"barrier", "branch_resolving", "dispatch_stall", "drain", "imc_miss", "lg_throttle", "long_scoreboard",
	"math_pipe_throttle", "membar", "mio_throttle", "misc", "no_instruction", "not_selected", "selected",
	"short_scoreboard", "sleeping", "tex_throttle", "wait",
}

func (r Result) withMetric(metric Metric) Result {
	r.Metrics = slices.DeleteFunc(slices.Clone(r.Metrics), func(m Metric) bool { return m.Name == metric.Name })
	r.Metrics = append(r.Metrics, metric)
	return r
}

// WithAll sets several metrics, and leaves alone others whose names start with theirs.
func (r Result) WithAll(values Counters) Result {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		r = r.withMetric(Metric{Name: name, Value: Double(values[name])})
	}
	return r
}

// On sets the GPU's name and compute capability.
func (r Result) On(name string, major, minor float64) Result {
	return r.withMetric(Metric{Name: "device__attribute_display_name", Value: Text(name)}).WithAll(Counters{
		"device__attribute_compute_capability_major": major,
		"device__attribute_compute_capability_minor": minor,
	})
}

// WithCode embeds the kernel's code, loaded at Entry, and the text of its source files.
func (r Result) WithCode(code Cubin, sources map[string]string) Result {
	code.Kernel = r.Mangled
	r.Module = &Module{Cubin: code.Bytes(), Addresses: map[string]uint64{r.Mangled: Entry}, Sources: sources}
	return r
}

// At sets a metric for some instructions, with their sum as its value.
func (r Result) At(name string, counts ByInstruction) Result {
	metric := Metric{Name: name}
	sum := uint64(0)
	for _, index := range slices.Sorted(maps.Keys(counts)) {
		address := Entry + 16*uint64(index)
		metric.Instances = append(metric.Instances, [2]Value{Uint64(address), Uint64(counts[index])})
		sum += counts[index]
	}
	metric.Value = Uint64(sum)
	return r.withMetric(metric)
}

// Stalled sets every stall counter, in cycles for each instruction. selected is always 1.
func (r Result) Stalled(cycles Counters) Result {
	all := Counters{}
	for _, reason := range stallReasons {
		all["smsp__average_warps_issue_stalled_"+reason+"_per_issue_active.ratio"] = cycles[reason]
	}
	all["smsp__average_warps_issue_stalled_selected_per_issue_active.ratio"] = 1
	return r.WithAll(all)
}

// Sampled sets the warp samples for every reason, and again as those in which no warp issued.
func (r Result) Sampled(samples map[string]ByInstruction) Result {
	for _, reason := range stallReasons {
		name := "smsp__pcsamp_warps_issue_stalled_" + reason
		if reason == "no_instruction" {
			name += "s"
		}
		r = r.At(name, samples[reason]).At(name+"_not_issued", samples[reason])
	}
	return r
}

// Executing sets the counts by opcode.
func (r Result) Executing(opcodes map[string]uint64) Result {
	metric := Metric{Name: "sass__inst_executed_per_opcode_with_modifier_all"}
	for _, opcode := range slices.Sorted(maps.Keys(opcodes)) {
		metric.Instances = append(metric.Instances, [2]Value{Text(opcode), Uint64(opcodes[opcode])})
	}
	return r.withMetric(metric)
}

// SamplingStart is the time of every series' first sample. Like a real one, it is too large for a float64.
const SamplingStart = 1_700_000_000_000_000_001

// WithSeries sets a PM-sampling series with a sample every microsecond.
func (r Result) WithSeries(name string, values ...float64) Result {
	metric := Metric{Name: name}
	for i, value := range values {
		metric.Instances = append(metric.Instances, [2]Value{Uint64(SamplingStart + 1000*uint64(i)), Double(value)})
	}
	return r.withMetric(metric)
}

// Level is count samples of one value.
func Level(value float64, count int) []float64 { return slices.Repeat([]float64{value}, count) }
