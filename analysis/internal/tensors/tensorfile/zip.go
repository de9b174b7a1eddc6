package tensorfile

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/input"
)

const (
	zipMagic            = "PK"
	directoryEntryMagic = "PK\x01\x02"
	// maxDirectoryBytes allows maxTensors members with names of 88 characters. Package zip loads the whole directory.
	maxDirectoryBytes = 64 << 20
)

// An archive is a zip file's members.
type archive struct {
	names   []string // in the file's order
	members map[string]input.Blob
}

// readZip reads a torch.save or a .npz file. prefix is its name if it is embedded in another dump.
func (r *dumpReader) readZip(prefix string, content input.Blob) error {
	files, err := r.openArchive(content)
	if err != nil {
		return err
	}
	for _, name := range files.names {
		if path.Base(name) == torchPickleName && strings.Count(name, "/") <= 1 {
			if prefix == "" {
				r.Format = torchFormat
			}
			return r.readTorchZip(prefix, files, strings.TrimSuffix(name, torchPickleName))
		}
	}
	return r.readNpz(prefix, files)
}

func (r *dumpReader) readNpz(prefix string, files archive) error {
	for _, name := range files.names {
		if err := input.Cancelled(r.ctx); err != nil {
			return err
		}
		if strings.HasPrefix(name, "__MACOSX/") || strings.HasSuffix(name, "/") {
			continue
		}
		key, isArray := strings.CutSuffix(name, ".npy")
		if !isArray {
			r.addSkipped(name)
			continue
		}
		if prefix != "" { // old Polygraphy files wrap each array in a .npz
			key = prefix
		}
		if err := r.tolerateUnreadable(key, r.readNpy(key, files.members[name])); err != nil {
			return err
		}
	}
	return nil
}

func (r *dumpReader) openArchive(content input.Blob) (archive, error) {
	files := archive{members: map[string]input.Blob{}}
	err := content.Read(func(source *io.SectionReader) error {
		directory, err := r.readZipDirectory(source)
		if err != nil {
			return err
		}
		for _, file := range directory {
			if err := input.Cancelled(r.ctx); err != nil {
				return err
			}
			if _, twice := files.members[file.Name]; twice {
				return fmt.Errorf("it holds %q twice", file.Name)
			}
			member, err := r.zipMember(content, file)
			if err != nil {
				return err
			}
			files.members[file.Name] = member
			files.names = append(files.names, file.Name)
		}
		return nil
	})
	return files, err
}

func (r *dumpReader) readZipDirectory(source *io.SectionReader) ([]*zip.File, error) {
	limiter := &directoryLimiter{source: source}
	directory, err := zip.NewReader(limiter, source.Size())
	if limiter.exceeded() {
		return nil, analysis.Errorf(analysis.TooLarge,
			"%s has a zip directory of more than %d MiB or %d entries. Dump fewer tensors or steps.",
			r.file, maxDirectoryBytes>>20, maxTensors)
	}
	// Names are only names here, and ONNX's start with a slash.
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, errors.New("its zip directory is missing or corrupt")
	}
	limiter.lifted = true // package zip finds the members through it too
	return directory.File, nil
}

// A directoryLimiter fails once it has given too many bytes or entries of a zip directory.
type directoryLimiter struct {
	source         io.ReaderAt
	bytes, entries int
	lifted         bool
}

func (l *directoryLimiter) exceeded() bool {
	return l.bytes > maxDirectoryBytes || l.entries > maxTensors
}

func (l *directoryLimiter) ReadAt(buffer []byte, offset int64) (int, error) {
	if l.lifted {
		return l.source.ReadAt(buffer, offset)
	}
	l.bytes += len(buffer)
	if l.exceeded() {
		return 0, io.ErrShortBuffer
	}
	n, err := l.source.ReadAt(buffer, offset)
	l.entries += bytes.Count(buffer[:n], []byte(directoryEntryMagic))
	return n, err
}
