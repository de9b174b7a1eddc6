package input

import (
	"bytes"
	"io"
	"os"
)

// Blob is a run of bytes that is opened only while it is read, so a dump of many files need not hold them open.
type Blob struct {
	Size int64
	// Deflated marks bytes that can be reached only by reading all before them.
	Deflated bool
	// Checksummed marks bytes that are verified if they are read in order.
	Checksummed bool
	// Open gives a reader for one goroutine, and the function that releases it.
	Open func() (io.ReaderAt, func(), error)
}

func fileBlob(path string, size int64) Blob {
	open := func() (io.ReaderAt, func(), error) {
		file, err := os.Open(ExpandHome(path))
		if err != nil {
			return nil, nil, PathError(path, err)
		}
		return file, func() { _ = file.Close() }, nil // nothing was written, so nothing can be lost
	}
	return Blob{Size: size, Open: open}
}

// MemoryBlob is a slice's content.
func MemoryBlob(content []byte) Blob {
	return sharedBlob(bytes.NewReader(content), int64(len(content)))
}

// sharedBlob is for a source that is already open, and safe for concurrent use.
func sharedBlob(source io.ReaderAt, size int64) Blob {
	open := func() (io.ReaderAt, func(), error) { return source, func() {}, nil }
	return Blob{Size: size, Open: open}
}

// Through is a blob of size bytes that wrap derives from this one's.
func (b Blob) Through(size int64, wrap func(io.ReaderAt) io.ReaderAt) Blob {
	openInner := b.Open
	b.Size = size
	b.Open = func() (io.ReaderAt, func(), error) {
		inner, release, err := openInner()
		if err != nil {
			return nil, nil, err
		}
		return wrap(inner), release, nil
	}
	return b
}

// Slice is as much of size bytes from offset as the blob has.
func (b Blob) Slice(offset, size int64) Blob {
	if offset < 0 || offset > b.Size {
		offset = b.Size
	}
	size = max(min(size, b.Size-offset), 0)
	return b.Through(size, func(inner io.ReaderAt) io.ReaderAt { return io.NewSectionReader(inner, offset, size) })
}

// From is the rest of the blob from offset.
func (b Blob) From(offset int64) Blob { return b.Slice(offset, b.Size) }

// Read opens the blob for as long as use runs.
func (b Blob) Read(use func(*io.SectionReader) error) error {
	reader, release, err := b.Open()
	if err != nil {
		return err
	}
	defer release()
	return use(io.NewSectionReader(reader, 0, b.Size))
}

// Head reads the first bytes, up to limit.
func (b Blob) Head(limit int64) ([]byte, error) {
	head := make([]byte, min(limit, b.Size))
	err := b.Read(func(content *io.SectionReader) error { return ReadFull(content, head, 0) })
	return head, err
}

// ReadFull fills buffer from offset, or fails.
func ReadFull(source io.ReaderAt, buffer []byte, offset int64) error {
	n, err := source.ReadAt(buffer, offset)
	switch {
	case err != nil && err != io.EOF: // a checksum fails only with the last byte
		return err
	case n < len(buffer):
		return io.ErrUnexpectedEOF
	}
	return nil
}
