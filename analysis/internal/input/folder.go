package input

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"gpudiag/internal/seen"
)

// Readers look at users' files only through this package, so that the server's cache learns what each answer rests on.

var errUpFromLink = errors.New(`it has ".." after a link, so it can mean two folders; write it without ".."`)

// Stat is os.Stat for a path as a user wrote it. It refuses a folder whose path is ambiguous.
func Stat(ctx context.Context, path string) (fs.FileInfo, error) {
	path = ExpandHome(path)
	info, err := seen.Stat(ctx, path)
	// Joining a name to a folder takes ".." out by its spelling. After a link that leads elsewhere, and other files would be read.
	if err == nil && info.IsDir() && strings.Contains(path, "..") {
		if joined, _ := seen.Stat(ctx, filepath.Clean(path)); !os.SameFile(info, joined) {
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
	if info, err := Stat(ctx, folder); err != nil {
		return nil, PathError(folder, err)
	} else if !info.IsDir() {
		return nil, PathError(folder, syscall.ENOTDIR)
	}
	entries, err := os.ReadDir(ExpandHome(folder))
	if err != nil {
		return nil, PathError(folder, err)
	}
	return entries, nil
}
