// Package runfolder gives each capture a folder of its own, and records in it what was run.
package runfolder

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"gpudiag/analysis"
	"gpudiag/internal/version"
)

const (
	// formatVersion is that of run.json and of the folder's layout.
	formatVersion = 1
	recordName    = "run.json"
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

// Step is one run of the profiler.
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

// Create takes a new folder. A bare name goes under base/profile, and a path is relative to base.
// If the folder has anything in it already, the name gets -2, -3 and so on.
func Create(base, name string, record Record) (*Folder, error) {
	wanted := filepath.Clean(name)
	if !filepath.IsAbs(name) {
		if name == filepath.Base(name) && name != "." && name != ".." {
			base = filepath.Join(base, parentName)
		}
		wanted = filepath.Join(base, name)
	}
	record.FormatVersion, record.Started, record.Steps = formatVersion, time.Now().UTC().Format(time.RFC3339), []Step{}
	record.Versions["gpudiag"] = version.Number
	if err := os.MkdirAll(filepath.Dir(wanted), 0o777); err != nil {
		return nil, writeError(wanted, err)
	}
	for attempt, path := 1, wanted; ; path = fmt.Sprintf("%s-%d", wanted, attempt) {
		taken, err := claim(path)
		if err != nil {
			return nil, writeError(path, err)
		}
		if taken {
			folder := &Folder{Path: path, Record: record}
			return folder, folder.Save()
		}
		attempt++
	}
}

// claim reports whether path is now ours. Making reports/ is the step that two servers cannot both win.
func claim(path string) (bool, error) {
	if err := os.Mkdir(path, 0o777); errors.Is(err, fs.ErrExist) {
		if entries, err := os.ReadDir(path); err != nil || len(entries) > 0 {
			return false, nil //nolint:nilerr // a file or a closed folder of that name is just a name in use
		}
	} else if err != nil {
		return false, err
	}
	err := os.Mkdir(filepath.Join(path, "reports"), 0o777)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	}
	return err == nil, err
}

// Reports is the folder for the profiler's own files.
func (f *Folder) Reports() string { return filepath.Join(f.Path, "reports") }

// CreateLog makes a new file in the folder.
func (f *Folder) CreateLog(name string) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(f.Path, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, writeError(f.Path, err)
	}
	return file, nil
}

// Save replaces run.json in one step, so that it is whole whenever gpudiag is stopped.
func (f *Folder) Save() error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(f.Record); err != nil {
		return err
	}
	path := filepath.Join(f.Path, recordName)
	err := os.WriteFile(path+".new", []byte(text.String()), 0o666)
	if err == nil {
		err = os.Rename(path+".new", path)
	}
	if err != nil {
		return writeError(f.Path, err)
	}
	return nil
}

func writeError(path string, err error) error {
	code := analysis.InvalidArgument
	if errors.Is(err, fs.ErrPermission) {
		code = analysis.PermissionDenied
	}
	return analysis.Errorf(code, "the run folder %s cannot be written (%v). Pass a run_dir where there is room and this user may write.", path, err)
}
