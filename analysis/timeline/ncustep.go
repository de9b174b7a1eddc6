package timeline

import (
	"fmt"
	"strconv"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/trace/tracedata"
)

// typicalShare of the mean duration skips launches with a small input, and allows for jitter.
const typicalShare = 0.9

// ncuNextStep says how to profile a typical launch of the top kernel.
func (d *diagnosis) ncuNextStep(top nameTotal) string {
	if d.isAMD() {
		return "This is an AMD GPU, which ncu cannot profile. Profile the top kernel with ROCm's rocprof-compute."
	}
	if d.trace.Names[top.name] == "" {
		return "Call profile_ncu with your command and no kernel. " +
			"This file has no kernel names, and profile_ncu finds the top kernel itself."
	}

	filter := newKernelFilter(top.name, d.kernelNames())
	skip := d.launchesBefore(top, filter)
	step := fmt.Sprintf(`Profile the top kernel: call profile_ncu with your command and {"kernel":%q,"launch_skip":%d}`,
		filter.pattern, skip)
	if d.request.ReadOnly { // such a server has no profile_ncu
		step += ", or run: " + ncuCommand(filter, skip)
	}
	if others := len(filter.matches) - 1; others > 0 {
		step += fmt.Sprintf(" (the filter also matches %s, so check the kernel name in the result)",
			phrase.Count(others, "other instantiation", "other instantiations"))
	}
	return step
}

func (d *diagnosis) isAMD() bool {
	for _, thread := range d.gpu.submitters {
		firstCall := strings.TrimLeft(d.trace.Names[thread.Calls[0].Name], "_")
		if strings.HasPrefix(firstCall, "hip") {
			return true
		}
	}
	return strings.HasPrefix(d.gpu.Name, "AMD")
}

// kernelNames covers the whole capture, since ncu's filter does too.
func (d *diagnosis) kernelNames() map[tracedata.NameID]string {
	names := map[tracedata.NameID]string{}
	isListed := make([]bool, len(d.trace.Names)) // far faster than the map, for millions of launches
	for i := range d.gpu.Work {
		if w := &d.gpu.Work[i]; w.IsKernel() && !isListed[w.Name] {
			isListed[w.Name] = true
			names[w.Name] = d.trace.Names[w.Name]
		}
	}
	return names
}

// launchesBefore counts the launches that the filter matches before the window's first typical one of the top kernel.
func (d *diagnosis) launchesBefore(top nameTotal, filter kernelFilter) (count int) {
	for i := range d.gpu.Work {
		w := &d.gpu.Work[i]
		if !w.IsKernel() || !filter.matches[w.Name] {
			continue
		}
		ns, belongs := inside(d.window.spans, w.Span)
		if belongs && w.Name == top.name && float64(ns) >= typicalShare*top.meanNS() {
			break
		}
		count++
	}
	return count
}

func ncuCommand(filter kernelFilter, skip int) string {
	nameBase := "function"
	if filter.usesArguments {
		nameBase = "demangled"
	}
	return phrase.ShellLine("ncu", "--set", "full",
		"--kernel-name-base", nameBase, "--kernel-name", "regex:"+filter.pattern,
		"--launch-skip", strconv.Itoa(skip), "--launch-count", "1", "-o", "kernel", "PROGRAM")
}
