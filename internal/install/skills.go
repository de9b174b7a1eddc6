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
	// recordName lies beside the skills, and lists what an install wrote.
	// Only a file that still has its hash from there is replaced or removed.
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
func Skills(folder string, pages []skillset.Page) (Outcome, error) {
	recordPath := filepath.Join(folder, recordName)
	oldHashes := readRecord(recordPath).Files
	newHashes := map[string]string{}
	var outcome Outcome
	for _, page := range pages {
		path := filepath.Join(folder, filepath.FromSlash(page.Path))
		content := []byte(page.Text)
		oldHash := oldHashes[page.Path]
		delete(oldHashes, page.Path) // which leaves the pages that this version lacks

		state, err := stateOf(path, hashOf(content), oldHash)
		if err != nil {
			return outcome, err
		}
		switch state {
		case current:
			outcome.Current++
			newHashes[page.Path] = hashOf(content)
		case missing, outdated:
			if err := replaceFile(path, content); err != nil {
				return outcome, err
			}
			outcome.Written++
			newHashes[page.Path] = hashOf(content)
		case userOwned:
			outcome.Kept = append(outcome.Kept, path)
			if oldHash != "" {
				newHashes[page.Path] = oldHash // if the user undoes the change, the file can be replaced again
			}
		}
	}
	outcome.Removed = removeObsolete(folder, oldHashes)
	return outcome, writeRecord(recordPath, record{FormatVersion: formatVersion, Files: newHashes})
}

type fileState int

const (
	missing fileState = iota
	current
	outdated  // as an earlier install wrote it
	userOwned // changed or put there by the user
)

func stateOf(path, wantedHash, installedHash string) (fileState, error) {
	hash, err := hashOfFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return missing, nil
	case err != nil:
		return missing, err
	case hash == wantedHash:
		return current, nil
	case hash != "" && hash == installedHash:
		return outdated, nil
	}
	return userOwned, nil
}

// removeObsolete deletes the pages that an earlier version installed, if they still have those hashes.
func removeObsolete(folder string, hashes map[string]string) (removed int) {
	// A project's record may come from anyone, so its paths must not lead out of the folder.
	root, err := os.OpenRoot(folder)
	if err != nil {
		return 0
	}
	defer func() { _ = root.Close() }() // it holds nothing unwritten
	for _, name := range slices.Sorted(maps.Keys(hashes)) {
		path := filepath.FromSlash(name)
		if !filepath.IsLocal(path) {
			continue
		}
		hash, _ := hashOfFile(filepath.Join(folder, path)) // a file that cannot be read stays
		if hash == "" || hash != hashes[name] {
			continue
		}
		if err := root.Remove(path); err == nil {
			removed++
		}
	}
	return removed
}

// readRecord takes a missing or damaged record as empty, which makes every differing file the user's.
func readRecord(path string) record {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return record{}
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return record{}
	}
	var stored record
	if err := json.Unmarshal(content, &stored); err != nil {
		return record{}
	}
	return stored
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
	return replaceFile(path, content)
}

// hashOf ignores line ends, which git may convert in a project's copy.
func hashOf(content []byte) string {
	content = bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
	return fmt.Sprintf("%x", sha256.Sum256(content))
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

// replaceFile never leaves half of a file, which the next install would take for the user's.
func replaceFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".gpudiag-*")
	if err != nil {
		return err
	}
	_, err = draft.Write(content)
	err = errors.Join(err, draft.Close(), os.Chmod(draft.Name(), 0o644))
	if err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		_ = os.Remove(draft.Name()) // the first error is the one to report
	}
	return err
}
