package tools

// trtPairArgs name the two files that describe an engine's layers.
type trtPairArgs struct {
	Layers  string `json:"layers,omitempty" jsonschema_description:"Path of the layer info: from trtexec --exportLayerInfo or --dumpLayerInfo, or from the engine inspector."`
	Profile string `json:"profile,omitempty" jsonschema_description:"Path of the layer times: from trtexec --exportProfile, a log with --dumpProfile, or a JSON object of names and samples in ms."`
}

// trtReadingArgs settle what TensorRT's files can leave open.
type trtReadingArgs struct {
	TRTVersion          string `json:"trt_version,omitempty" jsonschema_description:"TensorRT's version, such as 10.3, if there is no log to show it. Commands and advice then fit it."`
	OptimizationProfile *int   `json:"optimization_profile,omitempty" jsonschema:"minimum=0" jsonschema_description:"Which one to read from layer info that lists several. Default: the one that was profiled, or else 0."`
}
