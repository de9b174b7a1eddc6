// Package runfolder gives each capture a folder of its own, and records in it what was run.
package runfolder

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"time"

	"gpudiag/analysis"
	"gpudiag/internal/version"
)

const (
	// formatVersion is that of run.json and of the folder's layout.
	formatVersion = 1
	recordName    = "run.json"
	reportsName   = "reports"
	// parentName holds the runs that are given by name alone.
	parentName = "profile"
)

// Record is the content of run.json.
type Record struct {
	FormatVersion int    `json:"format_version"`
	Tool          string `json:"tool"`
	Started       string `json:"started"`
	// Versions maps gpudiag and the profiler to their versions.
	Versions map[string]string `json:"versions"`
	Cwd      string            `json:"cwd"`
	// EnvNames leaves out the values, which may be secrets.
	EnvNames []string `json:"env_names,omitempty"`
	Steps    []Step   `json:"steps"`
}

// Step is one run of a program.
type Step struct {
	Name        string   `json:"name"`
	Argv        []string `json:"argv"`
	CommandLine string   `json:"command_line"`
	Log         string   `json:"log"`
	// Outcome is "running", "exited" or an error code. It stays "running" if gpudiag was killed.
	Outcome    string `json:"outcome"`
	ExitStatus *int   `json:"exit_status,omitempty"`
}

// Folder is a run folder that this call alone writes to.
type Folder struct {
	Path   string
	Record Record
}

// Create makes a new folder. A bare name goes under base/profile, and a path is relative to base.
// If the folder has anything in it already, the name gets -2, -3 and so on.
func Create(base, name string, record Record) (*Folder, error) {
	path, err := claimFirstFree(resolve(base, name))
	if err != nil {
		return nil, err
	}
	versions := map[string]string{"gpudiag": version.Number}
	maps.Copy(versions, record.Versions)

	record.FormatVersion = formatVersion
	record.Started = time.Now().UTC().Format(time.RFC3339)
	record.Versions = versions
	record.Steps = []Step{}
	folder := &Folder{Path: path, Record: record}
	return folder, folder.Save()
}

func resolve(base, name string) string {
	isBareName := name == filepath.Base(name) && name != "." && name != ".."
	switch {
	case filepath.IsAbs(name):
		return filepath.Clean(name)
	case isBareName:
		return filepath.Join(base, parentName, name)
	}
	return filepath.Join(base, name)
}

func claimFirstFree(wanted string) (string, error) {
	if err := os.MkdirAll(filepath.Dir(wanted), 0o777); err != nil {
		return "", writeError(wanted, err)
	}
	path := wanted
	for suffix := 2; ; suffix++ {
		claimed, err := claim(path)
		if err != nil {
			return "", writeError(path, err)
		}
		if claimed {
			return path, nil
		}
		path = fmt.Sprintf("%s-%d", wanted, suffix)
	}
}

// claim reports whether path is now ours. If two servers race for it, only one can create reports/.
func claim(path string) (bool, error) {
	err := os.Mkdir(path, 0o777)
	switch {
	case errors.Is(err, fs.ErrExist):
		if !isEmptyFolder(path) {
			return false, nil
		}
	case err != nil:
		return false, err
	}

	err = os.Mkdir(filepath.Join(path, reportsName), 0o777)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	}
	return err == nil, err
}

// isEmptyFolder is false for a file or an unreadable folder, which is simply a name in use.
func isEmptyFolder(path string) bool {
	entries, err := os.ReadDir(path)
	return err == nil && len(entries) == 0
}

// Reports is the folder for the profiler's own files.
func (f *Folder) Reports() string { return filepath.Join(f.Path, reportsName) }

// CreateLog makes a new file in the folder.
func (f *Folder) CreateLog(name string) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(f.Path, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, writeError(f.Path, err)
	}
	return file, nil
}

// Save writes run.json.
func (f *Folder) Save() error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(f.Record); err != nil {
		return err
	}
	if err := f.Replace(recordName, text.Bytes()); err != nil {
		return writeError(f.Path, err)
	}
	return nil
}

// Replace writes a file in the folder atomically, so that it is complete whenever gpudiag is stopped.
func (f *Folder) Replace(name string, content []byte) error {
	path := filepath.Join(f.Path, name)
	if err := os.WriteFile(path+".new", content, 0o666); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func writeError(path string, err error) error {
	code := analysis.InvalidArgument
	if errors.Is(err, fs.ErrPermission) {
		code = analysis.PermissionDenied
	}
	return analysis.Errorf(code,
		"the run folder %s cannot be written (%v). Pass a writable run_dir with free space.",
		path, err)
}
