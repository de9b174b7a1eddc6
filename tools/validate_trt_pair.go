package tools

import (
	"context"

	"gpudiag/analysis/trt"
)

type validateTRTPairArgs struct {
	trtPairArgs
	Folder string `json:"folder,omitempty" jsonschema_description:"Instead of the files: a folder. Its pairs are found by name (layers_X and profile_X, or X.graph.json and X.profile.json) and by content."`
	Limit  int    `json:"limit,omitempty" jsonschema:"minimum=1,default=20" jsonschema_description:"How many pairs to list, if the answer has room."`
	Offset int    `json:"offset,omitempty" jsonschema:"minimum=0" jsonschema_description:"How many pairs to skip."`
}

var validateTRTPair = declare(about{
	name:  "validate_trt_pair",
	title: "Check TensorRT layer info against its profile",
	description: "Check that TensorRT layer info and a profile are well formed and consistent with each other, " +
		"before trusting any number in them. " +
		"It checks the graph, the counts and percentages, and that every layer has its row: " +
		"two builds of one model share most names, and fail. " +
		"A broken or mismatched file gives status failed, with the line and column, " +
		"or the unmatched layers and their time. Pass the files unedited.",
	effects:    readsFiles,
	positional: "folder",
	example:    "--layers layers.json --profile profile.json",
}, func(ctx context.Context, args validateTRTPairArgs) (trt.Validation, error) {
	return trt.Validate(ctx, trt.Source{
		Layers:  args.Layers,
		Profile: args.Profile,
		Folder:  args.Folder,
	}, args.Offset, args.Limit)
})
