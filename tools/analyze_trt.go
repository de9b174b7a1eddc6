package tools

import (
	"context"

	"gpudiag/analysis/trt"
)

// trtSourceArgs name the files of one build, or a folder of builds.
type trtSourceArgs struct {
	trtPairArgs
	Log       string `json:"log,omitempty" jsonschema_description:"Path of trtexec's output. It gives the latency, the version and any build failure, and may hold layers and a profile too."`
	Times     string `json:"times,omitempty" jsonschema_description:"Path of the file from trtexec --exportTimes, or of TREx's profile.metadata.json."`
	Folder    string `json:"folder,omitempty" jsonschema_description:"Instead of the files: a folder with those of one build or several."`
	Label     string `json:"label,omitempty" jsonschema_description:"Which of the folder's builds to analyse. Default: the fastest."`
	ModelName string `json:"model_name,omitempty" jsonschema_description:"What to call the model."`
	Config    string `json:"config,omitempty" jsonschema_description:"Path of the model's Hugging Face config.json. Default: one beside the files."`
	trtReadingArgs
}

func (a trtSourceArgs) source() trt.Source {
	return trt.Source{
		Layers: a.Layers, Profile: a.Profile, Log: a.Log, Times: a.Times, Folder: a.Folder, Label: a.Label,
		ModelName: a.ModelName, Config: a.Config, Version: a.TRTVersion, OptimizationProfile: a.OptimizationProfile,
	}
}

type analyzeTRTArgs struct {
	trtSourceArgs
	Limit       int `json:"limit,omitempty" jsonschema:"minimum=1,default=5" jsonschema_description:"How many hot layers to list, if the answer has room."`
	Offset      int `json:"offset,omitempty" jsonschema:"minimum=0" jsonschema_description:"How many hot layers to skip."`
	MaxFindings int `json:"max_findings,omitempty" jsonschema:"minimum=1,maximum=16,default=5" jsonschema_description:"How many findings to give, if the answer has room."`
}

var analyzeTRT = declare(about{
	name:  "analyze_trt",
	title: "Analyse a TensorRT engine",
	description: "Say why a TensorRT engine is slow, from any of its layer info, profile, " +
		"times file and trtexec log (TensorRT 8 to 11), or from a folder of them. " +
		"It gives findings ranked by the time that a fix can save (reformats, unfused Q/DQ or attention, " +
		"precision fallback, enqueue- or transfer-bound and more), with facts apart from hypotheses; " +
		"the hot layers with their ONNX nodes; time by type and precision; " +
		"and the layer sum beside the measured latency. It also explains a failed build. " +
		"Files of different builds are refused, and next_steps has the trtexec command for whatever is missing. " +
		"It needs no GPU and no TensorRT.",
	effects:    readsFiles,
	positional: "folder",
	example:    "--layers layers.json --profile profile.json --log trtexec.log",
}, func(ctx context.Context, args analyzeTRTArgs) (trt.Analysis, error) {
	return trt.Analyze(ctx, args.source(), trt.Extent{
		Offset:   args.Offset,
		Limit:    args.Limit,
		Findings: args.MaxFindings,
	})
})
