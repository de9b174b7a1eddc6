package input

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/klauspost/compress/zstd"

	"gpudiag/analysis"
	"gpudiag/internal/seen"
)

const (
	// maxUnpackedBytes is far above the largest reports heard of (135 MB), and ends a compression bomb.
	maxUnpackedBytes = 8 << 30
	// growthStep is the most that a length field can make us allocate ahead of the data that backs it.
	growthStep = 4 << 20
)

// Stream reads a file's content from its start. Errors other than io.EOF and io.ErrUnexpectedEOF have a code.
type Stream struct {
	ctx      context.Context
	file     *File
	raw      *io.SectionReader
	content  io.Reader
	decoders []io.ReadCloser
	offset   int64
}

// Stream starts reading the content. The caller closes the stream.
func (f *File) Stream(ctx context.Context) (*Stream, error) {
	raw := io.NewSectionReader(f.file, 0, f.size)
	s := &Stream{ctx: ctx, file: f, raw: raw, content: raw}
	for _, open := range f.codecs {
		decoder, err := open(s.content)
		if err != nil {
			s.Close()
			return nil, s.coded(err)
		}
		s.content = decoder
		s.decoders = append(s.decoders, decoder)
	}
	return s, nil
}

// Close releases the decompressors.
func (s *Stream) Close() {
	for _, decoder := range s.decoders {
		_ = decoder.Close() // Read has already reported any damage
	}
}

// Offset is the number of content bytes read or skipped so far.
func (s *Stream) Offset() int64 { return s.offset }

func (s *Stream) Read(buffer []byte) (int, error) {
	if err := Cancelled(s.ctx); err != nil {
		return 0, err
	}
	if s.compressed() && s.offset > maxUnpackedBytes {
		return 0, analysis.Errorf(analysis.TooLarge, "%s unpacks to more than %d GiB. Capture fewer launches.", s.file.Path, maxUnpackedBytes>>30)
	}
	n, err := s.content.Read(buffer)
	s.offset += int64(n)
	if err != nil && !errors.Is(err, io.EOF) {
		err = s.coded(err)
	}
	return n, err
}

// Next reads exactly size bytes, reusing buffer's memory.
func (s *Stream) Next(buffer []byte, size int) ([]byte, error) {
	if s.endsWithin(int64(size)) {
		return nil, io.ErrUnexpectedEOF
	}
	for buffer = buffer[:0]; len(buffer) < size; {
		start := len(buffer)
		step := min(size-start, growthStep)
		buffer = slices.Grow(buffer, step)[:start+step]
		if _, err := io.ReadFull(s, buffer[start:]); err != nil {
			return nil, unexpectedEnd(err)
		}
	}
	return buffer, nil
}

// Skip passes over exactly size bytes, without reading them if the file is not compressed.
func (s *Stream) Skip(size int64) error {
	if s.compressed() {
		_, err := io.CopyN(io.Discard, s, size)
		return unexpectedEnd(err)
	}
	if s.endsWithin(size) {
		return io.ErrUnexpectedEOF
	}
	s.offset += size
	_, err := s.raw.Seek(size, io.SeekCurrent)
	return err
}

func (s *Stream) compressed() bool { return len(s.file.codecs) > 0 }

func (s *Stream) endsWithin(size int64) bool { return !s.compressed() && size > s.file.size-s.offset }

func (s *Stream) coded(err error) error {
	if _, isSystems := errors.AsType[*fs.PathError](err); isSystems {
		seen.Volatile(s.ctx) // a reader of a folder goes on without this file, and a failed read may pass
	}
	switch {
	case !s.compressed():
		return PathError(s.file.Path, err)
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return analysis.Errorf(analysis.TooLarge, "%s needs a zstd window of more than %d MiB. Unpack it first.", s.file.Path, maxZstdWindow>>20)
	}
	return analysis.Errorf(analysis.Malformed, "the compressed data in %s is cut off or damaged (%v). Copy or capture the file again.", s.file.Path, err)
}

func unexpectedEnd(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
