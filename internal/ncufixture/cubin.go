package ncufixture

import (
	"encoding/binary"
	"maps"
	"slices"
)

// Entry is where every kernel is loaded.
const Entry = 0x7f00_0000_1000

// The first two bytes of some instructions.
const (
	NOP   = 0x7918
	DFMA  = 0x722b
	BAR   = 0x7b1d
	RED   = 0x798e
	ATOMS = 0x738c
)

// Module is a report's source record.
type Module struct {
	Cubin []byte
	// Addresses is nil in a report from before 2022.
	Addresses map[string]uint64
	Sources   map[string]string
}

// appendBlocks puts the addresses in a second record, as ncu does for a function that is loaded later. Each has a block of its own.
func (m *Module) appendBlocks(file []byte, reference uint64) []byte {
	var files, functions message
	for _, path := range slices.Sorted(maps.Keys(m.Sources)) {
		files = files.nested(1, message{}.text(1, path).text(2, m.Sources[path]))
	}
	for _, name := range slices.Sorted(maps.Keys(m.Addresses)) {
		functions = functions.nested(1, message{}.text(1, name).uint(2, m.Addresses[name]))
	}
	source := func() message { return message{}.uint(1, reference).uint(5, 8).uint(6, 8<<16|6) }
	for _, record := range []message{source().nested(4, m.Cubin).nested(8, files), source().nested(9, functions)} {
		file = withLength(withLength(file, message{}.uint(1, 1).uint(5, uint64(4+len(record)))), record)
	}
	return file
}

// Cubin is made-up compiled code for one kernel on sm_86.
type Cubin struct {
	Kernel string
	Code   []Instruction
	// Helper names a function without lines that takes the last HelperSize instructions.
	Helper     string
	HelperSize int
	// Debug marks a -G build, and DebugInfo adds only a .debug_info that is not the kernel's.
	Debug, DebugInfo bool
	// Placed writes addresses in place of offsets, as ncu 2020 does.
	Placed bool
}

// Instruction is an opcode and its lines, from the kernel's own inwards.
type Instruction struct {
	Opcode uint16
	Lines  []Line
}

// Line is a line of a file.
type Line struct {
	Path   string
	Number int
}

var little = binary.LittleEndian

// Bytes encodes the cubin. Like a real one, it has the toolkit's version where ELF's own belongs.
func (c Cubin) Bytes() []byte {
	const textSection, kernelSymbol = 4, 1
	var base uint64
	if c.Placed {
		base = Entry
	}
	code := make([]byte, 16*len(c.Code))
	for i, instruction := range c.Code {
		little.PutUint16(code[16*i:], instruction.Opcode)
		little.PutUint64(code[16*i+8:], 0x000fc000_00000000) // waits for nothing
	}
	symbol := func(name uint32, value uint64, size int) []byte {
		return little.AppendUint64(little.AppendUint64(append(little.AppendUint32(nil, name), 0x12, 0, textSection, 0), value), uint64(size))
	}
	symbols := slices.Concat(make([]byte, 24), symbol(1, base, len(code)))
	if c.Helper != "" {
		symbols = append(symbols, symbol(uint32(len(c.Kernel)+2), uint64(len(code)-16*c.HelperSize), 16*c.HelperSize)...)
	}
	sections := []elfSection{
		{}, {name: ".shstrtab", kind: 3}, {name: ".strtab", kind: 3, content: []byte("\x00" + c.Kernel + "\x00" + c.Helper + "\x00")},
		{name: ".symtab", kind: 2, link: 2, content: symbols}, {name: ".text." + c.Kernel, kind: 1, content: code},
	}
	if table, operandAt := c.lineTable(base); table != nil {
		relocation := little.AppendUint64(little.AppendUint64(nil, uint64(operandAt)), kernelSymbol<<32|2)
		sections = append(sections, elfSection{name: ".debug_line", kind: 1, content: table}, elfSection{name: ".rel.debug_line", kind: 9, link: 3, content: relocation})
	}
	if c.Debug || c.DebugInfo {
		sections = append(sections, elfSection{name: ".debug_info", kind: 1, content: []byte{0}})
	}
	if c.Debug {
		sections = append(sections, elfSection{name: ".nv_debug_info_reg_sass", kind: 1, content: []byte(c.Kernel + "\x00")})
	}
	return elfFile(sections)
}

type elfSection struct {
	name       string
	kind, link uint32
	content    []byte
}

func elfFile(sections []elfSection) []byte {
	nameAt := make([]uint32, len(sections))
	for i, s := range sections {
		nameAt[i] = uint32(len(sections[1].content))
		sections[1].content = append(sections[1].content, s.name+"\x00"...)
	}
	file := append([]byte("\x7fELF\x02\x01\x01\x33\x07"), make([]byte, 55)...)
	var headers []byte
	for i, s := range sections {
		header := make([]byte, 64)
		little.PutUint32(header, nameAt[i])
		little.PutUint32(header[4:], s.kind)
		little.PutUint64(header[24:], uint64(len(file)))
		little.PutUint64(header[32:], uint64(len(s.content)))
		little.PutUint32(header[40:], s.link)
		file = append(file, s.content...)
		headers = append(headers, header...)
	}
	file[16], file[18], file[20], file[48], file[52], file[58], file[60], file[62] = 2, 190, 124, 86, 64, 64, byte(len(sections)), 1
	little.PutUint64(file[40:], uint64(len(file)))
	return append(file, headers...)
}

// lineTable writes a DWARF 2 line program, and returns where its address operand is. Without any lines it returns nil.
func (c Cubin) lineTable(base uint64) (table []byte, operandAt int) {
	var paths []string
	program := little.AppendUint64([]byte{0, 9, 2}, base)
	rows := 0
	line := 1
	for _, instruction := range c.Code {
		caller := 0
		for _, frame := range instruction.Lines {
			if !slices.Contains(paths, frame.Path) {
				paths = append(paths, frame.Path)
			}
			context := append(binary.AppendUvarint([]byte{0x90}, uint64(caller)), 0)
			program = append(append(program, 4, byte(slices.Index(paths, frame.Path)+1), 0, byte(len(context))), context...)
			step := frame.Number - line // as a signed LEB128 of three bytes
			program = append(program, 3, byte(step)|0x80, byte(step>>7)|0x80, byte(step>>14)&0x7f, 1)
			rows = rows + 1
			line = frame.Number
			caller = rows
		}
		program = append(program, 2, 16)
	}
	if paths == nil {
		return nil, 0
	}
	header := []byte{1, 1, 0xfb, 14, 10, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0}
	for _, path := range paths {
		header = append(header, path+"\x00\x00\x00\x00"...)
	}
	unit := slices.Concat(little.AppendUint32([]byte{2, 0}, uint32(len(header)+1)), header, []byte{0}, program, []byte{0, 1, 1})
	return withLength(nil, unit), 4 + 6 + len(header) + 1 + 3
}
