package tensor

import (
	"bytes"
	"io"
	"os"

	"gpudiag/analysis/internal/input"
)

// Blob is a run of bytes that is opened only while it is read, so a dump of many files need not hold them open.
type Blob struct {
	Size int64
	// Deflated marks bytes that can be reached only through all before them, and Checksummed those that are verified if they are read in order.
	Deflated, Checksummed bool
	// Open gives a reader for one goroutine, and the function that releases it.
	Open func() (io.ReaderAt, func(), error)
}

func fileBlob(path string, size int64) Blob {
	return Blob{Size: size, Open: func() (io.ReaderAt, func(), error) {
		file, err := os.Open(input.ExpandHome(path))
		if err != nil {
			return nil, nil, input.PathError(path, err)
		}
		return file, func() { _ = file.Close() }, nil // nothing was written, so nothing can be lost
	}}
}

// MemoryBlob is a slice's content.
func MemoryBlob(content []byte) Blob {
	return sharedBlob(bytes.NewReader(content), int64(len(content)))
}

func sharedBlob(source io.ReaderAt, size int64) Blob {
	return Blob{Size: size, Open: func() (io.ReaderAt, func(), error) { return source, func() {}, nil }}
}

// Through is a blob of size bytes that wrap derives from this one's.
func (b Blob) Through(size int64, wrap func(io.ReaderAt) io.ReaderAt) Blob {
	return Blob{Size: size, Deflated: b.Deflated, Checksummed: b.Checksummed, Open: func() (io.ReaderAt, func(), error) {
		inner, release, err := b.Open()
		if err != nil {
			return nil, nil, err
		}
		return wrap(inner), release, nil
	}}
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

// Head reads the first bytes, at most most.
func (b Blob) Head(most int64) ([]byte, error) {
	head := make([]byte, min(most, b.Size))
	return head, b.Read(func(content *io.SectionReader) error { return ReadFull(content, head, 0) })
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
