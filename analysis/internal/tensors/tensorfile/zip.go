package tensorfile

import (
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"path"
	"strings"

	"github.com/klauspost/compress/flate"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/input"
)

// maxChecksumGap is how far a reader may start into a stored member and still have its checksum verified: past a .npy header.
const maxChecksumGap = 4 << 10

// maxDirectoryBytes allows maxTensors members with names of 88 characters. Package zip loads the whole directory.
const maxDirectoryBytes = 64 << 20

// A meteredReader fails once it has given too many bytes or entries of a directory.
type meteredReader struct {
	source        io.ReaderAt
	left, entries int64
}

func (m *meteredReader) ReadAt(buffer []byte, offset int64) (int, error) {
	m.left -= int64(len(buffer))
	if m.left < 0 {
		return 0, io.ErrShortBuffer
	}
	n, err := m.source.ReadAt(buffer, offset)
	m.entries += int64(bytes.Count(buffer[:n], []byte("PK\x01\x02")))
	if m.entries > maxTensors {
		m.left = -1
	}
	return n, err
}

// An archive is a zip file's members.
type archive struct {
	names   []string
	members map[string]input.Blob
}

// readZip reads a torch.save or a .npz file. Its tensors' names go below prefix.
func (l *loader) readZip(prefix string, content input.Blob) error {
	files, err := l.openArchive(content)
	if err != nil {
		return err
	}
	for _, name := range files.names {
		if path.Base(name) == "data.pkl" && strings.Count(name, "/") <= 1 {
			if prefix == "" {
				l.Format = "torch"
			}
			return l.readTorchZip(prefix, files, strings.TrimSuffix(name, "data.pkl"))
		}
	}
	for _, name := range files.names {
		key, isArray := strings.CutSuffix(name, ".npy")
		if strings.HasPrefix(name, "__MACOSX/") || strings.HasSuffix(name, "/") {
			continue
		}
		if !isArray {
			l.passOver(name)
			continue
		}
		if prefix != "" { // old Polygraphy files wrap each array in a .npz
			key = prefix
		}
		if err := cmp.Or(l.noteUnreadable(key, l.readNpy(key, files.members[name])), input.Cancelled(l.ctx)); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) openArchive(content input.Blob) (archive, error) {
	files := archive{members: map[string]input.Blob{}}
	err := content.Read(func(source *io.SectionReader) error {
		metered := &meteredReader{source: source, left: maxDirectoryBytes}
		directory, err := zip.NewReader(metered, source.Size())
		if metered.left < 0 {
			return analysis.Errorf(analysis.TooLarge, "%s has a zip directory of more than %d MiB or %d entries. Dump fewer tensors or steps.", l.file, maxDirectoryBytes>>20, maxTensors)
		}
		metered.left = math.MaxInt64
		metered.entries = math.MinInt64                         // the members are found through it too
		if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // names are only names here, and ONNX's start with a slash
			return errors.New("the zip directory at its end is missing or wrong")
		}
		for _, file := range directory.File {
			offset, err := file.DataOffset()
			if err = cmp.Or(err, input.Cancelled(l.ctx)); err != nil {
				return err
			}
			stored := content.Slice(offset, int64(file.CompressedSize64))
			if uint64(stored.Size) != file.CompressedSize64 || int64(file.UncompressedSize64) < 0 {
				return io.ErrUnexpectedEOF
			}
			if _, twice := files.members[file.Name]; twice {
				return fmt.Errorf("it holds %q twice", file.Name)
			}
			files.members[file.Name], err = l.member(&file.FileHeader, stored)
			if err != nil {
				return err
			}
			files.names = append(files.names, file.Name)
		}
		return nil
	})
	return files, err
}

func (l *loader) member(header *zip.FileHeader, stored input.Blob) (input.Blob, error) {
	const encrypted = 1
	size := int64(header.UncompressedSize64)
	checksum := header.CRC32
	deflated := header.Method == zip.Deflate
	switch {
	case header.Flags&encrypted != 0, !deflated && header.Method != zip.Store:
		return input.Blob{}, analysis.Errorf(analysis.UnsupportedFormat, "%s is encrypted or packed by a method other than deflate. Unpack it and pass the folder.", l.file)
	case !deflated && size != stored.Size:
		return input.Blob{}, fmt.Errorf("%q claims %d bytes and has %d", header.Name, size, stored.Size)
	}
	member := stored.Through(size, func(source io.ReaderAt) io.ReaderAt {
		if deflated {
			source = &inflater{packed: io.NewSectionReader(source, 0, stored.Size)}
		}
		return &checksummer{source: source, size: size, want: checksum}
	})
	member.Deflated = member.Deflated || deflated
	member.Checksummed = true
	return member, nil
}

// An inflater reads deflated bytes at an offset. Going back starts it again.
type inflater struct {
	packed *io.SectionReader
	stream io.Reader
	offset int64
}

func (f *inflater) ReadAt(buffer []byte, offset int64) (int, error) {
	if f.stream == nil || offset < f.offset {
		f.stream = flate.NewReader(bufio.NewReaderSize(io.NewSectionReader(f.packed, 0, f.packed.Size()), 16<<10))
		f.offset = 0
	}
	skipped, err := io.CopyN(io.Discard, f.stream, offset-f.offset)
	f.offset += skipped
	if err != nil {
		return 0, err
	}
	n, err := io.ReadFull(f.stream, buffer)
	f.offset += int64(n)
	return n, err
}

// A checksummer verifies a member that is read from start to end, so that a damaged copy is not reported as a mismatch.
type checksummer struct {
	source       io.ReaderAt
	size, summed int64
	sum, want    uint32
}

func (c *checksummer) ReadAt(buffer []byte, offset int64) (int, error) {
	if gap := offset - c.summed; c.summed == 0 && gap > 0 && gap <= maxChecksumGap {
		if err := ignoreEnd(c.ReadAt(make([]byte, gap), 0)); err != nil {
			return 0, err
		}
	}
	n, err := c.source.ReadAt(buffer, offset)
	if offset == c.summed {
		c.sum = crc32.Update(c.sum, crc32.IEEETable, buffer[:n])
		c.summed = c.summed + int64(n)
		if c.summed == c.size && c.sum != c.want && c.want != 0 { // torch.save can be told to write no checksums
			return n, errors.New("a member fails its checksum")
		}
	}
	return n, err
}

func ignoreEnd(_ int, err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
