package report

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/input"
)

const (
	// draftPrefix names the hidden folder in which a report is written. A killed process leaves it behind.
	draftPrefix = ".gpudiag-draft-"
	// partSuffix keeps a file that is still being written from having a report's name.
	partSuffix = ".part"
)

type outputFile struct {
	name  string
	write func(io.Writer) error
}

// resolveOutDir refuses an unusable path before any time is spent on the analyses.
func resolveOutDir(given string) (string, error) {
	if given == "" {
		return "", analysis.Errorf(analysis.InvalidArgument,
			"out_dir is empty. Pass a folder for the report.")
	}
	path, err := filepath.Abs(input.ExpandHome(given))
	if err != nil {
		return "", writeError(given, err)
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !exists(path): // a dangling link exists, and is no free name
		return path, nil
	case err != nil:
		return "", writeError(given, err)
	case !info.IsDir():
		return "", analysis.Errorf(analysis.InvalidArgument,
			"out_dir %s is a file. Pass a folder, or the name of a new one.", given)
	}
	return path, nil
}

// publish writes the files in a draft folder, and then renames that to a free name in one step.
func publish(outDir string, files []outputFile) (folder string, err error) {
	parent := outDir
	if !exists(outDir) {
		parent = filepath.Dir(outDir)
	}
	draft := filepath.Join(parent, draftPrefix+rand.Text())
	if err := os.MkdirAll(draft, 0o777); err != nil {
		return "", writeError(outDir, err)
	}
	err = writeFiles(draft, files)
	if err == nil {
		folder, err = moveToFreeName(draft, outDir)
	}
	if err != nil {
		_ = os.RemoveAll(draft) // the first failure is the one to report
		return "", writeError(outDir, err)
	}
	return folder, nil
}

// writeFiles gives no file its real name until all are complete.
func writeFiles(folder string, files []outputFile) error {
	for _, file := range files {
		if err := file.saveAs(filepath.Join(folder, file.name+partSuffix)); err != nil {
			return err
		}
	}
	for _, file := range files {
		path := filepath.Join(folder, file.name)
		if err := os.Rename(path+partSuffix, path); err != nil {
			return err
		}
	}
	return nil
}

func (f outputFile) saveAs(path string) error {
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(out)
	err = f.write(buffered)
	if err == nil {
		// Without Sync, a power cut could keep the rename and lose the content.
		err = errors.Join(buffered.Flush(), out.Sync())
	}
	return errors.Join(err, out.Close())
}

// moveToFreeName tries outDir, and then report, report-2 and so on inside it.
func moveToFreeName(draft, outDir string) (string, error) {
	path := outDir
	taken, err := renameIfFree(draft, path)
	if taken && !exists(filepath.Join(outDir, markdownName)) { // or else the first report is outDir itself
		path = filepath.Join(outDir, "report")
		taken, err = renameIfFree(draft, path)
	}
	for number := 2; taken; number++ {
		path = filepath.Join(outDir, fmt.Sprint("report-", number))
		taken, err = renameIfFree(draft, path)
	}
	return path, err
}

// renameIfFree is safe in a race for the name: no system renames a folder over one that has files.
func renameIfFree(folder, path string) (taken bool, err error) {
	if exists(path) {
		return true, nil
	}
	err = os.Rename(folder, path)
	if err != nil && exists(path) {
		return true, nil
	}
	return false, err
}

// exists does not follow links.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func writeError(outDir string, err error) error {
	_, isPathError := errors.AsType[*fs.PathError](err)
	_, isRenameError := errors.AsType[*os.LinkError](err)
	var code analysis.Code
	switch {
	case errors.Is(err, fs.ErrPermission):
		code = analysis.PermissionDenied
	case isPathError, isRenameError:
		code = analysis.InvalidArgument
	default:
		return analysis.Coded(err)
	}
	return analysis.Errorf(code,
		"the report cannot be written to %s (%v). Pass a writable out_dir with free space.",
		outDir, err)
}
