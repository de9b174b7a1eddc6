package tools

import (
	"context"

	"gpudiag/analysis/mismatch"
)

type inspectTensorsArgs struct {
	Path    string `json:"path" jsonschema:"minLength=1" jsonschema_description:"Path of a tensor dump: a file, or a folder of them."`
	Pattern string `json:"pattern,omitempty" jsonschema_description:"A regular expression on the tensor's name, in any case."`
	Limit   int    `json:"limit,omitempty" jsonschema:"minimum=1,default=25" jsonschema_description:"How many tensors to list, if the answer has room."`
	Offset  int    `json:"offset,omitempty" jsonschema:"minimum=0" jsonschema_description:"How many matching tensors to skip."`
}

var inspectTensors = declare(about{
	name:  "inspect_tensors",
	title: "List the tensors of a dump",
	description: "List the tensors in a dump with their types, shapes, statistics, " +
		"NaN and inf counts and first values. " +
		"Use it to see what a file holds, or which names bisect_mismatch has to pair. " +
		"It reads .npy files and folders, .npz, safetensors, torch.save, ONNX TensorProto, Polygraphy JSON, " +
		"and trtexec's exported outputs, raw bindings and debug tensors. A pickle is read as data and never run.",
	effects:    readsFiles,
	positional: "path",
	example:    "outputs.json --pattern 'layer.0'",
}, func(ctx context.Context, args inspectTensorsArgs) (mismatch.Contents, error) {
	return mismatch.Inspect(ctx, mismatch.InspectRequest{
		Path:    args.Path,
		Pattern: args.Pattern,
		Offset:  args.Offset,
		Limit:   args.Limit,
	})
})
