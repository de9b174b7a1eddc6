package harness

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/run/steps"
)

const mainName = "harness.cu"

//go:embed support/*.h
var support embed.FS

// mainTemplate prefixes its own names, since the user's macros and names are in force around them.
const mainTemplate = `// Launches one kernel once. Written by gpudiag create_harness; edit it freely, and run build.sh again.
%[1]s#include "support/launch.h"

#define main gpudiag_unused_main  // the source may be a whole program
#include "%[2]s"
#undef main

using GpudiagLaunch = gpudiag::Launch<decltype(&%[3]s)>;
#ifndef GPUDIAG_NO_MARKER
template __global__ void gpudiag_marker<&%[3]s>();
#endif
static_assert(GpudiagLaunch::parameter_count == %[4]d, "arguments lists %[4]d, and the kernel has another number of parameters");

int main(int, [[maybe_unused]] char** gpudiag_argv) try {
  [[maybe_unused]] const std::uint64_t gpudiag_seed = %[5]dULL;
  GpudiagLaunch gpudiag_launch(&%[3]s);
%[6]s
  gpudiag_launch.run_once(dim3(%[7]s), dim3(%[8]s), %[9]d);
  return 0;
} catch (const std::exception& gpudiag_error) {
  return gpudiag::report(gpudiag_error);
}
`

var plainFileName = regexp.MustCompile(`^\w[\w.-]*$`)

// sourceCopy keeps the source's name where it can, since source lines in a profile are shown by it.
func (p *plan) sourceCopy() string {
	name := strings.TrimSuffix(strings.TrimSuffix(filepath.Base(p.Source), ".gz"), ".zst")
	if !plainFileName.MatchString(name) {
		name = "kernel.cu"
	}
	return "source/" + name
}

func (p *plan) mainText() string {
	var includes []string
	var body strings.Builder
	for i, bound := range p.bindings {
		if line := "#include <" + bound.header + ">\n"; bound.header != "" && !slices.Contains(includes, line) {
			includes = append(includes, line)
		}
		accepts := strings.ReplaceAll(bound.accepts, "PARAMETER", fmt.Sprintf("GpudiagLaunch::Parameter<%d>", i))
		fmt.Fprintf(&body, "\n  static_assert(%s,\n                %s);\n", accepts, stringLiteral(fmt.Sprintf("arguments[%d] (%s) %s", i, p.Arguments[i].Name, bound.complaint)))
		if bound.setter != "" {
			fmt.Fprintf(&body, "  gpudiag_launch.%s<%d>(%s);\n", bound.setter, i, bound.value)
		}
	}
	return fmt.Sprintf(mainTemplate, strings.Join(includes, ""), p.sourceCopy(), p.Kernel, len(p.bindings), p.Seed, body.String(), dimensions(p.Grid), dimensions(p.Block), p.SharedBytes)
}

// write fills the folder, and returns the names of the files.
func (p *plan) write(ctx context.Context, folder string, build []string) (names []string, err error) {
	add := func(name string, mode os.FileMode, content io.Reader) {
		if err == nil {
			names, err = append(names, name), writeNew(filepath.Join(folder, name), mode, content)
		}
	}
	add(mainName, 0o666, strings.NewReader(p.mainText()))
	add(p.sourceCopy(), 0o666, bytes.NewReader(p.sourceText))
	add("build.sh", 0o777, strings.NewReader("#!/bin/sh\ncd \"$(dirname \"$0\")\" && exec "+phrase.ShellLine(build...)+"\n"))
	for _, name := range []string{"support/launch.h", "support/buffers.h", "support/safetensors.h"} {
		text, readErr := support.ReadFile(name)
		err = errors.Join(err, readErr)
		add(name, 0o666, bytes.NewReader(text))
	}
	for _, tensor := range p.tensors {
		if err == nil && tensor.unpacked != "" && !slices.Contains(names, tensor.unpacked) {
			err = withStream(ctx, tensor.path, func(_ *input.File, stream *input.Stream) error {
				add(tensor.unpacked, 0o666, stream)
				return err
			})
		}
	}
	return names, err
}

func writeNew(path string, mode os.FileMode, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return steps.WriteError(path, err)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err == nil {
		_, err = io.Copy(file, content)
		err = errors.Join(err, file.Close())
	}
	if unreadable, ok := errors.AsType[*analysis.Error](err); ok {
		return unreadable
	}
	return steps.WriteError(path, err)
}
