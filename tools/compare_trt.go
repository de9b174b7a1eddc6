package tools

import (
	"context"

	"gpudiag/analysis/trt"
)

type compareTRTArgs struct {
	BaselineLayers   string `json:"baseline_layers,omitempty" jsonschema_description:"Path of the layer info from before the change. Without it, layers are aligned by their names alone."`
	BaselineProfile  string `json:"baseline_profile" jsonschema:"minLength=1" jsonschema_description:"Path of its profile."`
	CandidateLayers  string `json:"candidate_layers,omitempty" jsonschema_description:"Path of the layer info from after the change."`
	CandidateProfile string `json:"candidate_profile" jsonschema:"minLength=1" jsonschema_description:"Path of its profile."`
	BaselineTimes    string `json:"baseline_times,omitempty" jsonschema_description:"Path of the baseline's times file, trtexec log or TREx metadata, for the speed-up of whole inferences."`
	CandidateTimes   string `json:"candidate_times,omitempty" jsonschema_description:"The same for the candidate."`
	Limit            int    `json:"limit,omitempty" jsonschema:"minimum=1,default=10" jsonschema_description:"How many changes to list, if the answer has room."`
	Offset           int    `json:"offset,omitempty" jsonschema:"minimum=0" jsonschema_description:"How many changes to skip."`
}

var compareTRT = declare(about{
	name:  "compare_trt",
	title: "Compare two TensorRT engines",
	description: "Say why one TensorRT engine is faster or slower than another, such as INT8 against FP16, " +
		"or before and after a change. " +
		"It aligns their layers through ONNX nodes and shapes, and splits the difference into matched layers, " +
		"precision changes, lost or gained fusions, and added or removed reformats. " +
		"It lists the largest changes, and warns when batch sizes or conditions differ.",
	effects: readsFiles,
	example: "--baseline_layers layers_fp16.json --baseline_profile profile_fp16.json --candidate_layers " +
		"layers_int8.json --candidate_profile profile_int8.json",
}, func(ctx context.Context, args compareTRTArgs) (trt.Comparison, error) {
	baseline := trt.Source{Layers: args.BaselineLayers, Profile: args.BaselineProfile, Times: args.BaselineTimes}
	candidate := trt.Source{Layers: args.CandidateLayers, Profile: args.CandidateProfile, Times: args.CandidateTimes}
	return trt.Compare(ctx, baseline, candidate, args.Offset, args.Limit)
})
