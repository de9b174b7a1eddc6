package timeline

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/trace/tracedata"
)

// typicalShare of the mean duration passes over launches with a small input, and allows for jitter.
const typicalShare = 0.9

func (k *inspection) handOver(top tally) string {
	callsHIP := func(t *tracedata.Thread) bool {
		return strings.HasPrefix(strings.TrimLeft(k.trace.Names[t.Calls[0].Name], "_"), "hip")
	}
	if strings.HasPrefix(k.gpu.Name, "AMD") || slices.ContainsFunc(k.feeders(), callsHIP) {
		return "This is an AMD GPU, which ncu cannot profile. Profile the top kernel with ROCm's rocprof-compute."
	}
	if k.trace.Names[top.name] == "" {
		return "Call profile_ncu with your command and no kernel. The file does not name its kernels, and that tool finds the top one."
	}
	names := map[tracedata.NameID]string{}
	for i := range k.gpu.Work {
		if w := &k.gpu.Work[i]; w.IsKernel() {
			names[w.Name] = k.trace.Names[w.Name]
		}
	}
	filter, matched := kernelFilter(top.name, names)
	step := fmt.Sprintf(`Profile the top kernel: call profile_ncu with your command and {"kernel":%s,"launch_skip":%d}`, strconv.Quote(filter), k.launchesBefore(top, matched))
	if k.request.ReadOnly {
		base := "demangled"
		if strings.HasPrefix(filter, "^") {
			base = "function"
		}
		step += ", or run: " + phrase.ShellLine("ncu", "--set", "full", "--kernel-name-base", base, "--kernel-name", "regex:"+filter,
			"--launch-skip", strconv.Itoa(k.launchesBefore(top, matched)), "--launch-count", "1", "-o", "kernel", "PROGRAM")
	}
	if len(matched) > 1 {
		step += fmt.Sprintf(" (the filter also fits %s of it, so check the name in that answer)", phrase.Count(len(matched)-1, "other form", "other forms"))
	}
	return step
}

// launchesBefore counts the launches that the filter matches before the window's first typical one of the top kernel.
func (k *inspection) launchesBefore(top tally, matched map[tracedata.NameID]bool) (count int) {
	for i := range k.gpu.Work {
		w := &k.gpu.Work[i]
		if !w.IsKernel() || !matched[w.Name] {
			continue
		}
		if ns, belongs := inside(k.window.spans, w.Span); w.Name == top.name && belongs && float64(ns) >= typicalShare*top.ns/float64(top.count) {
			break
		}
		count++
	}
	return count
}
