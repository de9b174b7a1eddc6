package tensor

import (
	"bufio"
	"io"
	"os"

	"gpudiag/analysis"
)

// spoolMemoryBytes lets ordinary files be converted without touching the disk.
const spoolMemoryBytes = 8 << 20

// maxOpenFiles is how many files a spool keeps open. Opening one for each of its tensors is most of the time for small ones.
const maxOpenFiles = 16

// Spool holds what a dump's blobs need: some open files, and the bytes that had to be unpacked or converted before they
// could be read at an offset. Those start in memory and go on in a temporary file. One goroutine adds to it, before others read.
type Spool struct {
	memory  []byte
	file    *os.File
	size    int64
	closers []func()
}

// Add stores what fill writes. fill need not check its writes, since the writer remembers a failure.
func (s *Spool) Add(fill func(*bufio.Writer) error) (Blob, error) {
	start := s.size
	writer := bufio.NewWriterSize(spoolEnds{s}, 32<<10)
	if err := fill(writer); err != nil {
		return Blob{}, err
	}
	if err := writer.Flush(); err != nil {
		return Blob{}, err
	}
	return sharedBlob(spoolEnds{s}, s.size).From(start), nil
}

// Size is the number of bytes that were added.
func (s *Spool) Size() int64 { return s.size }

// File is the content of a regular file.
func (s *Spool) File(path string, size int64) (Blob, error) {
	blob := fileBlob(path, size)
	if len(s.closers) == maxOpenFiles {
		return blob, nil
	}
	file, release, err := blob.Open()
	if err != nil {
		return Blob{}, err
	}
	s.closers = append(s.closers, release)
	return sharedBlob(file, size), nil
}

// Close closes the files, and removes the temporary one.
func (s *Spool) Close() {
	for _, release := range s.closers {
		release()
	}
	if s.file != nil {
		_ = s.file.Close()           // its content is no longer wanted
		_ = os.Remove(s.file.Name()) // only Windows still has it
	}
}

type spoolEnds struct{ *Spool }

func (s spoolEnds) Write(data []byte) (int, error) {
	kept := min(len(data), spoolMemoryBytes-len(s.memory))
	s.memory = append(s.memory, data[:kept]...)
	if kept < len(data) {
		if err := s.spill(data[kept:]); err != nil {
			return 0, analysis.Errorf(analysis.TooLarge, "the dump has to be unpacked into a temporary file, which failed: %v. Point TMPDIR at a writable folder with room, or save the tensors as plain .npy files.", err)
		}
	}
	s.size += int64(len(data))
	return len(data), nil
}

func (s spoolEnds) spill(data []byte) (err error) {
	if s.file == nil {
		s.file, err = os.CreateTemp("", "gpudiag-tensors-")
		if err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // where an open file can be removed, not even a killed server leaves it behind
	}
	_, err = s.file.Write(data)
	return err
}

func (s spoolEnds) ReadAt(buffer []byte, offset int64) (int, error) {
	n := copy(buffer, s.memory[min(offset, int64(len(s.memory))):])
	if n == len(buffer) {
		return n, nil
	}
	if s.file == nil {
		return n, io.EOF
	}
	more, err := s.file.ReadAt(buffer[n:], offset+int64(n-len(s.memory)))
	return n + more, err
}
