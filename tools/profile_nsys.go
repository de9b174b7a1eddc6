package tools

import (
	"context"

	"gpudiag/analysis/capture"
)

type profileNsysArgs struct {
	programArgs
	DelayS     float64  `json:"delay_s,omitempty" jsonschema:"minimum=0,maximum=86400" jsonschema_description:"Seconds to let the program run before tracing starts."`
	DurationS  float64  `json:"duration_s,omitempty" jsonschema:"minimum=0,maximum=86400" jsonschema_description:"Seconds to trace, after which the program is ended. Default: until it ends."`
	GPUMetrics bool     `json:"gpu_metrics,omitempty" jsonschema_description:"Also sample the GPU's counters, to tell compute from memory. It needs Turing or later, and the same permission as ncu."`
	RunDir     string   `json:"run_dir,omitempty" jsonschema_description:"A name for the new folder under cwd/profile, or a path. One that is in use gets a number added; nothing is overwritten."`
	ExtraArgs  []string `json:"extra_args,omitempty" jsonschema_description:"More options for nsys profile, one word each, such as [\"--trace=cuda,nvtx,mpi\"]. They replace gpudiag's defaults."`
}

var profileNsys = declare(about{
	name:  "profile_nsys",
	title: "Trace a program with Nsight Systems",
	description: "Run a program under Nsight Systems (nsys) and say where its time goes, as analyze_timeline does. " +
		"Use it first when a whole program is slow and there is no capture yet; it needs nsys and an NVIDIA GPU. " +
		"It traces CUDA and NVTX, with the kernels inside CUDA graphs. " +
		"For a long program, pass delay_s and duration_s. " +
		"Under a launcher such as mpirun or srun, each rank writes its own report and the ranks are compared. " +
		"The report and the program's output go to a new folder, profile/<name>/. " +
		"A report contains the program's environment variables, secrets included.",
	effects:    runsUsersProgram,
	positional: "command",
	example:    "--delay_s 30 --duration_s 5 -- python3 train.py",
}, func(ctx context.Context, args profileNsysArgs) (capture.NsysProfile, error) {
	return capture.ProfileNsys(ctx, capture.NsysRequest{
		Target:     args.target(),
		Delay:      durationOf(args.DelayS),
		Duration:   durationOf(args.DurationS),
		GPUMetrics: args.GPUMetrics,
		RunDir:     args.RunDir,
		ExtraArgs:  args.ExtraArgs,
	})
})
