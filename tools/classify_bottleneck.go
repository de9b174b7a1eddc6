package tools

import (
	"context"

	"gpudiag/analysis"
	"gpudiag/analysis/ncu"
	"gpudiag/analysis/triage"
)

type classifyBottleneckArgs struct {
	Path string `json:"path,omitempty" jsonschema_description:"Path of an Nsight Compute report or export; of a timeline (Nsight Systems or PyTorch) or a folder with one for each rank; or of a trtexec log, times file or profile."`
	launchArgs
	SMPct     *float64 `json:"sm_pct,omitempty" jsonschema:"minimum=0,maximum=100" jsonschema_description:"Instead of path: ncu's Compute (SM) Throughput, in percent."`
	MemoryPct *float64 `json:"memory_pct,omitempty" jsonschema:"minimum=0,maximum=100" jsonschema_description:"With sm_pct: ncu's Memory Throughput, in percent. This is not DRAM Throughput."`
	DRAMPct   *float64 `json:"dram_pct,omitempty" jsonschema:"minimum=0,maximum=100" jsonschema_description:"With those two, if known: ncu's DRAM Throughput, in percent."`
}

// classifyBottleneck is offered by a read-only server too, which may not run nsys to export a report.
func classifyBottleneck(readOnly bool) tool {
	return declare(about{
		name:  "classify_bottleneck",
		title: "Say what limits GPU code",
		description: "Start here when asked why GPU code is slow. Give path, or else sm_pct and memory_pct. " +
			"For a kernel (an Nsight Compute report, or ncu's CSV or text output) the class is compute, memory, " +
			"balanced, latency (neither side is busy) or underfilled (the grid is too small). " +
			"For a timeline (Nsight Systems or PyTorch) it is kernel, launch, sync, host, transfer or communication. " +
			"For a TensorRT engine (a trtexec log, times file or profile) it is kernel, launch or transfer. " +
			"It is unknown if the input cannot tell; next_steps then says what to capture. " +
			"It comes with the limiting unit, a confidence, the evidence and the next experiment. " +
			"It needs no GPU, and only a .nsys-rep or .qdrep needs nsys.",
		effects:    readsFiles,
		positional: "path",
		example:    "report.ncu-rep",
	}, func(ctx context.Context, args classifyBottleneckArgs) (analysis.Classification, error) {
		var problem string
		hasNumbers := args.SMPct != nil || args.MemoryPct != nil || args.DRAMPct != nil
		switch {
		case args.Path != "" && hasNumbers:
			problem = "both path and percentages were given"
		case args.Path != "":
			return triage.Classify(ctx, triage.Request{
				Path:     args.Path,
				ID:       args.ID,
				Kernel:   args.Kernel,
				ReadOnly: readOnly,
			})
		case !hasNumbers:
			problem = "there is nothing to classify"
		case args.ID != nil || args.Kernel != "":
			problem = "id and kernel choose a launch in a file, and no path was given"
		default:
			return ncu.ClassifyNumbers(args.SMPct, args.MemoryPct, args.DRAMPct), nil
		}
		return analysis.Classification{}, analysis.Errorf(analysis.InvalidArgument,
			"%s. Pass either path, or sm_pct and memory_pct.", problem)
	})
}
