// Package cubin reads the compiled GPU code that a report embeds: its functions, their line tables and a few opcodes.
//
// It is our own because debug/elf refuses cubins from before CUDA 13, which keep the toolkit's version where the ELF
// version belongs, and debug/dwarf finds a line table only through .debug_info, which -lineinfo does not write.
package cubin

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
)

const (
	headerSize, sectionHeaderSize, symbolSize = 64, 64, 24

	symbolTable, withAddends, noContent, withoutAddends = 2, 4, 8, 9 // section types
	functionSymbol                                      = 2
	// blackwellABI moved the architecture up by a byte in the header's flags.
	blackwellABI = 8
)

var (
	order      = binary.LittleEndian
	errDamaged = errors.New("it is not a whole 64-bit cubin")
)

// File is a parsed cubin. It aliases the bytes that it was parsed from.
type File struct {
	// Architecture is what it was compiled for, such as 86.
	Architecture int
	sections     []section
	symbols      []byte
	symbolNames  []byte
	byName       map[string]Function
	bySection    map[int][]Function
}

type section struct {
	name       string
	kind, link uint32
	// address is 0 except in the reports of ncu 2020, whose cubins are already placed in memory.
	address uint64
	content []byte
}

// Place is a position in the code.
type Place struct {
	Section int
	Offset  uint64
}

// Function is a kernel or a device function. A helper that was not inlined can lie inside its caller's range.
type Function struct {
	Name  string
	Start Place
	// FixedAddress is where it was loaded, if the cubin itself says; otherwise 0.
	FixedAddress uint64
	size         uint64
}

// Parse reads the section and symbol tables.
func Parse(data []byte) (*File, error) {
	if len(data) < headerSize || !bytes.HasPrefix(data, []byte("\x7fELF\x02\x01")) {
		return nil, errDamaged
	}
	f := &File{Architecture: int(data[48]), byName: map[string]Function{}, bySection: map[int][]Function{}}
	if data[8] >= blackwellABI {
		f.Architecture = int(data[49])
	}
	if err := f.readSections(data); err != nil {
		return nil, err
	}
	table := slices.IndexFunc(f.sections, func(s section) bool { return s.kind == symbolTable })
	if table < 0 || uint64(f.sections[table].link) >= uint64(len(f.sections)) {
		return nil, errDamaged
	}
	f.symbols = f.sections[table].content
	f.symbolNames = f.sections[f.sections[table].link].content
	f.findPlacedSections()
	for index := range len(f.symbols) / symbolSize {
		entry := f.symbols[index*symbolSize:]
		start, ok := f.symbolPlace(uint64(index))
		if entry[4]&0xf != functionSymbol || !ok {
			continue
		}
		function := Function{Name: nameAt(f.symbolNames, order.Uint32(entry)), Start: start, size: order.Uint64(entry[16:])}
		if base := f.sections[start.Section].address; base != 0 {
			function.FixedAddress = base + start.Offset
		}
		f.byName[function.Name] = function
		f.bySection[start.Section] = append(f.bySection[start.Section], function)
	}
	return f, nil
}

func (f *File) readSections(data []byte) error {
	count := uint64(order.Uint16(data[60:]))
	namesIndex := int(order.Uint16(data[62:]))
	headers, ok := part(data, order.Uint64(data[40:]), count*sectionHeaderSize)
	if !ok || namesIndex >= int(count) {
		return errDamaged
	}
	for header := range slices.Chunk(headers, sectionHeaderSize) {
		s := section{kind: order.Uint32(header[4:]), address: order.Uint64(header[16:]), link: order.Uint32(header[40:])}
		if s.kind != noContent {
			// NVIDIA's own types for shared and global memory have a size and no content either.
			s.content, _ = part(data, order.Uint64(header[24:]), order.Uint64(header[32:]))
		}
		f.sections = append(f.sections, s)
	}
	for i := range f.sections {
		f.sections[i].name = nameAt(f.sections[namesIndex].content, order.Uint32(headers[i*sectionHeaderSize:]))
	}
	return nil
}

// findPlacedSections takes a section's address from a function whose symbol holds one in place of an offset.
func (f *File) findPlacedSections() {
	for index := range len(f.symbols) / symbolSize {
		entry := f.symbols[index*symbolSize:]
		in := int(order.Uint16(entry[6:]))
		value := order.Uint64(entry[8:])
		if entry[4]&0xf != functionSymbol || in == 0 || in >= len(f.sections) {
			continue
		}
		if s := &f.sections[in]; value > uint64(len(s.content)) && (s.address == 0 || value < s.address) {
			s.address = value
		}
	}
}

// symbolPlace is where a symbol points, if that is in a section of this file.
func (f *File) symbolPlace(index uint64) (Place, bool) {
	entry, ok := part(f.symbols, index*symbolSize, symbolSize)
	if !ok {
		return Place{}, false
	}
	in := int(order.Uint16(entry[6:]))
	value := order.Uint64(entry[8:])
	if in == 0 || in >= len(f.sections) {
		return Place{}, false
	}
	if base := f.sections[in].address; value >= base {
		value -= base
	}
	return Place{Section: in, Offset: value}, true
}

// Function returns the function with that symbol name.
func (f *File) Function(name string) (Function, bool) {
	function, ok := f.byName[name]
	return function, ok
}

// PlacedFunctions lists the functions whose address the cubin itself gives.
func (f *File) PlacedFunctions() (placed []Function) {
	for index, s := range f.sections {
		if s.address != 0 {
			placed = append(placed, f.bySection[index]...)
		}
	}
	return placed
}

// FunctionAt returns the innermost function that holds the place.
func (f *File) FunctionAt(place Place) (found Function, ok bool) {
	for _, function := range f.bySection[place.Section] {
		holds := place.Offset >= function.Start.Offset && place.Offset-function.Start.Offset < function.size
		if holds && (!ok || function.Start.Offset > found.Start.Offset) {
			found = function
			ok = true
		}
	}
	return found, ok
}

// Code returns the machine code from a place to the end of its section.
func (f *File) Code(from Place) []byte {
	content := f.sections[from.Section].content
	return content[min(from.Offset, uint64(len(content))):]
}

// IsDebugBuild reports whether the function was compiled with -G. Only then does ptxas record, under the function's name,
// where each register lives. The presence of .debug_info proves less, since another object in a linked cubin can bring it.
func (f *File) IsDebugBuild(function Function) bool {
	return slices.ContainsFunc(f.sections, func(s section) bool {
		return strings.HasPrefix(s.name, ".nv_debug_info_reg_sass") && bytes.Contains(s.content, []byte(function.Name+"\x00"))
	})
}

func (f *File) section(name string) section {
	if i := slices.IndexFunc(f.sections, func(s section) bool { return s.name == name }); i >= 0 {
		return f.sections[i]
	}
	return section{}
}

func part(data []byte, offset, size uint64) ([]byte, bool) {
	if offset > uint64(len(data)) || size > uint64(len(data))-offset {
		return nil, false
	}
	return data[offset : offset+size], true
}

// nameAt cuts a name short at a length that no compiler reaches, so that a table without terminators stays cheap.
func nameAt(table []byte, offset uint32) string {
	const longest = 16 << 10
	rest := table[min(uint64(offset), uint64(len(table))):]
	name, _, _ := bytes.Cut(rest[:min(len(rest), longest)], []byte{0})
	return string(name)
}
