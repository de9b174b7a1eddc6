package tools

import (
	"context"

	"gpudiag/analysis/capture"
)

type profileNcuArgs struct {
	programArgs
	Kernel      string   `json:"kernel,omitempty" jsonschema_description:"A regular expression on the kernel's name. Without it, the program runs once more to find the kernel with the most time."`
	LaunchSkip  *int     `json:"launch_skip,omitempty" jsonschema:"minimum=0" jsonschema_description:"How many launches of that kernel to pass over. Default: none, or as many as reach its longest if the survey chose it."`
	LaunchCount int      `json:"launch_count,omitempty" jsonschema:"minimum=1,default=1" jsonschema_description:"How many launches to profile."`
	Depth       string   `json:"depth,omitempty" jsonschema:"enum=quick,enum=full,default=quick" jsonschema_description:"quick collects what the class needs. full collects every section, with source counters and PM sampling, and replays each launch many more times."`
	NVTXRange   string   `json:"nvtx_range,omitempty" jsonschema_description:"Only launches inside the NVTX range with this name, or Domain@name."`
	RunDir      string   `json:"run_dir,omitempty" jsonschema_description:"A name for the new folder under cwd/profile, or a path. One that is in use gets a number added; nothing is overwritten."`
	ExtraArgs   []string `json:"extra_args,omitempty" jsonschema_description:"More options for ncu, one word each, such as [\"--cache-control\",\"none\"]."`
}

var profileNcu = declare(about{
	name:  "profile_ncu",
	title: "Profile a program with Nsight Compute",
	description: "Run a program under Nsight Compute (ncu) and diagnose its kernel, as analyze_ncu does. " +
		"Use it when there is no report yet; it needs ncu and an NVIDIA GPU. " +
		"Without kernel it runs the program twice: a cheap survey finds where the time goes, " +
		"and a second run profiles that kernel. " +
		"The report, the command lines and the program's output go to a new folder, profile/<name>/. " +
		"Captures run one at a time and can take minutes. Times under ncu are not benchmarks.",
	effects:    runsUsersProgram,
	positional: "command",
	example:    "--depth full -- python3 bench.py --size 4096",
}, func(ctx context.Context, args profileNcuArgs) (capture.NcuProfile, error) {
	return capture.ProfileNcu(ctx, capture.NcuRequest{
		Target: args.target(), Kernel: args.Kernel, LaunchSkip: args.LaunchSkip, LaunchCount: args.LaunchCount,
		Full: args.Depth == "full", NVTXRange: args.NVTXRange, RunDir: args.RunDir, ExtraArgs: args.ExtraArgs,
	})
})
