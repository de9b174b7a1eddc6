package capture

import (
	"strconv"
	"strings"
	"time"

	"gpudiag/analysis"
)

// nsysShortOptions are the one-letter forms, so that either form replaces our default.
var nsysShortOptions = map[string]string{
	"-b": "--backtrace", "-c": "--capture-range", "-d": "--duration", "-e": "--env-var", "-f": "--force-overwrite", "-h": "--help", "-n": "--inherit-environment",
	"-o": "--output", "-p": "--nvtx-capture", "-s": "--sample", "-t": "--trace", "-w": "--show-output", "-x": "--stop-on-exit", "-Y": "--start-later", "-y": "--delay",
}

// reservedNsysOptions would break a run folder's promises or our reading of the run. Each has what to use instead.
var reservedNsysOptions = []struct{ name, instead string }{
	{"--output", "run_dir"},
	{"--force-overwrite", "run_dir, which is always new"},
	{"--delay", "delay_s"},
	{"--duration", "duration_s"},
	{"--auto-report-name", "run_dir"},
	{"--start-later", "delay_s"},
	{"--command-file", "extra_args"},
	{"--help", "nsys by hand"},
}

// parseNsysArgs writes each option as one word, --name=value. Every option of nsys takes a value.
func parseNsysArgs(words []string) (parsed options, err error) {
	for ; len(words) > 0; words = words[1:] {
		name, value, joined := strings.Cut(words[0], "=")
		if long, ok := nsysShortOptions[words[0][:min(2, len(words[0]))]]; ok {
			name = long
			value = strings.TrimPrefix(words[0][2:], "=")
			joined = value != ""
		}
		if !joined && len(words) > 1 && !strings.HasPrefix(words[1], "-") {
			value = words[1]
			joined = true
			words = words[1:]
		}
		for _, reserved := range reservedNsysOptions {
			if len(name) > len("--") && strings.HasPrefix(reserved.name, name) { // nsys accepts any unique start of an option
				return nil, analysis.Errorf(analysis.InvalidArgument, "extra_args may not hold %s. Use %s instead.", name, reserved.instead)
			}
		}
		// Without its value, an option would take the program's name for one.
		if !joined || !strings.HasPrefix(name, "--") || name == "--" {
			return nil, analysis.Errorf(analysis.InvalidArgument, `%q in extra_args is not an option of nsys with its value. Write each as one element, as in ["--trace=cuda,nvtx,mpi"].`, name)
		}
		parsed = parsed.with(name + "=" + value)
	}
	return parsed, nil
}

// nsysOptions trace what the diagnosis reads, and spare the program the cost of CPU sampling.
// help is `nsys profile --help`, since an option that this version lacks is a fatal error.
func nsysOptions(request NsysRequest, extra options, help string) options {
	all := extra
	set := func(name, value string) {
		if !all.has(name) {
			all = all.with(name + "=" + value)
		}
	}
	set("--trace", "cuda,nvtx")
	set("--sample", "none")
	if strings.Contains(help, "--cpuctxsw") && !extra.has("--sample") {
		set("--cpuctxsw", "none")
	}
	// By default a graph launch is one opaque event. Versions without this option always trace its kernels.
	if strings.Contains(help, "--cuda-graph-trace") {
		set("--cuda-graph-trace", "node")
	}
	if request.GPUMetrics && !extra.has("--gpu-metrics-device") {
		name := "--gpu-metrics-device"
		devices := "all"
		if strings.Contains(help, name+"s") {
			name += "s"
		}
		if strings.Contains(help, "cuda-visible") {
			devices = "cuda-visible"
		}
		set(name, devices)
	}
	if request.Delay > 0 {
		set("--delay", inSeconds(request.Delay))
	}
	if request.Duration > 0 {
		set("--duration", inSeconds(request.Duration))
	}
	return all
}

func inSeconds(d time.Duration) string { return strconv.FormatFloat(d.Seconds(), 'f', -1, 64) }
