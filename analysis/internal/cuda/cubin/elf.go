package cubin

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
)

// debug/elf is not hardened against damaged input: it unpacks a compressed table to any size, and copies
// a name for each entry however many share it. This file checks the tables before it reads them.

const (
	sectionHeaderSize = 64
	// maxNameExpansion bounds all the names of a table, as a multiple of the bytes that store it.
	// Real ones stay near 1, since entries share little more than the ends of names.
	maxNameExpansion = 4
)

var (
	order      = binary.LittleEndian
	errDamaged = errors.New("it is damaged, or is not a 64-bit cubin")
)

func readHeader(data []byte) (header elf.Header64, err error) {
	_, err = binary.Decode(data, order, &header)
	is64Bit := elf.Class(header.Ident[elf.EI_CLASS]) == elf.ELFCLASS64
	isLittleEndian := elf.Data(header.Ident[elf.EI_DATA]) == elf.ELFDATA2LSB
	if err != nil || !is64Bit || !isLittleEndian {
		return header, errDamaged
	}
	return header, nil
}

func openELF(header elf.Header64, data []byte) (*elf.File, error) {
	if !hasSoundSectionNames(header, data) {
		return nil, errDamaged
	}
	// Before CUDA 13, a cubin has the toolkit's version where ELF's belongs, and debug/elf refuses it.
	header.Version = uint32(elf.EV_CURRENT)
	header.Ident[elf.EI_VERSION] = byte(elf.EV_CURRENT)
	// Program headers are not used here. They end the file, so they are the first thing that a cut cubin loses.
	header.Phoff = 0
	header.Phnum = 0
	corrected, err := binary.Append(nil, order, header)
	if err != nil {
		return nil, err
	}
	file, err := elf.NewFile(withHeader{header: corrected, data: data})
	if err != nil {
		return nil, errDamaged
	}
	return file, nil
}

// withHeader reads data as if it began with header.
type withHeader struct{ header, data []byte }

func (w withHeader) ReadAt(buffer []byte, offset int64) (int, error) {
	n, err := bytes.NewReader(w.data).ReadAt(buffer, offset)
	if n > 0 && offset < int64(len(w.header)) {
		copy(buffer[:n], w.header[offset:])
	}
	return n, err
}

func hasSoundSectionNames(header elf.Header64, data []byte) bool {
	headers, ok := part(data, header.Shoff, uint64(header.Shnum)*sectionHeaderSize)
	if !ok || header.Shentsize != sectionHeaderSize || header.Shstrndx >= header.Shnum {
		return false
	}
	var table elf.Section64
	if _, err := binary.Decode(headers[int(header.Shstrndx)*sectionHeaderSize:], order, &table); err != nil {
		return false
	}
	names, ok := part(data, table.Off, table.Size)
	compressed := elf.SectionFlag(table.Flags)&elf.SHF_COMPRESSED != 0
	return ok && !compressed && namesFit(headers, sectionHeaderSize, names)
}

func readSymbols(file *elf.File, data []byte) ([]elf.Symbol, error) {
	table := file.SectionByType(elf.SHT_SYMTAB)
	if table == nil || uint64(table.Link) >= uint64(len(file.Sections)) {
		return nil, errDamaged
	}
	nameTable := file.Sections[table.Link]
	if isCompressed(table) || isCompressed(nameTable) {
		return nil, errDamaged
	}
	entries := storedContent(table, data)
	names := storedContent(nameTable, data)
	if len(entries) == 0 || len(names) == 0 || !namesFit(entries, elf.Sym64Size, names) {
		return nil, errDamaged
	}
	symbols, err := file.Symbols()
	if err != nil {
		return nil, errDamaged
	}
	return symbols, nil
}

// namesFit reports whether copying each entry's name takes bounded time and memory.
// Section headers and symbols both start with their name's offset in names.
func namesFit(entries []byte, entrySize int, names []byte) bool {
	budget := maxNameExpansion * (len(entries) + len(names))
	for entry := range slices.Chunk(entries, entrySize) {
		if len(entry) < entrySize {
			return false
		}
		offset := min(uint64(order.Uint32(entry)), uint64(len(names)))
		name, _, _ := bytes.Cut(names[offset:], []byte{0})
		budget -= len(name)
		if budget < 0 {
			return false
		}
	}
	return true
}

// isCompressed reports whether debug/elf would unpack the section. No compiler for GPUs writes such a one.
func isCompressed(s *elf.Section) bool {
	return s.Flags&elf.SHF_COMPRESSED != 0 || strings.HasPrefix(s.Name, ".zdebug")
}

// storedContent is a section's bytes in place, or nil if they are not all in the file.
// That is no damage: NVIDIA's own types for shared and global memory have a size and no content.
func storedContent(s *elf.Section, data []byte) []byte {
	if s.Type == elf.SHT_NOBITS {
		return nil
	}
	content, _ := part(data, s.Offset, s.FileSize)
	return content
}

func part(data []byte, offset, size uint64) ([]byte, bool) {
	if offset > uint64(len(data)) || size > uint64(len(data))-offset {
		return nil, false
	}
	return data[offset : offset+size], true
}
