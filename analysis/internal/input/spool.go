package input

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"gpudiag/analysis"
)

// Spool gives random access to the content, until release is called. A compressed file is unpacked into a temporary one.
func (f *File) Spool(ctx context.Context) (content *io.SectionReader, release func(), err error) {
	if len(f.codecs) == 0 {
		return io.NewSectionReader(f.file, 0, f.size), func() {}, nil
	}
	temporary, err := os.CreateTemp("", "gpudiag-spool-")
	if err != nil {
		return nil, nil, NoRoom(f.Path, err)
	}
	// Where an open file can lose its name, not even a kill leaves it behind.
	named := os.Remove(temporary.Name()) != nil
	release = func() {
		if _ = temporary.Close(); named {
			_ = os.Remove(temporary.Name()) // nothing more can be done about it
		}
	}
	size, err := f.UnpackTo(ctx, temporary)
	if err != nil {
		release()
		return nil, nil, err
	}
	return io.NewSectionReader(temporary, 0, size), release, nil
}

// UnpackTo writes the content. Every error has a code.
func (f *File) UnpackTo(ctx context.Context, to io.Writer) (size int64, err error) {
	stream, err := f.Stream(ctx)
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	size, err = io.Copy(to, stream)
	if _, writing := errors.AsType[*fs.PathError](err); writing {
		err = NoRoom(f.Path, err)
	}
	return size, err
}

// NoRoom is the error for a working copy of a file that could not be written.
func NoRoom(path string, err error) error {
	code := analysis.TooLarge
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
		code = analysis.PermissionDenied
	}
	return analysis.Errorf(code, "a working copy of %s could not be written (%v). Make room there, or pass an unpacked SQLite export, which is read in place.", path, err)
}
