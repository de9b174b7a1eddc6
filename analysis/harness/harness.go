// Package harness writes a standalone CUDA program that launches one kernel once, and compiles it.
package harness

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/run/programs"
	"gpudiag/analysis/internal/run/runfolder"
)

// maxFolderName leaves room in a path for what follows the kernel's name.
const maxFolderName = 40

// harnessFolderName is the part of a run folder with the sources and the program.
const harnessFolderName = "harness"

// Create writes the harness into a new run folder, and compiles it if nvcc is there. It never runs it.
// A build that fails is an answer, and not an error.
func Create(ctx context.Context, request Request) (Answer, error) {
	p, err := newPlan(ctx, request)
	if err != nil {
		return Answer{}, err
	}
	nvcc, nvccErr := programs.Nvcc.Find(ctx)
	if err := ctx.Err(); err != nil {
		return Answer{}, err
	}
	folder, err := p.createFolder(nvcc)
	if err != nil {
		return Answer{}, err
	}
	command := p.buildCommand(cmp.Or(nvcc.Path, "nvcc"))
	names, err := p.writeFiles(ctx, harnessFolder(folder), command)
	if err != nil {
		return Answer{}, err
	}

	answer := p.newAnswer(folder, names, command)
	if nvccErr != nil {
		p.describeUnbuilt(&answer, nvccErr)
		return answer, nil
	}
	result, err := p.compile(ctx, folder, command)
	if err != nil {
		return Answer{}, err
	}
	p.describeBuild(&answer, result)
	return answer, nil
}

func harnessFolder(folder *runfolder.Folder) string {
	return filepath.Join(folder.Path, harnessFolderName)
}

func (p *plan) createFolder(nvcc programs.Installed) (*runfolder.Folder, error) {
	cwd, err := os.Getwd()
	if err != nil {
		return nil, input.PathError(".", err)
	}
	defaultName := p.function[:min(len(p.function), maxFolderName)] + "_harness"
	name := cmp.Or(input.ExpandHome(p.RunDir), defaultName)
	path := name
	if !filepath.IsAbs(name) {
		path = filepath.Join(cwd, name)
	}
	if err := checkPathForNvcc(path, shellCharacters, "Point run_dir"); err != nil {
		return nil, err
	}

	record := runfolder.Record{Tool: "create_harness", Cwd: cwd}
	if nvcc.Version != "" {
		record.Versions = map[string]string{"nvcc": nvcc.Version}
	}
	return runfolder.Create(cwd, name, record)
}
