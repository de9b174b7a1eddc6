package ncusource

import (
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/cuda/cubin"
)

// maxShownFolders is how far up a path is shown to tell two files apart. More would reach the user's home folder.
const maxShownFolders = 2

type sourceFile struct {
	owner owner
	shown string
	lines []string // nil until needed
}

func (m *module) fileOf(path string) *sourceFile {
	file, ok := m.files[path]
	if !ok {
		file = &sourceFile{owner: ownerOf(path), shown: m.shownPath(path)}
		m.files[path] = file
	}
	return file
}

// shownPath is a file's name, with only the folders that tell it from another of that name.
// A full path would name the user and their machine.
func (m *module) shownPath(path string) string {
	parts := 1
	for parts <= maxShownFolders && m.isAmbiguous(path, parts) {
		parts++
	}
	return phrase.Shorten(pathEnd(path, parts), maxShownName)
}

// isAmbiguous reports whether another file's path ends in the same parts.
func (m *module) isAmbiguous(path string, parts int) bool {
	end := pathEnd(path, parts)
	for _, other := range m.paths {
		if other != path && pathEnd(other, parts) == end {
			return true
		}
	}
	return false
}

// lineText returns the line as ncu imported it, or "".
func (m *module) lineText(frame cubin.Frame) string {
	file := m.fileOf(frame.Path)
	if file.lines == nil {
		file.lines = strings.Split(m.importedText(frame.Path), "\n")
	}
	if frame.Line > len(file.lines) {
		return ""
	}
	return phrase.Shorten(file.lines[frame.Line-1], maxShownSource)
}

func (m *module) importedText(path string) string {
	if text, ok := m.Sources[path]; ok {
		return text
	}
	// ncu tidies some paths, and stores a file that it found in --source-folders under that path.
	shown := m.fileOf(path).shown
	parts := strings.Count(shown, "/") + 1
	var candidates []string
	for other, text := range m.Sources {
		if pathEnd(other, parts) == shown {
			candidates = append(candidates, text)
		}
	}
	if len(candidates) != 1 {
		return ""
	}
	return candidates[0]
}

func pathEnd(path string, parts int) string { return phrase.PathEnd(withSlashes(path), parts) }

func withSlashes(path string) string { return strings.ReplaceAll(path, `\`, "/") }
