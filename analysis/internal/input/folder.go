package input

import (
	"context"
	"io/fs"

	"gpudiag/internal/seen"
)

// Readers look at users' files only through this package, so that the server's cache learns what each answer rests on.

// Stat is os.Stat for a path as a user wrote it.
func Stat(ctx context.Context, path string) (fs.FileInfo, error) {
	return seen.Stat(ctx, ExpandHome(path))
}

// IsFolder reports whether path is a folder, or a link to one.
func IsFolder(ctx context.Context, path string) bool {
	info, err := Stat(ctx, path)
	return err == nil && info.IsDir()
}

// List returns a folder's entries by name. Every error has a code.
func List(ctx context.Context, folder string) ([]fs.DirEntry, error) {
	entries, err := seen.ReadDir(ctx, ExpandHome(folder))
	if err != nil {
		return nil, PathError(folder, err)
	}
	return entries, nil
}
