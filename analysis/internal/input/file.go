// Package input opens users' files: it refuses what is not a regular file, undoes gzip and zstd,
// decodes text, and tells by content what kind of file it has.
package input

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"gpudiag/analysis"
	"gpudiag/internal/loader"
	"gpudiag/internal/seen"
)

const (
	// headSize is how much of a file's content decides its kind.
	headSize = 16 << 10
	// usualCompressionRatio stands in for a compressed file's size, which is not known until it has been read.
	usualCompressionRatio = 10
)

// File is an open input. Its content can be streamed any number of times.
type File struct {
	Path   string
	file   *os.File
	info   fs.FileInfo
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
		contentBytes *= usualCompressionRatio
	}
	if err := Admit(ctx, contentBytes); err != nil {
		file.Close()
		return nil, err
	}
	// Only a server waits. The wait can be long, and the size and head are from before it.
	if loader.Caches(ctx) && file.isOutdated() {
		file.Close()
		return Peek(ctx, path)
	}
	return file, nil
}

// isOutdated reports whether the file was written to, replaced or removed since it was opened.
func (f *File) isOutdated() bool {
	now, err := os.Stat(ExpandHome(f.Path))
	if err != nil || !os.SameFile(f.info, now) {
		return true
	}
	return now.Size() != f.size || !now.ModTime().Equal(f.info.ModTime())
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
	case !info.Mode().IsRegular():
		return nil, notRegularError(ctx, path, info)
	}
	opened, err := os.Open(ExpandHome(path))
	if err != nil {
		seen.Volatile(ctx) // a reader of a folder skips such a file, and the failure may be temporary
		return nil, PathError(path, err)
	}
	file := &File{Path: path, file: opened, info: info, size: info.Size()}
	if err := file.readHead(ctx); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func notRegularError(ctx context.Context, path string, info fs.FileInfo) error {
	switch {
	case !info.IsDir():
		return analysis.Errorf(analysis.InvalidArgument,
			"%s is a device, pipe or socket. Save the data to a regular file and pass that.", path)
	case IsFolder(ctx, filepath.Join(path, "reports")):
		return analysis.Errorf(analysis.InvalidArgument, "%s is a run folder. Pass the file under its reports/.", path)
	}
	return analysis.Errorf(analysis.InvalidArgument, "%s is a folder. Pass the file inside it.", path)
}

// Close releases the file.
func (f *File) Close() { _ = f.file.Close() } // nothing was written, so nothing can be lost

// Size is the file's size on disk.
func (f *File) Size() int64 { return f.size }

// Head is the start of the content.
func (f *File) Head() []byte { return f.head }

// Compressed reports whether the content has to be unpacked before it can be read at an offset.
func (f *File) Compressed() bool { return len(f.codecs) > 0 }

// Stored is the bytes on disk, compressed or not.
func (f *File) Stored() io.Reader { return io.NewSectionReader(f.file, 0, f.size) }

// readHead undoes one layer of compression after another, until it sees the content's first bytes.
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
			return analysis.Errorf(analysis.Malformed,
				"%s is empty. Check that the capture or copy finished, and make the file again.", f.Path)
		}
		codec, compressed := codecOf(f.head)
		if !compressed {
			return nil
		}
		if len(f.codecs) == maxCompressionLayers {
			return analysis.Errorf(analysis.UnsupportedFormat,
				"%s has more than %d layers of compression. Unpack it first.", f.Path, maxCompressionLayers)
		}
		f.codecs = append(f.codecs, codec)
	}
}

// Cancelled is ctx.Err with a code. A reader that returns it is not taken to have met a damaged file.
func Cancelled(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return analysis.Coded(err)
	}
	return nil
}
