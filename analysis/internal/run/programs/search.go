package programs

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// toolkitFolders hold ncu, nsys and nvcc alike. Some clients start a server with a bare PATH, so these matter.
var toolkitFolders = []string{
	"$CUDA_HOME/bin",
	"$CUDA_PATH/bin",
	"$CONDA_PREFIX/bin",
	"/usr/local/cuda/bin",
	"/usr/local/cuda-*/bin",
	"/opt/cuda/bin",
	"/opt/nvidia/hpc_sdk/Linux_*/*/compilers/bin",
	"/usr/lib/wsl/lib",
	"$ProgramFiles/NVIDIA GPU Computing Toolkit/CUDA/*/bin",
}

// Locate returns the first executable with that name on PATH or in the toolkit's folders, without running it.
func Locate(name string) (string, bool) {
	if found := candidates(name, nil); len(found) > 0 {
		return found[0], true
	}
	return "", false
}

// candidates lists the executables with that name: those on PATH, then those in each glob's folders, newest first.
func candidates(name string, globs []string) (found []string) {
	folders := filepath.SplitList(os.Getenv("PATH"))
	for _, glob := range slices.Concat(toolkitFolders, globs) {
		folders = append(folders, matchingFolders(glob)...)
	}
	for _, folder := range folders {
		if !filepath.IsAbs(folder) {
			continue // it would run whatever the current folder holds under that name
		}
		path, err := exec.LookPath(filepath.Join(folder, name))
		if err == nil && !slices.Contains(found, path) {
			found = append(found, path)
		}
	}
	return found
}

// matchingFolders expands a glob, newest version first. One with an unset variable matches nothing.
func matchingFolders(glob string) []string {
	hasUnset := false
	expanded := os.Expand(glob, func(variable string) string {
		value := os.Getenv(variable)
		if value == "" {
			hasUnset = true
		}
		return value
	})
	if hasUnset {
		return nil
	}
	matches, _ := filepath.Glob(expanded) // a bad pattern from a variable matches nothing
	slices.SortStableFunc(matches, func(a, b string) int { return slices.Compare(numbersIn(b), numbersIn(a)) })
	return matches
}

// numbersIn orders versions, so that cuda-12.10 is newer than cuda-12.9.
func numbersIn(path string) (numbers []int) {
	for digits := range strings.FieldsFuncSeq(path, func(r rune) bool { return r < '0' || r > '9' }) {
		number, _ := strconv.Atoi(digits)
		numbers = append(numbers, number)
	}
	return numbers
}

// absolute keeps a path valid when the program is run in another folder.
func absolute(path string) string {
	if found, err := exec.LookPath(path); err == nil {
		path = found
	}
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return path
}
