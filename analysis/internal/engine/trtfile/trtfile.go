// Package trtfile reads the files that describe a TensorRT engine, in every dialect, and tells them apart by content.
package trtfile

import (
	"context"
	"errors"
	"regexp"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/engine/trtdata"
	"gpudiag/analysis/internal/input"
)

// maxRecords bounds each list. It is twenty times the layers of the largest engine that we test.
const maxRecords = 2_000_000

// Role is what a file is for.
type Role string

// The roles. The first four are also the names of the arguments that take such files.
const (
	Layers  Role = "layers"
	Profile Role = "profile"
	Times   Role = "times"
	Log     Role = "log"
	Config  Role = "config"
)

// Description names the role for a sentence.
func (r Role) Description() string { return roleDescriptions[r] }

var roleDescriptions = map[Role]string{
	Layers:  "layer info",
	Profile: "a profile",
	Times:   "a times file",
	Log:     "a trtexec log",
	Config:  "a Hugging Face config",
}

// Contents is all that one file holds. A log can hold every part. Calls share it, so nothing may change it.
type Contents struct {
	Path    string
	Role    Role
	Engine  *trtdata.Engine
	Profile *trtdata.Profile
	Timing  *trtdata.Timing
	Setup   *trtdata.Setup
	Config  *trtdata.ModelConfig
	// Warnings say what was repaired or left out.
	Warnings []string
}

// MemoryBytes estimates the heap that the contents keep alive.
func (c *Contents) MemoryBytes() int64 {
	bytes := int64(2 << 10) // the timing, the config and the warnings
	if c.Engine != nil {
		bytes += c.Engine.MemoryBytes()
	}
	if c.Profile != nil {
		bytes += c.Profile.MemoryBytes()
	}
	if c.Setup != nil {
		bytes += c.Setup.MemoryBytes()
	}
	return bytes
}

// ForeignError is the error for a file that another tool reads.
type ForeignError struct{ error }

func (e ForeignError) Unwrap() error { return e.error }

// errUnrelated is what a reader returns for well-formed content that is not about TensorRT.
var errUnrelated = errors.New("not a TensorRT file")

// jsonStart keeps the timestamp that opens a log line from being taken for an array.
var jsonStart = regexp.MustCompile(`^(\{|\[\s*([{"\]]|$))`)

// Read reads a file of any role. In a server, the contents of a large one are kept. Every error has a code.
func Read(ctx context.Context, path string) (*Contents, error) {
	return input.Load(ctx, path, parse)
}

func parse(ctx context.Context, file *input.File) (contents *Contents, err error) {
	const wanted = "TensorRT layer info, a profile, a times file or a trtexec log"
	switch kind := file.Kind(); {
	case kind.IsForAnotherTool(input.TRTFile):
		return nil, ForeignError{file.WrongKind(wanted)}
	case kind != input.TRTFile && !kind.MayHoldOutput():
		err = errUnrelated
	case jsonStart.MatchString(file.HeadText()):
		contents, err = readJSON(ctx, file)
	default:
		contents, err = readLog(ctx, file)
	}
	switch {
	case errors.Is(err, errUnrelated) && file.Kind() == input.TRTFile:
		return nil, analysis.Errorf(analysis.UnsupportedFormat,
			"%s has TensorRT's keys, but not the layout of %s. "+
				"Pass the file as trtexec wrote it, with nothing around it.",
			file.Path, wanted)
	case errors.Is(err, errUnrelated):
		return nil, file.WrongKind(wanted)
	case err != nil:
		return nil, err
	}
	contents.Path = file.Path
	if contents.Engine != nil {
		contents.Engine.Finish()
	}
	return contents, nil
}

func tooManyRecords(path string) error {
	return analysis.Errorf(analysis.TooLarge,
		"%s has more than %d layers, runs or values in one list. "+
			"Measure for a shorter time, or check that this is the right file.",
		path, maxRecords)
}
