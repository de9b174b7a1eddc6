package tools

import (
	"context"

	"gpudiag/analysis/ncu"
)

type analyzeNcuArgs struct {
	reportArgs
	Limit       int `json:"limit,omitempty" jsonschema:"minimum=1,maximum=100,default=10" jsonschema_description:"How many kernels to list."`
	Offset      int `json:"offset,omitempty" jsonschema:"minimum=0" jsonschema_description:"How many kernels to skip in that list."`
	MaxFindings int `json:"max_findings,omitempty" jsonschema:"minimum=1,maximum=16,default=5" jsonschema_description:"How many findings to give."`
}

var analyzeNcu = declare(about{
	name:  "analyze_ncu",
	title: "Analyse an Nsight Compute report",
	description: "Diagnose a CUDA kernel from an Nsight Compute report (.ncu-rep, .ncu-repz) " +
		"or from ncu's CSV or text output. " +
		"Use it to learn which kernels take the time, and what to change in one of them. " +
		"It lists the kernels by total time, and for one launch gives the bottleneck class and limiting unit; " +
		"findings, ranked by the time that a fix can save, each with its evidence, source line and action; " +
		"and figures for occupancy, block balance, stalls, tensor cores, timeline, memory and roofline. " +
		"It says so if a kernel is healthy. It needs no GPU and no NVIDIA software.",
	effects:    readsFiles,
	positional: "report",
	example:    "report.ncu-rep --kernel gemm",
}, func(ctx context.Context, args analyzeNcuArgs) (ncu.Analysis, error) {
	return ncu.Analyze(ctx, args.in(args.Report), ncu.Extent{
		Offset:   args.Offset,
		Limit:    args.Limit,
		Findings: args.MaxFindings,
	})
})
