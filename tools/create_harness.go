package tools

import (
	"context"
	"time"

	"gpudiag/analysis/harness"
)

type createHarnessArgs struct {
	Source      string             `json:"source" jsonschema_description:"The .cu or .cuh file that defines the kernel. It is copied, and a main in it is set aside."`
	Kernel      string             `json:"kernel" jsonschema_description:"The __global__ function, with its namespaces and template arguments, such as ops::rmsnorm<__half, 128>."`
	Grid        []int64            `json:"grid" jsonschema:"minItems=1" jsonschema_description:"Blocks in x, y and z, such as [132]."`
	Block       []int64            `json:"block" jsonschema:"minItems=1" jsonschema_description:"Threads in x, y and z, such as [256]."`
	SharedBytes int                `json:"shared_bytes,omitempty" jsonschema:"minimum=0" jsonschema_description:"Dynamic shared memory for each block."`
	Arguments   []harness.Argument `json:"arguments,omitempty" jsonschema_description:"One for each of the kernel's parameters, in order: a buffer such as {\"name\":\"x\",\"dtype\":\"float16\",\"shape\":[64,128]}, or a scalar such as {\"name\":\"n\",\"value\":\"64\"}. list_workloads gives a workload's in this form."`
	Arch        string             `json:"arch,omitempty" jsonschema_description:"The GPU that will run it, such as sm_80, sm_90a or 9.0. Default: this machine's."`
	Seed        uint64             `json:"seed,omitempty" jsonschema:"minimum=0,default=0" jsonschema_description:"For the random inputs."`
	ExtraArgs   []string           `json:"extra_args,omitempty" jsonschema_description:"More options for nvcc, one word each and with absolute paths, such as [\"-I/src/cutlass/include\",\"--use_fast_math\"]. Pass those of the real build."`
	RunDir      string             `json:"run_dir,omitempty" jsonschema_description:"A name for the new folder under ./profile, or a path. One that is in use gets a number added; nothing is overwritten."`
	TimeoutS    float64            `json:"timeout_s,omitempty" jsonschema:"minimum=0.01,maximum=86400,default=600" jsonschema_description:"Seconds after which the build is stopped."`
}

// Its effects are those of a user's program, because nvcc's options can name one.
var createHarness = declare(about{
	name:  "create_harness",
	title: "Write and compile a standalone harness for one kernel",
	description: "Write a small CUDA program that launches one kernel once, " +
		"with seeded random inputs or real ones from safetensors, and compile it with -lineinfo. " +
		"Use it to profile a kernel apart from its framework, then pass the program to profile_ncu. " +
		"The compiler checks the arguments against the kernel's parameters, and the answer gives its registers, " +
		"stack and spills. It needs no GPU and does not run the kernel. " +
		"Without nvcc it writes the files and the build command.",
	effects:    runsUsersProgram,
	positional: "source",
	example: `scale.cu --kernel 'scale<float>' --grid 4096 --block 256 --arch sm_90 ` +
		`--arguments '[{"name":"x","dtype":"float32","shape":[1048576]},{"name":"by","value":"0.5"}]'`,
}, func(ctx context.Context, args createHarnessArgs) (harness.Answer, error) {
	return harness.Create(ctx, harness.Request{
		Source:      args.Source,
		Kernel:      args.Kernel,
		Grid:        args.Grid,
		Block:       args.Block,
		SharedBytes: args.SharedBytes,
		Arguments:   args.Arguments,
		Arch:        args.Arch,
		Seed:        args.Seed,
		ExtraArgs:   args.ExtraArgs,
		RunDir:      args.RunDir,
		Timeout:     time.Duration(args.TimeoutS * float64(time.Second)),
	})
})
