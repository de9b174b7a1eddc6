package trt

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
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
	remedy  func(*build) string
}

// knownFailures are tried in order, on each error in turn.
var knownFailures = []knownFailure{
	{regexp.MustCompile(`(?i)unknown option`), unknownOptionRemedy},
	{
		regexp.MustCompile(`(?i)(could not|cannot|failed to) open (file|engine)|error opening|` +
			`input file cannot be found|model missing`),
		always("The model or engine was not found. Check its path, relative to where trtexec runs."),
	},
	{
		regexp.MustCompile(`(?i)(unable to|could not) (open|load) (plugin )?library`),
		always("A library could not be loaded. Install the last one named, or add its folder to LD_LIBRARY_PATH."),
	},
	{
		regexp.MustCompile(`(?i)plugin(creator)? (was )?not found|could not find plugin|cannot find plugin|` +
			`no importer registered`),
		missingPluginRemedy,
	},
	{regexp.MustCompile(`(?i)out ?of ?memory|insufficient (workspace|memory)`), outOfMemoryRemedy},
	{
		regexp.MustCompile(`(?i)could not find any implementation`),
		always("No tactic could run the node. Run again with --verbose to see why each was skipped: " +
			"usually too little workspace, or an unsupported data type."),
	},
	{
		regexp.MustCompile(`(?i)version tag|magicTag|plan file is (not compatible|generated on an incompatible)|` +
			`serialization`),
		always("The engine was built by another TensorRT version or for another GPU, or is damaged. " +
			"Rebuild it on this machine."),
	},
	{
		regexp.MustCompile(`(?i)optimization profile|explicit shapes|dynamic dimensions`),
		always("The shapes do not fit the model. Give --minShapes, --optShapes and --maxShapes for each dynamic " +
			"input, none for a static one, and --shapes within that range."),
	},
	{
		regexp.MustCompile(`(?i)cannot create DLA engine`),
		always("This machine has no such DLA core. Choose another with --useDLACore, or leave that flag out."),
	},
	{regexp.MustCompile(`(?i)\bDLA\b`), unsupportedOnDLARemedy},
	{
		regexp.MustCompile(`(?i)driver version|no CUDA-capable|CUDA initialization`),
		always("CUDA could not start. Check the GPU and the driver with check_environment."),
	},
}

func unknownOptionRemedy(b *build) string {
	const remedy = "This trtexec does not have that flag. See trtexec --help."
	if b.version.Before(11, 0) {
		return remedy
	}
	return remedy + " TensorRT 11 has no --fp16, --int8 or --best, and takes the types from the ONNX model."
}

func missingPluginRemedy(b *build) string {
	return fmt.Sprintf("A node has no implementation in TensorRT. Load its plugin with %s, "+
		"or replace the node in the model.", b.optionForVersion(10, 0, "--staticPlugins", "--plugins"))
}

func outOfMemoryRemedy(b *build) string {
	flag := b.optionForVersion(8, 4, "--memPoolSize=workspace:4096", "--workspace=4096")
	return fmt.Sprintf("Out of memory. Free GPU memory or reduce the largest shapes. "+
		"If the workspace is too small, raise it with %s (in MiB).", flag)
}

func unsupportedOnDLARemedy(b *build) string {
	const cause = "The DLA cannot run part of the model. "
	if slices.Contains(b.setup.Arguments, "--allowGPUFallback") {
		return cause + "Find that part with --verbose, and replace it or keep it on the GPU."
	}
	return cause + "Add --allowGPUFallback, and build in FP16 or INT8."
}

// parseFailure comes last, since the parser says that it failed before it says why.
var parseFailure = regexp.MustCompile(`(?i)pars(e|ing)\b`)

// nodeBeingParsed is the error that says where the parser stopped. The next one says why.
const nodeBeingParsed = "While parsing node"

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
	failed := "trtexec failed" + stageClauses[f.Stage]
	switch {
	case len(f.Errors) == 0:
		return failed + ". The log does not say why: errors go to stderr, which was not saved."
	case len(f.Errors) > 1 && strings.Contains(f.Errors[0], nodeBeingParsed):
		return failed + ": " + f.Errors[0] + " " + f.Errors[1]
	}
	return failed + ": " + f.Errors[0]
}

var stageClauses = map[string]string{
	"parsing":   " while parsing the model",
	"building":  " while building the engine",
	"loading":   " while loading the engine or setting up the inference",
	"inference": " during inference",
}

func (b *build) failureRemedy() string {
	for _, message := range b.setup.Errors {
		for _, known := range knownFailures {
			if known.pattern.MatchString(message) {
				return known.remedy(b)
			}
		}
	}
	if slices.ContainsFunc(b.setup.Errors, parseFailure.MatchString) {
		return "The ONNX model could not be imported. Run polygraphy surgeon sanitize --fold-constants on it, " +
			"or replace the node that the errors name."
	}
	command := b.trtexec(b.setup.Loaded == "")
	return "Run it again with verbose output and stderr saved: " + command.with("--verbose")
}
