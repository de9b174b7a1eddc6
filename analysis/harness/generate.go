package harness

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/run/steps"
)

const (
	mainName        = "harness.cu"
	buildScriptName = "build.sh"
)

var (
	// mainTemplate prefixes its own names, since the user's macros and names are in force around them.
	//
	//go:embed harness.cu.tmpl
	mainTemplateText string
	mainTemplate     = template.Must(template.New(mainName).Parse(mainTemplateText))

	//go:embed support/launch.h
	launchHeader []byte
	//go:embed support/buffers.h
	buffersHeader []byte
	//go:embed support/safetensors.h
	safetensorsHeader []byte
)

var plainFileName = regexp.MustCompile(`^\w[\w.-]*$`)

// mainFields fill mainTemplate. Each is C++, or a name that has been validated.
type mainFields struct {
	Headers        []string
	Source, Kernel string
	Arguments      []argumentFields
	Seed           uint64
	Grid, Block    string
	SharedBytes    int
}

type argumentFields struct{ Check, Message, Setter, Value string }

// sourceCopyName keeps the source's name where it can, since a profile shows source lines under it.
func (p *plan) sourceCopyName() string {
	name := strings.TrimSuffix(filepath.Base(p.Source), ".gz")
	name = strings.TrimSuffix(name, ".zst")
	if !plainFileName.MatchString(name) {
		name = "kernel.cu"
	}
	return "source/" + name
}

func (p *plan) mainText() ([]byte, error) {
	fields := mainFields{
		Source:      p.sourceCopyName(),
		Kernel:      p.Kernel,
		Seed:        p.Seed,
		Grid:        dimensions(p.Grid),
		Block:       dimensions(p.Block),
		SharedBytes: p.SharedBytes,
	}
	for i, bound := range p.bindings {
		if bound.header != "" && !slices.Contains(fields.Headers, bound.header) {
			fields.Headers = append(fields.Headers, bound.header)
		}
		parameter := fmt.Sprintf("GpudiagLaunch::Parameter<%d>", i)
		message := fmt.Sprintf("arguments[%d] (%s) %s", i, p.Arguments[i].Name, bound.mismatch)
		fields.Arguments = append(fields.Arguments, argumentFields{
			Check:   strings.ReplaceAll(bound.check, "PARAMETER", parameter),
			Message: stringLiteral(message),
			Setter:  bound.setter,
			Value:   bound.value,
		})
	}
	var text bytes.Buffer
	err := mainTemplate.Execute(&text, fields)
	return text.Bytes(), err
}

func buildScript(command []string) []byte {
	return fmt.Appendf(nil, "#!/bin/sh\ncd \"$(dirname \"$0\")\" && exec %s\n", phrase.ShellLine(command...))
}

// writeFiles fills the folder, and returns the names of the files.
func (p *plan) writeFiles(ctx context.Context, folder string, buildCommand []string) (names []string, err error) {
	mainText, err := p.mainText()
	if err != nil {
		return nil, err
	}
	files := []struct {
		name    string
		mode    os.FileMode
		content []byte
	}{
		{mainName, 0o666, mainText},
		{p.sourceCopyName(), 0o666, p.sourceText},
		{buildScriptName, 0o777, buildScript(buildCommand)},
		{"support/launch.h", 0o666, launchHeader},
		{"support/buffers.h", 0o666, buffersHeader},
		{"support/safetensors.h", 0o666, safetensorsHeader},
	}
	for _, file := range files {
		if err := writeNew(filepath.Join(folder, file.name), file.mode, bytes.NewReader(file.content)); err != nil {
			return nil, err
		}
		names = append(names, file.name)
	}

	unpacked, err := p.unpackTensors(ctx, folder)
	return append(names, unpacked...), err
}

// unpackTensors writes a plain copy of each compressed input, and returns the names of the copies.
func (p *plan) unpackTensors(ctx context.Context, folder string) (names []string, err error) {
	for _, bound := range p.bindings {
		tensor := bound.tensor
		if tensor == nil || tensor.unpackedName == "" || slices.Contains(names, tensor.unpackedName) {
			continue
		}
		err := withStream(ctx, tensor.path, func(_ *input.File, stream *input.Stream) error {
			return writeNew(filepath.Join(folder, tensor.unpackedName), 0o666, stream)
		})
		if err != nil {
			return nil, err
		}
		names = append(names, tensor.unpackedName)
	}
	return names, nil
}

func writeNew(path string, mode os.FileMode, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return steps.WriteError(path, err)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return steps.WriteError(path, err)
	}
	_, err = io.Copy(file, content)
	err = errors.Join(err, file.Close())
	if readErr, ok := errors.AsType[*analysis.Error](err); ok { // only reading gives errors a code
		return readErr
	}
	return steps.WriteError(path, err)
}
