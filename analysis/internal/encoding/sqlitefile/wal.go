package sqlitefile

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"maps"
)

// The layout of the log's header, and of each frame's.
const (
	logHeaderSize = 32
	logPageSizeAt = 8
	logSaltAt     = 16
	logChecksumAt = 24

	frameHeaderSize = 24
	// framePageCountAt holds the database's size if the frame ends a commit, and else 0.
	framePageCountAt = 4
	frameSaltAt      = 8
	frameChecksumAt  = 16

	// logMagic has its lowest bit set if the checksums take their words as big-endian.
	logMagic = 0x377f0682
)

// A loggedFile is a database with the pages of its write-ahead log in place of its own.
type loggedFile struct {
	file, log io.ReaderAt
	pageSize  int64
	// pageCount is the database's size at the last commit, and 0 without one.
	pageCount int64
	// offsets gives, by page number, where its last committed content lies in the log.
	offsets map[int64]int64
}

// WithLog returns the database as SQLite sees it with that write-ahead log beside it: up to the last sound commit.
func WithLog(ctx context.Context, file, log *io.SectionReader) (*io.SectionReader, error) {
	h, err := readHeader(file)
	if err != nil {
		return nil, err
	}
	logged := &loggedFile{file: file, log: log, pageSize: int64(h.pageSize), offsets: map[int64]int64{}}
	frames := bufio.NewReaderSize(io.NewSectionReader(log, 0, log.Size()), readAheadBytes)
	err = logged.readLog(ctx, frames)
	endOfLog := err == nil || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	size := logged.pageCount * logged.pageSize
	switch {
	case !endOfLog:
		return nil, err
	case logged.pageCount == 0:
		return file, nil
	case size > file.Size()+log.Size():
		return nil, damaged("its write-ahead log claims %d pages, more than both files hold", logged.pageCount)
	}
	return io.NewSectionReader(logged, 0, size), nil
}

// readLog applies each commit. It stops without an error at a frame that is stale or torn.
func (f *loggedFile) readLog(ctx context.Context, log io.Reader) error {
	head := make([]byte, logHeaderSize)
	if _, err := io.ReadFull(log, head); err != nil {
		return err
	}
	magic := uint32At(head, 0)
	sum := checksum{order: binary.LittleEndian}
	if magic&1 != 0 {
		sum.order = binary.BigEndian
	}
	sum.add(head[:logChecksumAt])
	if magic&^1 != logMagic || uint32At(head, logPageSizeAt) != f.pageSize || !sum.equals(head[logChecksumAt:]) {
		return nil
	}
	salt := head[logSaltAt:logChecksumAt]

	frame := make([]byte, frameHeaderSize+f.pageSize)
	uncommitted := map[int64]int64{}
	for offset := int64(logHeaderSize); ; offset += int64(len(frame)) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if _, err := io.ReadFull(log, frame); err != nil {
			return err
		}
		sum.add(frame[:frameSaltAt])
		sum.add(frame[frameHeaderSize:])
		if !bytes.Equal(frame[frameSaltAt:frameChecksumAt], salt) || !sum.equals(frame[frameChecksumAt:]) {
			return nil
		}
		pageNumber := uint32At(frame, 0)
		uncommitted[pageNumber] = offset + frameHeaderSize
		if pageCount := uint32At(frame, framePageCountAt); pageCount != 0 {
			maps.Copy(f.offsets, uncommitted)
			f.pageCount = pageCount
			uncommitted = map[int64]int64{}
		}
	}
}

func (f *loggedFile) ReadAt(buffer []byte, offset int64) (done int, err error) {
	for done < len(buffer) {
		at := offset + int64(done)
		leftInPage := int(f.pageSize - at%f.pageSize)
		part := buffer[done:min(done+leftInPage, len(buffer))]
		if err := f.readInPage(part, at); err != nil {
			return done, err
		}
		done += len(part)
	}
	return done, nil
}

func (f *loggedFile) readInPage(buffer []byte, offset int64) error {
	source := f.file
	pageNumber := offset/f.pageSize + 1
	if pageStart, isLogged := f.offsets[pageNumber]; isLogged {
		source = f.log
		offset = pageStart + offset%f.pageSize
	}
	n, err := source.ReadAt(buffer, offset)
	if errors.Is(err, io.EOF) { // a page that was freed before it was ever written is in neither file
		clear(buffer[n:])
		return nil
	}
	return err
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
