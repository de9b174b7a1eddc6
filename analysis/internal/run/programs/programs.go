// Package programs finds NVIDIA's command-line programs and their versions.
package programs

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/run/process"
	"gpudiag/internal/seen"
)

// Program says how to find and recognise one program.
type Program struct {
	Name    string
	product string
	// folders are globs of its usual install folders, best first.
	folders     []string
	versionFlag string
	// versionPattern matches only this program's output, with the version as its group.
	versionPattern *regexp.Regexp
}

// Installed is a program that was found, and that identified itself.
type Installed struct{ Path, Version string }

// The programs that gpudiag runs or recommends.
var (
	Ncu = Program{
		Name:           "ncu",
		product:        "Nsight Compute",
		versionFlag:    "--version",
		versionPattern: regexp.MustCompile(`(?s)Nsight Compute.*?Version (\d[\d.]*)`),
		folders: []string{
			"/opt/nvidia/nsight-compute/*",
			"/usr/local/NVIDIA-Nsight-Compute*",
			"/usr/local/cuda*/nsight-compute*",
			"/usr/lib/nsight-compute",
			"$ProgramFiles/NVIDIA Corporation/Nsight Compute*/target/windows-desktop-*",
		},
	}
	Nsys = Program{
		Name:           "nsys",
		product:        "Nsight Systems",
		versionFlag:    "--version",
		versionPattern: regexp.MustCompile(`Nsight Systems version (\d[\d.]*)`),
		folders: []string{
			"/opt/nvidia/nsight-systems/*/bin",
			"/opt/nvidia/nsight-systems-cli/*/bin",
			"$ProgramFiles/NVIDIA Corporation/Nsight Systems*/target-windows-x64",
		},
	}
	Nvcc = Program{
		Name:           "nvcc",
		product:        "the CUDA Toolkit",
		versionFlag:    "--version",
		versionPattern: regexp.MustCompile(`, V(\d[\d.]*)`),
	}
	Nvdisasm = Program{
		Name:           "nvdisasm",
		product:        "the CUDA Toolkit",
		versionFlag:    "--version",
		versionPattern: regexp.MustCompile(`(?s)CUDA disassembler.*?, V(\d[\d.]*)`),
	}
	Trtexec = Program{
		Name:           "trtexec",
		product:        "TensorRT",
		versionFlag:    "--help",
		versionPattern: regexp.MustCompile(`TensorRT\.trtexec(?: \[TensorRT v(\d+)\])?`),
		folders: []string{
			"/usr/src/tensorrt/bin",
			"/opt/tensorrt/bin",
			"/usr/local/TensorRT*/bin",
			"/opt/TensorRT*/bin",
		},
	}
)

// Setting is the environment variable that names the program's path.
func (p Program) Setting() string { return "GPUDIAG_" + strings.ToUpper(p.Name) }

// Find returns the program that the setting names, or else the first on PATH or in the usual folders.
// It runs each candidate, because the name alone is not enough: npm-check-updates installs an `ncu` too.
func (p Program) Find(ctx context.Context) (installed Installed, err error) {
	if path := os.Getenv(p.Setting()); path != "" {
		installed, err = p.fromSetting(ctx, path)
	} else {
		installed, err = p.search(ctx)
	}
	if err != nil {
		seen.Volatile(ctx) // it may be installed by the next call
	}
	return installed, err
}

func (p Program) fromSetting(ctx context.Context, path string) (Installed, error) {
	installed, ok := p.identify(ctx, absolute(path))
	if ok || ctx.Err() != nil {
		return installed, ctx.Err()
	}
	return Installed{}, analysis.Errorf(analysis.ToolMissing,
		"%s is set to %q, which is not a working %s from %s. Correct it or unset it.",
		p.Setting(), path, p.Name, p.product)
}

func (p Program) search(ctx context.Context) (Installed, error) {
	rejected := ""
	for _, path := range candidates(p.Name, p.folders) {
		installed, ok := p.identify(ctx, path)
		if ok || ctx.Err() != nil {
			return installed, ctx.Err()
		}
		rejected = fmt.Sprintf(" (%s is another program, or failed to run)", path)
	}
	return Installed{}, analysis.Errorf(analysis.ToolMissing,
		"%s is not on PATH or in the usual install folders%s. "+
			"Install %s, or set %s to its path in the server's environment.",
		p.Name, rejected, p.product, p.Setting())
}

// identify runs the file at path, and reports whether it prints this program's version.
func (p Program) identify(ctx context.Context, path string) (Installed, bool) {
	output, _, err := process.Query(ctx, path, p.versionFlag)
	match := p.versionPattern.FindStringSubmatch(output)
	if err != nil || match == nil {
		return Installed{}, false
	}
	return Installed{Path: path, Version: unpackVersion(match[1])}, true
}

// unpackVersion adds the dots to TensorRT's packed version: v8601 is 8.6.1, and v100300 is 10.3.0.
func unpackVersion(version string) string {
	packed, err := strconv.Atoi(version)
	if err != nil {
		return version
	}
	majorUnit := 10_000
	if len(version) <= len("8601") { // before TensorRT 10, the minor version had one digit
		majorUnit = 1000
	}
	return fmt.Sprintf("%d.%d.%d", packed/majorUnit, packed%majorUnit/100, packed%100)
}
