package tools

import (
	"context"

	"gpudiag/analysis/workload"
)

type listWorkloadsArgs struct {
	Dataset    string `json:"dataset,omitempty" jsonschema_description:"The folder that holds definitions/ and workloads/. Default: FIB_DATASET_PATH."`
	Definition string `json:"definition,omitempty" jsonschema_description:"A definition's name. A part of names, or an op_type, lists those that match."`
	Filter     string `json:"filter,omitempty" jsonschema_description:"Conditions on axes that must all hold, such as batch_size>=16,num_pages<1000."`
	UUID       string `json:"uuid,omitempty" jsonschema_description:"One workload, or the start of its uuid, whose inputs to give."`
	Limit      int    `json:"limit,omitempty" jsonschema:"minimum=1,default=20" jsonschema_description:"How many definitions or workloads to list."`
	Offset     int    `json:"offset,omitempty" jsonschema:"minimum=0" jsonschema_description:"How many to pass over."`
}

var listWorkloads = declare(about{
	name:  "list_workloads",
	title: "Browse the real workloads of a flashinfer-trace dataset",
	description: "Browse a flashinfer-trace dataset, to profile a kernel on real shapes and not on made-up ones. " +
		"With only dataset it lists the definitions. " +
		"With definition it gives the spread of each axis and up to three workloads to profile. " +
		"With uuid it gives that workload's inputs, in the form that a harness takes. It needs no GPU.",
	effects:    readsFiles,
	positional: "dataset",
	example:    "flashinfer-trace --definition rmsnorm_h128 --filter 'batch_size>=1024'",
}, func(ctx context.Context, args listWorkloadsArgs) (workload.Answer, error) {
	return workload.List(ctx, workload.Query(args))
})
