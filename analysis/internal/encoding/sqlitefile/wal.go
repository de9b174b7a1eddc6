package sqlitefile

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"maps"
)

const (
	logHeaderSize, frameHeaderSize = 32, 24
	// logMagic has its lowest bit set if the checksums take their words as big-endian.
	logMagic = 0x377f0682
)

// A logged database has the pages of its write-ahead log in place of its own.
type logged struct {
	file, log io.ReaderAt
	pageSize  int64
	// frames gives, by page number, where its last committed content lies in the log.
	frames map[int64]int64
}

// WithLog returns the database as SQLite sees it with that write-ahead log beside it: up to the last sound commit.
func WithLog(ctx context.Context, file, log *io.SectionReader) (*io.SectionReader, error) {
	h, err := readHeader(file)
	if err != nil {
		return nil, err
	}
	l := &logged{file: file, log: log, pageSize: int64(h.pageSize), frames: map[int64]int64{}}
	pages, err := l.readFrames(ctx, bufio.NewReaderSize(io.NewSectionReader(log, 0, log.Size()), readAheadBytes))
	switch size := pages * l.pageSize; {
	case !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
		return nil, err
	case pages == 0:
		return file, nil
	case size > file.Size()+log.Size():
		return nil, damaged("its write-ahead log speaks of %d pages, which the two files cannot hold", pages)
	default:
		return io.NewSectionReader(l, 0, size), nil
	}
}

// readFrames returns the database's page count at the last commit. A frame that is stale or torn ends the log, with io.EOF.
func (l *logged) readFrames(ctx context.Context, log io.Reader) (pages int64, err error) {
	start := make([]byte, logHeaderSize)
	frame := make([]byte, frameHeaderSize+l.pageSize)
	if _, err := io.ReadFull(log, start); err != nil {
		return 0, err
	}
	word := func(data []byte, at int) int64 { return int64(binary.BigEndian.Uint32(data[at:])) }
	sum := checksum{order: binary.LittleEndian}
	if word(start, 0)&1 != 0 {
		sum.order = binary.BigEndian
	}
	sum.add(start[:24])
	if word(start, 0)&^1 != logMagic || word(start, 8) != l.pageSize || !sum.equals(start[24:]) {
		return 0, io.EOF
	}
	pending := map[int64]int64{}
	for count := int64(0); ; count++ {
		if _, err := io.ReadFull(log, frame); err != nil {
			return pages, err
		}
		sum.add(frame[:8])
		sum.add(frame[frameHeaderSize:])
		if string(frame[8:16]) != string(start[16:24]) || !sum.equals(frame[16:]) {
			return pages, io.EOF
		}
		if (count+1)%cancelCheckPages == 0 && ctx.Err() != nil {
			return 0, ctx.Err()
		}
		pending[word(frame, 0)] = logHeaderSize + count*int64(len(frame)) + frameHeaderSize
		if word(frame, 4) != 0 {
			maps.Copy(l.frames, pending)
			pages = word(frame, 4)
			pending = map[int64]int64{}
		}
	}
}

func (l *logged) ReadAt(buffer []byte, at int64) (done int, err error) {
	for done < len(buffer) {
		within := at % l.pageSize
		part := buffer[done : done+int(min(int64(len(buffer)-done), l.pageSize-within))]
		source := l.file
		from := at
		if frame, ok := l.frames[at/l.pageSize+1]; ok {
			source = l.log
			from = frame + within
		}
		// A page that was freed before it was ever written is in neither file.
		n, err := source.ReadAt(part, from)
		clear(part[n:])
		if err != nil && !errors.Is(err, io.EOF) {
			return done, err
		}
		done = done + len(part)
		at = at + int64(len(part))
	}
	return done, nil
}

// A checksum runs through the whole log, so that a frame is sound only if all before it are.
type checksum struct {
	order         binary.ByteOrder
	first, second uint32
}

func (c *checksum) add(data []byte) {
	for ; len(data) >= 8; data = data[8:] {
		c.first += c.order.Uint32(data) + c.second
		c.second += c.order.Uint32(data[4:]) + c.first
	}
}

func (c *checksum) equals(stored []byte) bool {
	return c.first == binary.BigEndian.Uint32(stored) && c.second == binary.BigEndian.Uint32(stored[4:])
}
