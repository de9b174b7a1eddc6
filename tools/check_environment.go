package tools

import (
	"context"

	"gpudiag/analysis/capture"
)

type checkEnvironmentArgs struct {
	Probe bool `json:"probe,omitempty" jsonschema_description:"Profile a tiny kernel to see whether a counter can really be read. Needs python3 or nvcc, and takes a few seconds."`
}

var checkEnvironment = declare(about{
	name:  "check_environment",
	title: "Check what this machine can capture",
	description: "Report where ncu, nsys, nvcc and trtexec are, their versions, and the GPUs. " +
		"Use it before a first capture, or after one has failed. " +
		"An installed ncu does not prove that profiling is allowed: " +
		"with probe it really reads a counter, and gives the remedy if it cannot.",
	effects: runsOwnPrograms,
	example: "--probe",
}, func(ctx context.Context, args checkEnvironmentArgs) (capture.Environment, error) {
	return capture.CheckEnvironment(ctx, args.Probe)
})
