package trtfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/input"
)

// maxFolderFiles is how many files are opened to see what they are.
const maxFolderFiles = 2000

var (
	extensions = regexp.MustCompile(`(?i)(\.(json|txt|log|gz|zst))+$`)
	// roleWord is a word of a file's name that says what it holds, and not which build it is of.
	roleWord = regexp.MustCompile(`(?i)(^|[._-])(?:export)?(layers?(?:[._-]?info)?|graph|profiles?|times|timing|metadata|trtexec|build)([._-]|$)`)
)

// File is a file of a folder: what it holds, or why it cannot be read.
type File struct {
	Path     string
	Role     Role
	Contents *Contents
	Err      error
	// Label is the name without its role: fp16 for layers_fp16.json and for fp16.graph.json.
	Label string
}

// Folder is what a folder holds about TensorRT.
type Folder struct {
	Files []*File
	// Engines counts the serialised engines, which cannot be read.
	Engines  int
	Warnings []string
}

// ReadFolder reads a folder's files. If none is about TensorRT, it reads those of its subfolders, and labels them by subfolder.
func ReadFolder(ctx context.Context, path string) (*Folder, error) {
	folder := &Folder{}
	opened := 0
	subfolders, err := folder.read(ctx, path, "", &opened)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(folder.Files, func(file *File) bool { return file.Role != Config }) {
		for _, name := range subfolders {
			if _, err := folder.read(ctx, filepath.Join(path, name), name, &opened); err != nil && analysis.Coded(err).Code != analysis.PermissionDenied {
				return nil, err
			}
		}
	}
	return folder, nil
}

func (f *Folder) read(ctx context.Context, path, prefix string, opened *int) (subfolders []string, err error) {
	if info, err := input.Stat(ctx, path); err == nil && !info.IsDir() {
		return nil, analysis.Errorf(analysis.InvalidArgument, "%s is a file, not a folder. Pass it as layers, profile, log or times.", path)
	}
	entries, err := input.List(ctx, path)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		name := entry.Name()
		switch {
		case strings.HasPrefix(name, "."):
		case entry.IsDir():
			subfolders = append(subfolders, name)
		case slices.Contains([]string{".engine", ".plan", ".trt"}, filepath.Ext(name)):
			f.Engines++
		case *opened == maxFolderFiles:
			return nil, analysis.Errorf(analysis.TooLarge, "%s has more than %d files. Pass the files themselves, or a folder with just those.", path, maxFolderFiles)
		default:
			*opened++
			if err := f.add(ctx, filepath.Join(path, name), prefix); err != nil {
				return nil, err
			}
		}
	}
	return subfolders, nil
}

func (f *Folder) add(ctx context.Context, path, prefix string) error {
	contents, err := Read(ctx, path)
	label, named := splitName(filepath.Base(path))
	file := &File{Path: path, Role: named, Contents: contents, Err: err, Label: strings.Trim(prefix+"/"+label, "/")}
	if err == nil {
		file.Role = contents.Role
		f.Files = append(f.Files, file)
		return nil
	}
	_, isForeign := errors.AsType[ForeignError](err)
	switch code := analysis.Coded(err).Code; {
	case code == analysis.Cancelled || code == analysis.Timeout:
		return err
	case isForeign:
	case (named == Layers || named == Profile) && strings.Contains(strings.ToLower(filepath.Base(path)), ".json"):
		f.Files = append(f.Files, file) // named as one of a pair, so the pair is broken
	case code != analysis.UnsupportedFormat && code != analysis.InvalidArgument && extensions.MatchString(path) && len(f.Warnings) < maxErrors:
		f.Warnings = append(f.Warnings, fmt.Sprintf("A file was passed over: %s", phrase.Shorten(err.Error(), 300)))
	}
	return nil
}

// splitName gives a file's label, and the role that its name claims.
func splitName(name string) (label string, role Role) {
	label = extensions.ReplaceAllString(name, "")
	for match := roleWord.FindStringSubmatchIndex(label); match != nil; match = roleWord.FindStringSubmatchIndex(label) {
		switch word := strings.ToLower(label[match[4]:match[5]]); {
		case strings.HasPrefix(word, "layer") || word == "graph":
			role = Layers
		case strings.HasPrefix(word, "profile"):
			role = cmp.Or(role, Profile)
		case word != "trtexec" && word != "build" && role != Layers:
			role = Times
		}
		label = label[:match[3]] + label[match[1]:]
	}
	return strings.Trim(label, "._-"), role
}
