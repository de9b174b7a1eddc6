// Package input opens users' files: it refuses what is not a regular file, undoes gzip and zstd,
// decodes text, and tells by content what kind of file it has.
package input

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"gpudiag/analysis"
	"gpudiag/internal/loader"
	"gpudiag/internal/seen"
)

const (
	// headSize is how much of a file's content decides its kind.
	headSize = 16 << 10
	// usualPackingRatio stands in for a compressed file's size, which is not known until it has been read.
	usualPackingRatio = 10
)

// File is an open input. Its content can be streamed any number of times.
type File struct {
	Path   string
	file   *os.File
	size   int64
	codecs []codec // outermost first
	head   []byte
}

// Open opens a non-empty regular file to read it. In a server, a large one may have to wait for other large reads.
// Every error has a code.
func Open(ctx context.Context, path string) (*File, error) {
	file, err := Peek(ctx, path)
	if err != nil {
		return nil, err
	}
	contentBytes := file.size
	if file.Compressed() {
		contentBytes *= usualPackingRatio
	}
	if err := Admit(ctx, contentBytes); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// Admit counts bytes towards the server's limit on large reads, and may wait. Its error has a code.
// Open calls it. So does a reader that finds a file with Stat, and takes its bytes as they are.
func Admit(ctx context.Context, bytes int64) error {
	if err := loader.Admit(ctx, bytes); err != nil {
		return analysis.Coded(err)
	}
	return nil
}

// Peek is Open for a caller that only asks what kind of file it is. It never waits.
func Peek(ctx context.Context, path string) (*File, error) {
	// Looking before opening keeps a FIFO from blocking the call, and a device from being touched.
	info, err := Stat(ctx, path)
	switch {
	case err != nil:
		return nil, PathError(path, err)
	case info.IsDir() && IsFolder(ctx, filepath.Join(path, "reports")):
		return nil, analysis.Errorf(analysis.InvalidArgument, "%s is a run folder. Pass the file under its reports/.", path)
	case info.IsDir():
		return nil, analysis.Errorf(analysis.InvalidArgument, "%s is a folder. Pass the file inside it.", path)
	case !info.Mode().IsRegular():
		return nil, analysis.Errorf(analysis.InvalidArgument, "%s is a device, pipe or socket. Save the data to a regular file and pass that.", path)
	}
	opened, err := os.Open(ExpandHome(path))
	if err != nil {
		seen.Volatile(ctx) // a reader of a folder passes over such a file, and the cause may pass too
		return nil, PathError(path, err)
	}
	file := &File{Path: path, file: opened, size: info.Size()}
	if err := file.readHead(ctx); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// Close releases the file.
func (f *File) Close() { _ = f.file.Close() } // nothing was written, so nothing can be lost

// readHead peels off compression until it sees the content's first bytes.
func (f *File) readHead(ctx context.Context) error {
	for {
		stream, err := f.Stream(ctx)
		if err != nil {
			return err
		}
		f.head, err = io.ReadAll(io.LimitReader(stream, headSize))
		stream.Close()
		if err != nil {
			return err
		}
		if len(f.head) == 0 {
			return analysis.Errorf(analysis.Malformed, "%s is empty. Check that the capture or copy finished, and make the file again.", f.Path)
		}
		codec, compressed := codecOf(f.head)
		if !compressed {
			return nil
		}
		if len(f.codecs) == maxCompressionLayers {
			return analysis.Errorf(analysis.UnsupportedFormat, "%s is compressed more than %d times over. Unpack it first.", f.Path, maxCompressionLayers)
		}
		f.codecs = append(f.codecs, codec)
	}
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
		if folder, err := os.Getwd(); err == nil && !filepath.IsAbs(ExpandHome(path)) {
			return analysis.Errorf(analysis.NotFound, "%s does not exist in %s. Pass an absolute path.", path, folder)
		}
		return analysis.Errorf(analysis.NotFound, "%s does not exist. Check the path.", path)
	case errors.Is(err, fs.ErrPermission):
		return analysis.Errorf(analysis.PermissionDenied, "this user may not read %s. Change its owner or mode; a report captured under sudo belongs to root.", path)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return analysis.Errorf(analysis.InvalidArgument, "%q cannot be opened: %v. Check the path.", path, err)
}

// Cancelled is ctx.Err with a code. A reader that returns it is not taken to have met a damaged file.
func Cancelled(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return analysis.Coded(err)
	}
	return nil
}
