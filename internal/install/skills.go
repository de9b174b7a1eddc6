// Package install puts the skills where agents look for them, and words the MCP configuration for each client.
package install

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"gpudiag/internal/skillset"
)

const (
	// recordName lies beside the skills, and says what an install wrote. A file that still has its hash is ours to replace.
	recordName    = ".gpudiag-install.json"
	formatVersion = 1
)

type record struct {
	FormatVersion int `json:"format_version"`
	// Files has the SHA-256 of each file, by its path below the skills folder.
	Files map[string]string `json:"files"`
}

// Outcome says what became of the files in one skills folder.
type Outcome struct {
	Written, Current, Removed int
	// Kept are the files that the user changed, or put there.
	Kept []string
}

// Skills brings a folder's copy of the pages up to date, and leaves alone every file that it did not write.
func Skills(folder string, pages []skillset.Page) (outcome Outcome, err error) {
	recordPath := filepath.Join(folder, recordName)
	before := readRecord(recordPath)
	after := record{FormatVersion: formatVersion, Files: map[string]string{}}
	for _, page := range pages {
		path := filepath.Join(folder, filepath.FromSlash(page.Path))
		found, err := hashOfFile(path)
		switch wanted := hashOf([]byte(page.Text)); {
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return outcome, err
		case found == wanted:
			outcome.Current = outcome.Current + 1
			after.Files[page.Path] = wanted
		case err != nil, found != "" && found == before.Files[page.Path]:
			if err := replace(path, []byte(page.Text)); err != nil {
				return outcome, err
			}
			outcome.Written = outcome.Written + 1
			after.Files[page.Path] = wanted
		default:
			outcome.Kept = append(outcome.Kept, path)
			if before.Files[page.Path] != "" {
				after.Files[page.Path] = before.Files[page.Path] // undoing the change makes the file ours again
			}
		}
		delete(before.Files, page.Path)
	}
	outcome.Removed = removeRetired(folder, before.Files)
	return outcome, writeRecord(recordPath, after)
}

// removeRetired deletes the unchanged pages that an earlier version installed and this one lacks.
func removeRetired(folder string, retired map[string]string) (removed int) {
	root, err := os.OpenRoot(folder) // a project's record may come from anyone, so it must not lead out of the folder
	if err != nil {
		return 0
	}
	defer func() { _ = root.Close() }() // it holds nothing unwritten
	for _, name := range slices.Sorted(maps.Keys(retired)) {
		local := filepath.FromSlash(name)
		if !filepath.IsLocal(local) {
			continue
		}
		if found, _ := hashOfFile(filepath.Join(folder, local)); found != "" && found == retired[name] && root.Remove(local) == nil {
			removed++
		}
	}
	return removed
}

// readRecord takes a missing or damaged record as empty, which makes every differing file the user's.
func readRecord(path string) (found record) {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return record{}
	}
	if content, err := os.ReadFile(path); err != nil || json.Unmarshal(content, &found) != nil {
		return record{}
	}
	return found
}

func writeRecord(path string, written record) error {
	content, err := json.MarshalIndent(written, "", "  ")
	if err != nil {
		return err
	}
	content = append(content, '\n')
	if found, _ := hashOfFile(path); found == hashOf(content) {
		return nil
	}
	return replace(path, content)
}

// hashOf ignores line ends, which git may convert in a project's copy.
func hashOf(content []byte) string {
	return fmt.Sprintf("%x", sha256.Sum256(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))))
}

// hashOfFile is empty for a link, a folder and the like, which only the user can have put there.
func hashOfFile(path string) (string, error) {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return "", err
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	return hashOf(content), nil
}

// replace never leaves half of a file, which the next install would take for the user's.
func replace(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".gpudiag-*")
	if err != nil {
		return err
	}
	_, err = draft.Write(content)
	if err = errors.Join(err, draft.Close(), os.Chmod(draft.Name(), 0o644)); err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		_ = os.Remove(draft.Name()) // the first error is the one to report
	}
	return err
}
