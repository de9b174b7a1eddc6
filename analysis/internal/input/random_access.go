package input

import (
	"bytes"
	"io"
)

// Size is the file's size on disk.
func (f *File) Size() int64 { return f.size }

// Compressed reports whether the content has to be unpacked before it can be read at an offset.
func (f *File) Compressed() bool { return len(f.codecs) > 0 }

// UTF16 reports whether the content, taken as text, has to be decoded before it can be read at an offset.
func (f *File) UTF16() bool {
	content := bytes.NewReader(nil)
	return decoded(content, f.head) != content
}

// Stored is the bytes on disk, compressed or not.
func (f *File) Stored() io.Reader { return io.NewSectionReader(f.file, 0, f.size) }

// StoredLeft is how many of the bytes on disk the stream has not come to yet.
func (s *Stream) StoredLeft() int64 {
	offset, _ := s.raw.Seek(0, io.SeekCurrent) // staying in place cannot fail
	return s.raw.Size() - offset
}
