package ncurep

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/encoding/wire"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/kernel/ncudata"
)

const (
	magicSize = 4
	// knownVersion is the container version of every report from CUDA 10 on.
	knownVersion = 7
	// maxRecordBytes bounds the one record that is in memory at a time. Real ones take a few megabytes.
	maxRecordBytes = 512 << 20
	// maxPayloadBytes is the most that a block header's 32-bit size can say.
	maxPayloadBytes = 1 << 32
	// maxLaunches and maxNames bound what a small, highly compressed file can make us keep.
	maxLaunches  = 2_000_000
	maxNames     = 2_000_000
	maxNameBytes = 256 << 20
)

// A blockHeader describes the payload behind it.
type blockHeader struct {
	sourceCount  uint64
	resultCounts [len(layouts)]uint64
	payloadSize  uint64 // 0 if the header leaves it out
	process      uint64
}

// An indexer builds an Index, reading the container from start to end:
//
//	"NVR\0" | length, file header | { length, block header | { length, source } { length, result } }
type indexer struct {
	file   *input.File
	stream *input.Stream
	buffer []byte // holds one record at a time

	index       Index
	launches    []ncudata.Launch
	toolVersion string
	warnings    []string
	// deferred lists the launches that use metric names which only a later block defines.
	deferred []int
	// kernelNames holds each name once, however often it was launched.
	kernelNames    map[string]string
	skippedUnknown bool
}

func (x *indexer) finish() *Index {
	if x.skippedUnknown {
		x.warnings = append(x.warnings, "Skipped records of a type that this gpudiag version does not know. "+
			"Launch ids may differ from ncu's.")
	}
	index := x.index // a copy, which does not keep the file and the buffer alive
	index.names.computeRanks()
	index.report = ncudata.NewReport(x.launches, x.warnings)
	index.report.ToolVersion = x.toolVersion
	return &index
}

func (x *indexer) readContainer() error {
	if err := x.readFileHeader(); err != nil {
		return err
	}
	for {
		size, err := x.readLength()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := x.readBlock(size); err != nil {
			return err
		}
	}
}

func (x *indexer) readFileHeader() error {
	if err := x.stream.Skip(magicSize); err != nil {
		return err
	}
	header, err := x.readRecord()
	if err != nil {
		return err
	}
	var d wire.Decoder
	version := d.First(header, fileVersion).Uint
	if d.Err == nil && version != knownVersion {
		x.warnings = append(x.warnings, fmt.Sprintf("The report has format version %d and was read as version %d. "+
			"Check the values against `ncu --import`.", version, knownVersion))
	}
	return d.Err
}

func (x *indexer) readBlock(headerSize int) error {
	if headerSize == 0 {
		return errors.New("a block header has length 0")
	}
	encoded, err := x.readBytes(headerSize)
	if err != nil {
		return err
	}
	header, err := x.decodeBlockHeader(encoded)
	if err != nil {
		return err
	}
	start := x.stream.Offset()
	if err := x.readPayload(header); err != nil {
		return err
	}
	read := uint64(x.stream.Offset() - start)
	switch {
	case header.payloadSize == 0 || read == header.payloadSize:
		return nil
	case read > header.payloadSize || header.payloadSize > maxPayloadBytes:
		return errors.New("a block's size does not match its content")
	}
	x.skippedUnknown = true
	return x.stream.Skip(int64(header.payloadSize - read))
}

func (x *indexer) decodeBlockHeader(encoded []byte) (blockHeader, error) {
	var header blockHeader
	var d wire.Decoder
	for field := range d.Fields(encoded) {
		switch field.Number {
		case blockSourceCount:
			header.sourceCount = field.Uint
		case blockPayloadSize:
			header.payloadSize = field.Uint
		case blockProcess:
			header.process = d.First(field.Bytes, processID).Uint
		case blockSession:
			x.readToolVersion(&d, field.Bytes)
		case blockStrings:
			if err := x.addMetricNames(&d, field.Bytes); err != nil {
				return header, err
			}
		}
		for i := range layouts {
			if field.Number == layouts[i].countInBlock {
				header.resultCounts[i] = field.Uint
			}
		}
	}
	return header, d.Err
}

func (x *indexer) addMetricNames(d *wire.Decoder, table []byte) error {
	names := &x.index.names
	for name := range d.Repeated(table, tableString) {
		if len(names.text) == maxNames || names.textBytes+len(name) > maxNameBytes {
			return x.tooLarge(fmt.Sprintf("more than %d metric names, or %d MiB of them", maxNames, maxNameBytes>>20))
		}
		names.add(string(name))
	}
	return nil
}

// readToolVersion looks in the session details, which arrive in pieces.
func (x *indexer) readToolVersion(d *wire.Decoder, session []byte) {
	for version := range d.Repeated(session, sessionVersions) {
		if d.First(version, versionProvider).Text() == "Nsight Compute Target" {
			x.toolVersion = d.First(version, versionNumber).Text()
		}
	}
}

func (x *indexer) readPayload(header blockHeader) error {
	for range header.sourceCount {
		if err := x.readSource(header.process); err != nil {
			return err
		}
	}
	for i, count := range header.resultCounts {
		for range count {
			if err := x.readResult(&layouts[i], header.process); err != nil {
				return err
			}
		}
	}
	return nil
}

func (x *indexer) readResult(layout *layout, process uint64) error {
	if len(x.launches) == maxLaunches {
		return x.tooLarge(fmt.Sprintf("more than %d launches", maxLaunches))
	}
	result, err := x.readRecord()
	if err != nil {
		return err
	}
	place := record{
		layout:  layout,
		offset:  x.stream.Offset() - int64(len(result)),
		size:    len(result),
		process: process,
	}
	if x.index.unpacked.reserve(place.size) {
		x.index.unpacked.add(place, result)
	}
	return x.addLaunch(place, result)
}

// readSource needs only a source's reference, which comes first.
// The rest is a cubin, and cubins are often most of the file.
func (x *indexer) readSource(process uint64) error {
	const maxReferenceBytes = 1 + binary.MaxVarintLen64 // a tag and a number
	size, err := x.readLength()
	if err != nil {
		return err
	}
	place := record{offset: x.stream.Offset(), size: size, process: process}
	wanted := min(size, maxReferenceBytes)
	isHeld := x.index.unpacked.reserve(size)
	if isHeld {
		wanted = size
	}
	start, err := x.readBytes(wanted)
	if err != nil {
		return err
	}
	if isHeld {
		x.index.unpacked.add(place, start)
	}
	var d wire.Decoder // its error is ignored, since start may end inside a field
	reference := d.First(start, sourceReference)
	if reference.Number != 0 && len(x.index.sources) < maxLaunches {
		x.index.sources = append(x.index.sources, source{record: place, reference: reference.Uint})
	}
	return x.stream.Skip(int64(size - len(start)))
}

// readLength returns io.EOF if the content ends just before the length.
func (x *indexer) readLength() (int, error) {
	var length [4]byte
	if _, err := io.ReadFull(x.stream, length[:]); err != nil {
		return 0, err
	}
	return int(binary.LittleEndian.Uint32(length[:])), nil
}

func (x *indexer) readRecord() ([]byte, error) {
	size, err := x.readLength()
	if err != nil {
		return nil, err
	}
	if size == 0 {
		return nil, errors.New("a record has length 0")
	}
	return x.readBytes(size)
}

// readBytes returns memory that the next read reuses.
func (x *indexer) readBytes(size int) (data []byte, err error) {
	if size > maxRecordBytes {
		// Skipping tells a damaged length, which runs past the end, from a record that is really there.
		if err := x.stream.Skip(int64(size)); err != nil {
			return nil, err
		}
		return nil, x.tooLarge(fmt.Sprintf("a record of more than %d MiB", maxRecordBytes>>20))
	}
	x.buffer, err = x.stream.Next(x.buffer, size)
	return x.buffer, err
}

func (x *indexer) tooLarge(what string) error {
	return analysis.Errorf(analysis.TooLarge, "%s holds %s. Capture fewer launches or sections.", x.file.Path, what)
}
