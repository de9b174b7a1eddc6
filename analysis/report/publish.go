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

// A file is one of a report's.
type file struct {
	name  string
	write func(io.Writer) error
}

// resolveOutDir refuses a hopeless path before the analyses take their time.
func resolveOutDir(given string) (string, error) {
	if given == "" {
		return "", analysis.Errorf(analysis.InvalidArgument, "out_dir is empty. Pass the folder that the report should get.")
	}
	path, err := filepath.Abs(input.ExpandHome(given))
	if err != nil {
		return "", writeError(given, err)
	}
	switch info, err := os.Stat(path); {
	case err == nil && !info.IsDir():
		return "", analysis.Errorf(analysis.InvalidArgument, "out_dir %s is a file. Pass a folder, or the name of a new one.", given)
	case err != nil && (!errors.Is(err, fs.ErrNotExist) || exists(path)): // the second is a link to nowhere
		return "", writeError(given, err)
	}
	return path, nil
}

// publish writes the files in a draft folder, and then gives that a free name in one step.
func publish(outDir string, files []file) (folder string, err error) {
	home := outDir
	if !exists(outDir) {
		home = filepath.Dir(outDir)
	}
	draft := filepath.Join(home, draftPrefix+rand.Text())
	if err := os.MkdirAll(draft, 0o777); err != nil {
		return "", writeError(outDir, err)
	}
	if err = fill(draft, files); err == nil {
		folder, err = moveToFreeName(draft, outDir)
	}
	if err != nil {
		_ = os.RemoveAll(draft) // the first failure is the one to report
		return "", writeError(outDir, err)
	}
	return folder, nil
}

func fill(draft string, files []file) error {
	for _, f := range files {
		if err := f.saveAs(filepath.Join(draft, f.name+partSuffix)); err != nil {
			return err
		}
	}
	for _, f := range files {
		if err := os.Rename(filepath.Join(draft, f.name+partSuffix), filepath.Join(draft, f.name)); err != nil {
			return err
		}
	}
	return nil
}

func (f file) saveAs(path string) error {
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(out)
	if err = f.write(buffered); err == nil {
		// Without Sync, a power cut could keep the rename and lose the content.
		err = errors.Join(buffered.Flush(), out.Sync())
	}
	return errors.Join(err, out.Close())
}

// moveToFreeName tries outDir, and then report, report-2 and so on inside it.
// No system renames a folder over one that has files, so of two calls that race for a name one fails and goes on.
func moveToFreeName(draft, outDir string) (string, error) {
	for number, path := 1, outDir; ; number++ {
		if !exists(path) {
			if err := os.Rename(draft, path); err == nil || !exists(path) {
				return path, err
			}
		}
		if number == 1 && exists(filepath.Join(outDir, markdownName)) {
			number++ // the first report is outDir itself
		}
		path = filepath.Join(outDir, "report")
		if number > 1 {
			path += fmt.Sprint("-", number)
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func writeError(outDir string, err error) error {
	_, fromPath := errors.AsType[*fs.PathError](err)
	_, fromRename := errors.AsType[*os.LinkError](err)
	code := analysis.InvalidArgument
	switch {
	case errors.Is(err, fs.ErrPermission):
		code = analysis.PermissionDenied
	case !fromPath && !fromRename:
		return analysis.Coded(err)
	}
	return analysis.Errorf(code, "the report cannot be written to %s (%v). Pass an out_dir where there is room and this user may write.", outDir, err)
}
