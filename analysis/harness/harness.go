// Package harness writes a standalone CUDA program that launches one kernel once, and compiles it.
package harness

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/run/programs"
	"gpudiag/analysis/internal/run/runfolder"
)

// maxFolderName leaves room in a path for what follows the kernel's name.
const maxFolderName = 40

// Answer is a harness and how its build went.
type Answer struct {
	Summary      string     `json:"summary"`
	Status       string     `json:"status" jsonschema_description:"built; failed if nvcc refused it or made no such kernel; or not_built if there is no nvcc."`
	Errors       []string   `json:"errors,omitempty" jsonschema_description:"The compiler's first errors."`
	Arch         string     `json:"arch" jsonschema_description:"The target that it is compiled for."`
	Resources    *Resources `json:"resources,omitempty" jsonschema_description:"What the compiler gave the kernel."`
	OccupancyPct *float64   `json:"occupancy_pct,omitempty" jsonschema_description:"Theoretical, from those resources and the block."`
	BufferBytes  int64      `json:"buffer_bytes" jsonschema_description:"The device memory that the arguments take."`
	Program      string     `json:"program,omitempty" jsonschema_description:"The built program: the command for profile_ncu."`
	RunDir       string     `json:"run_dir" jsonschema_description:"The folder that this call took."`
	Files        []string   `json:"files" jsonschema_description:"The sources and the build script, relative to run_dir."`
	BuildCommand string     `json:"build_command" jsonschema_description:"Quoted for a POSIX shell. build.sh does the same."`
	Log          string     `json:"log,omitempty" jsonschema_description:"The file with the compiler's output."`
	analysis.Notes
}

// Create writes the harness into a new run folder, and compiles it if nvcc is there. It never runs it.
// A build that fails is an answer, and not an error.
func Create(ctx context.Context, request Request) (Answer, error) {
	p, err := request.plan(ctx)
	if err != nil {
		return Answer{}, err
	}
	nvcc, noNvcc := programs.Nvcc.Find(ctx)
	if err := ctx.Err(); err != nil {
		return Answer{}, err
	}
	folder, err := p.takeFolder(nvcc)
	if err != nil {
		return Answer{}, err
	}
	command := p.buildCommand(cmp.Or(nvcc.Path, "nvcc"))
	names, err := p.write(ctx, harnessFolder(folder), command)
	if err != nil {
		return Answer{}, err
	}
	answer := Answer{Arch: p.Arch, RunDir: folder.Path, BuildCommand: "cd " + phrase.ShellLine(harnessFolder(folder)) + " && " + phrase.ShellLine(command...)}
	for _, name := range names {
		answer.Files = append(answer.Files, "harness/"+name)
	}
	for _, bound := range p.bindings {
		answer.BufferBytes += bound.bytes
	}
	if noNvcc != nil {
		p.describeUnbuilt(&answer, noNvcc)
		return answer, nil
	}
	built, err := p.compile(ctx, folder, command)
	if err != nil {
		return Answer{}, err
	}
	p.describeBuild(&answer, built)
	return answer, nil
}

func harnessFolder(folder *runfolder.Folder) string { return filepath.Join(folder.Path, "harness") }

func (p *plan) takeFolder(nvcc programs.Installed) (*runfolder.Folder, error) {
	cwd, err := os.Getwd()
	if err != nil {
		return nil, input.PathError(".", err)
	}
	name := cmp.Or(input.ExpandHome(p.RunDir), p.function[:min(len(p.function), maxFolderName)]+"_harness")
	wanted := name
	if !filepath.IsAbs(name) {
		wanted = filepath.Join(cwd, name)
	}
	if err := checkForNvcc(wanted, "", "Point run_dir"); err != nil {
		return nil, err
	}
	record := runfolder.Record{Tool: "create_harness", Versions: map[string]string{}, Cwd: cwd}
	if nvcc.Version != "" {
		record.Versions["nvcc"] = nvcc.Version
	}
	return runfolder.Create(cwd, name, record)
}
