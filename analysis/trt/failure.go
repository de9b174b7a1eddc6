package trt

import (
	"regexp"
	"slices"

	"gpudiag/analysis/internal/phrase"
)

// maxErrorLength keeps the node's name, which TensorRT puts at the end of a long message.
const maxErrorLength = 300

// Failure is a run of trtexec that did not finish.
type Failure struct {
	Stage  string   `json:"stage,omitempty" jsonschema_description:"The last that was begun: parsing, building, loading or inference."`
	Errors []string `json:"errors" jsonschema_description:"The log's first errors. Empty if standard error was not saved."`
}

// A knownFailure is a kind of error, with what to do about it.
type knownFailure struct {
	pattern *regexp.Regexp
	remedy  string
}

// knownFailures are tried in order, on each error in turn.
var knownFailures = []knownFailure{
	{regexp.MustCompile(`(?i)unknown option`), "This trtexec lacks that flag. TensorRT 11 has no --fp16, --int8 or --best, and takes the types from the ONNX model."},
	{regexp.MustCompile(`(?i)plugin (was )?not found|could not find plugin|cannot find plugin|no importer registered|UNSUPPORTED_NODE`),
		"A node has no implementation in TensorRT. Load its plugin with --plugins, or replace the node in the model."},
	{regexp.MustCompile(`(?i)out ?of ?memory|insufficient (workspace|memory)`), "Memory ran out. Free the GPU, lower the largest shapes, or raise the workspace with --memPoolSize=workspace:MiB."},
	{regexp.MustCompile(`(?i)could not find any implementation`),
		"No tactic could run the node named. Run again with --verbose and read why each was skipped: usually too little workspace, or a type that the node lacks."},
	{regexp.MustCompile(`(?i)version tag|magicTag|plan file is (not compatible|generated on an incompatible)|serialization`),
		"The engine was built by another TensorRT version or for another GPU, or is damaged. Build it again on this machine."},
	{regexp.MustCompile(`(?i)optimization profile|explicit shapes|dynamic dimensions`),
		"The shapes do not fit the model. Give --minShapes, --optShapes and --maxShapes for each dynamic input, none for a static one, and --shapes within that range."},
	{regexp.MustCompile(`(?i)\bDLA\b`), "A layer cannot run on the DLA. Add --allowGPUFallback, and build in FP16 or INT8."},
	{regexp.MustCompile(`(?i)driver|no CUDA-capable|CUDA initialization`), "CUDA could not start. Check the GPU and the driver with check_environment."},
	{regexp.MustCompile(`(?i)pars(e|ing)`), "The ONNX model could not be imported. Check its path, and try it after polygraphy surgeon sanitize --fold-constants."},
}

func (b *build) failure() *Failure {
	if !b.setup.Failed {
		return nil
	}
	failure := &Failure{Stage: b.setup.Stage}
	for _, message := range b.setup.Errors {
		failure.Errors = append(failure.Errors, phrase.Abridge(message, maxErrorLength))
	}
	return failure
}

func (f *Failure) sentence() string {
	failed := "trtexec failed" + map[string]string{
		"parsing": " while parsing the model", "building": " while building the engine", "loading": " after loading the engine", "inference": " during inference",
	}[f.Stage]
	if len(f.Errors) == 0 {
		return failed + ". The log does not say why: errors go to standard error, which it lacks."
	}
	return failed + ": " + f.Errors[0]
}

func (b *build) failureRemedy() string {
	for _, message := range b.setup.Errors {
		if at := slices.IndexFunc(knownFailures, func(known knownFailure) bool { return known.pattern.MatchString(message) }); at >= 0 {
			return knownFailures[at].remedy
		}
	}
	argv, _, fillIn := b.trtexec(b.setup.Loaded == "")
	return "Run it again, and keep the errors and the detail: " + phrase.ShellLine(append(argv, "--verbose")...) + toLog + fillIn
}
