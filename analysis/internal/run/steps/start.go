package steps

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/input"
)

// Env is the variables that a caller adds to a program's environment.
type Env map[string]string

// Names are what a run folder records of them.
func (e Env) Names() []string { return slices.Sorted(maps.Keys(e)) }

// Entries are NAME=value, by name.
func (e Env) Entries() []string {
	entries := e.Names()
	for i, name := range entries {
		entries[i] = name + "=" + e[name]
	}
	return entries
}

// CheckStart says why no program could be started with those words and variables in that folder, or returns the folder's absolute path.
func CheckStart(words []string, env Env, cwd string) (string, error) {
	if slices.ContainsFunc(env.Names(), func(name string) bool { return name == "" || strings.Contains(name, "=") }) {
		return "", analysis.Errorf(analysis.InvalidArgument, `env has a name that is empty or holds "=". Write it as {"CUDA_VISIBLE_DEVICES":"0"}.`)
	}
	if strings.ContainsRune(strings.Join(slices.Concat(words, env.Entries()), ""), 0) {
		return "", analysis.Errorf(analysis.InvalidArgument, "command, launcher or env holds a NUL character, which no program can be given. Remove it.")
	}
	folder, err := filepath.Abs(input.ExpandHome(cwd))
	if err != nil {
		return "", input.PathError(cwd, err)
	}
	if info, err := os.Stat(folder); err == nil && !info.IsDir() {
		return "", analysis.Errorf(analysis.InvalidArgument, "cwd %s is not a folder. Pass the folder to run the program in.", folder)
	}
	if _, err := os.Stat(folder + string(filepath.Separator) + "."); err != nil { // which also needs the right to enter
		return "", analysis.Errorf(analysis.Coded(input.PathError(folder, err)).Code, "cwd %s does not exist, or this user cannot enter it. Pass the folder to run the program in.", folder)
	}
	return folder, nil
}
