package ncurep

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/encoding/wire"
	"gpudiag/analysis/internal/input"
)

const (
	magicSize = 4
	// knownVersion is the container version of every report from CUDA 10 on.
	knownVersion = 7
	// maxRecordBytes bounds the one record that is in memory at a time. Real ones take a few megabytes.
	maxRecordBytes = 512 << 20
	// maxLaunches and maxNames bound what a small, highly compressed file can make us keep.
	maxLaunches  = 2_000_000
	maxNames     = 2_000_000
	maxNameBytes = 256 << 20
)

// A record is the place of one result or source in the file's content.
type record struct {
	layout  *layout // nil for a source
	offset  int64
	size    int
	process uint64
}

// A block is what its header says about the payload behind it.
type block struct {
	sources     uint64
	results     [len(layouts)]uint64
	payloadSize uint64 // 0 if the header leaves it out
	process     uint64
}

// walker reads the container from start to end:
//
//	"NVR\0" | length, file header | { length, block header | { length, source } { length, result } }
type walker struct {
	*reader
	stream *input.Stream
}

func (w *walker) walk() error {
	if err := w.readFileHeader(); err != nil {
		return err
	}
	for {
		size, err := w.readLength()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := w.readBlock(size); err != nil {
			return err
		}
	}
}

func (w *walker) readFileHeader() error {
	if err := w.stream.Skip(magicSize); err != nil {
		return err
	}
	header, err := w.readRecord()
	if err != nil {
		return err
	}
	var d wire.Decoder
	if version := d.First(header, fileVersion).Uint; d.Err == nil && version != knownVersion {
		w.report.Warnings = append(w.report.Warnings, fmt.Sprintf(
			"The report has format version %d and was read as version %d. Compare a figure with `ncu --import` before relying on it.", version, knownVersion))
	}
	return d.Err
}

func (w *walker) readBlock(headerSize int) error {
	if headerSize == 0 {
		return errors.New("it holds zeros where a block should begin")
	}
	header, err := w.readBytes(headerSize)
	if err != nil {
		return err
	}
	b, err := w.decodeBlockHeader(header)
	if err != nil {
		return err
	}
	start := w.stream.Offset()
	if err := w.readPayload(b); err != nil {
		return err
	}
	read := uint64(w.stream.Offset() - start)
	switch {
	case b.payloadSize == 0 || read == b.payloadSize:
		return nil
	case read > b.payloadSize || b.payloadSize > 1<<32:
		return errors.New("a block's size does not match its content")
	}
	w.skippedUnknown = true
	return w.stream.Skip(int64(b.payloadSize - read))
}

func (w *walker) decodeBlockHeader(header []byte) (block, error) {
	var b block
	var d wire.Decoder
	for field := range d.Fields(header) {
		switch field.Number {
		case blockSourceCount:
			b.sources = field.Uint
		case blockPayloadSize:
			b.payloadSize = field.Uint
		case blockProcess:
			b.process = d.First(field.Bytes, processID).Uint
		case blockSession:
			w.noteSession(&d, field.Bytes)
		case blockStrings:
			for name := range d.Repeated(field.Bytes, tableString) {
				w.nameBytes += len(name)
				if len(w.names) == maxNames || w.nameBytes > maxNameBytes {
					return b, w.tooLarge("more metric names than any GPU has")
				}
				w.addName(string(name))
			}
		}
		for i := range layouts {
			if field.Number == layouts[i].countInBlock {
				b.results[i] = field.Uint
			}
		}
	}
	return b, d.Err
}

// noteSession takes the tool's version from the session details, which arrive in pieces.
func (w *walker) noteSession(d *wire.Decoder, session []byte) {
	for version := range d.Repeated(session, sessionVersions) {
		if d.First(version, versionProvider).Text() == "Nsight Compute Target" {
			w.report.ToolVersion = d.First(version, versionNumber).Text()
		}
	}
}

func (w *walker) readPayload(b block) error {
	for range b.sources {
		if err := w.noteSource(b.process); err != nil {
			return err
		}
	}
	for i, count := range b.results {
		for range count {
			if len(w.records) == maxLaunches {
				return w.tooLarge(fmt.Sprintf("more than %d launches", maxLaunches))
			}
			result, err := w.readRecord()
			if err != nil {
				return err
			}
			place := record{layout: &layouts[i], offset: w.stream.Offset() - int64(len(result)), size: len(result), process: b.process}
			if err := w.addLaunch(place, result); err != nil {
				return err
			}
		}
	}
	return nil
}

// noteSource reads only a source's reference, which comes first. The rest is a cubin, and cubins are often most of the file.
func (w *walker) noteSource(process uint64) error {
	size, err := w.readLength()
	if err != nil {
		return err
	}
	place := record{offset: w.stream.Offset(), size: size, process: process}
	start, err := w.readBytes(min(size, 1+binary.MaxVarintLen64))
	if err != nil {
		return err
	}
	var d wire.Decoder // the start alone ends inside a field
	if reference := d.First(start, sourceReference); reference.Number != 0 && len(w.sources) < maxLaunches {
		w.sources = append(w.sources, source{record: place, reference: reference.Uint})
	}
	return w.stream.Skip(int64(size - len(start)))
}

// readLength returns io.EOF if the content ends just before the length.
func (w *walker) readLength() (int, error) {
	var length [4]byte
	if _, err := io.ReadFull(w.stream, length[:]); err != nil {
		return 0, err
	}
	return int(binary.LittleEndian.Uint32(length[:])), nil
}

func (w *walker) readRecord() ([]byte, error) {
	size, err := w.readLength()
	if err != nil {
		return nil, err
	}
	if size == 0 {
		return nil, errors.New("it holds zeros where a record should begin")
	}
	return w.readBytes(size)
}

// readBytes returns memory that the next read reuses.
func (w *walker) readBytes(size int) (data []byte, err error) {
	if size > maxRecordBytes {
		// Skipping tells a damaged length, which runs past the end, from a record that is really there.
		if err := w.stream.Skip(int64(size)); err != nil {
			return nil, err
		}
		return nil, w.tooLarge(fmt.Sprintf("a record of more than %d MiB", maxRecordBytes>>20))
	}
	w.buffer, err = w.stream.Next(w.buffer, size)
	return w.buffer, err
}

func (w *walker) tooLarge(what string) error {
	return analysis.Errorf(analysis.TooLarge, "%s holds %s. Capture fewer launches or sections.", w.file.Path, what)
}
