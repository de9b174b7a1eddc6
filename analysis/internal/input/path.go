package input

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"gpudiag/analysis"
	"gpudiag/internal/seen"
)

// Readers look at users' files only through this package, so that the server's cache learns what each model depends on.

var errUpFromLink = errors.New(`it has ".." after a link, so it can mean two folders; write it without ".."`)

// Stat is os.Stat for a path as a user wrote it. It refuses a folder whose path is ambiguous.
func Stat(ctx context.Context, path string) (fs.FileInfo, error) {
	path = ExpandHome(path)
	info, err := seen.Stat(ctx, path)
	// filepath.Join removes ".." by its spelling. After a link that leads elsewhere, and other files would be read.
	if err == nil && info.IsDir() && strings.Contains(path, "..") {
		cleaned, _ := seen.Stat(ctx, filepath.Clean(path))
		if !os.SameFile(info, cleaned) {
			return nil, errUpFromLink
		}
	}
	return info, err
}

// IsFolder reports whether path is a folder, or a link to one.
func IsFolder(ctx context.Context, path string) bool {
	info, err := Stat(ctx, path)
	return err == nil && info.IsDir()
}

// List returns a folder's entries by name. It never opens a FIFO, which would block. Every error has a code.
func List(ctx context.Context, folder string) ([]fs.DirEntry, error) {
	info, err := Stat(ctx, folder)
	if err != nil {
		return nil, PathError(folder, err)
	}
	if !info.IsDir() {
		return nil, PathError(folder, syscall.ENOTDIR)
	}
	entries, err := os.ReadDir(ExpandHome(folder))
	if err != nil {
		return nil, PathError(folder, err)
	}
	return entries, nil
}

// ExpandHome resolves a leading "~/", which agents write although no shell is there to expand it.
func ExpandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return path
}

// PathError gives a code and a remedy to a failure to reach a path.
func PathError(path string, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return notFoundError(path)
	case errors.Is(err, fs.ErrPermission):
		return analysis.Errorf(analysis.PermissionDenied,
			"no permission to read %s. Change its owner or mode. A report captured under sudo belongs to root.", path)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return analysis.Errorf(analysis.InvalidArgument, "%q cannot be opened: %v. Check the path.", path, err)
}

func notFoundError(path string) error {
	folder, err := os.Getwd()
	if err != nil || filepath.IsAbs(ExpandHome(path)) {
		return analysis.Errorf(analysis.NotFound, "%s does not exist. Check the path.", path)
	}
	return analysis.Errorf(analysis.NotFound, "%s does not exist in %s. Pass an absolute path.", path, folder)
}
