package cubin

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The opcodes of a DWARF line program that change what we keep.
const (
	extended, copyRow, advanceAddress, advanceLine, setFile = 0, 1, 2, 3, 4
	constantAdvance, fixedAdvance                           = 8, 9

	endSequence, setAddress, defineFile = 1, 2, 3
	// setCaller is NVIDIA's. Its first operand is the row of the inlined call, counted from 1 in this sequence; 0 is none.
	setCaller = 0x90
)

var errDamagedLines = errors.New("its line table is damaged")

// A lineProgram runs the programs in .debug_line, one for each compilation unit.
type lineProgram struct {
	file   *File
	wanted map[int]bool
	lines  *Lines
	// relocated gives, for the offset of an address operand, the place that the operand is added to.
	relocated map[int]relocation

	unitHeader
	state sequence
}

type relocation struct {
	to        Place
	hasAddend bool
}

type unitHeader struct {
	addressStep, lineRange, opcodeBase uint64
	lineBase                           int
	operandCounts                      []byte
	folders, paths                     []string
}

// A sequence is the state of the machine along one stretch of code.
type sequence struct {
	place      Place
	file       uint64
	line       int
	caller     uint64
	firstRow   int
	lastPlace  Place
	hasLastRow bool
}

func (p *lineProgram) run() error {
	p.readRelocations()
	table := cursor{data: p.file.section(".debug_line").content}
	for table.more() {
		size := table.fixed(4)
		start := table.at
		table.take(size)
		if table.failed {
			return errDamagedLines
		}
		if size == 0 {
			continue // padding between linked units
		}
		if err := p.runUnit(&cursor{data: table.data[:table.at], at: start}); err != nil {
			return err
		}
	}
	return nil
}

func (p *lineProgram) readRelocations() {
	p.relocated = map[int]relocation{}
	for _, table := range []section{p.file.section(".rel.debug_line"), p.file.section(".rela.debug_line")} {
		size := map[uint32]int{withoutAddends: 16, withAddends: 24}[table.kind]
		for entry := range slices.Chunk(table.content, max(size, 1)) {
			if len(entry) != size {
				break
			}
			if to, ok := p.file.symbolPlace(order.Uint64(entry[8:]) >> 32); ok {
				if table.kind == withAddends {
					to.Offset += order.Uint64(entry[16:])
				}
				p.relocated[int(order.Uint64(entry))] = relocation{to: to, hasAddend: table.kind == withAddends}
			}
		}
	}
}

func (p *lineProgram) runUnit(c *cursor) error {
	if err := p.readHeader(c); err != nil {
		return err
	}
	for p.reset(); c.more(); {
		switch opcode := c.fixed(1); {
		case opcode >= p.opcodeBase:
			p.state.place.Offset += (opcode - p.opcodeBase) / p.lineRange * p.addressStep
			p.state.line += p.lineBase + int((opcode-p.opcodeBase)%p.lineRange)
			p.addRow()
		case opcode == extended:
			p.runExtended(c)
		case opcode == copyRow:
			p.addRow()
		case opcode == advanceAddress:
			p.state.place.Offset += c.unsigned() * p.addressStep
		case opcode == advanceLine:
			p.state.line += c.signed()
		case opcode == setFile:
			p.state.file = c.unsigned()
		case opcode == constantAdvance:
			p.state.place.Offset += (255 - p.opcodeBase) / p.lineRange * p.addressStep
		case opcode == fixedAdvance:
			p.state.place.Offset += c.fixed(2)
		default:
			for range p.operandCounts[opcode-1] {
				c.unsigned()
			}
		}
	}
	if c.failed {
		return errDamagedLines
	}
	return nil
}

func (p *lineProgram) readHeader(c *cursor) error {
	version := c.fixed(2)
	if version < 2 || version > 4 {
		return fmt.Errorf("its line table has DWARF version %d, and only 2 to 4 are read", version)
	}
	size := c.fixed(4)
	header := &cursor{data: c.take(size)}
	p.unitHeader = unitHeader{addressStep: header.fixed(1)}
	if version == 4 {
		header.take(1) // operations in an instruction
	}
	header.take(1) // whether a row starts a statement
	p.lineBase, p.lineRange, p.opcodeBase = int(int8(header.fixed(1))), header.fixed(1), header.fixed(1)
	p.operandCounts = header.take(p.opcodeBase - 1)
	for folder := header.text(); folder != ""; folder = header.text() {
		p.folders = append(p.folders, folder)
	}
	for more := true; more; {
		more = p.readFile(header)
	}
	if c.failed || header.failed || p.lineRange == 0 {
		return errDamagedLines
	}
	return nil
}

// readFile adds the next entry of the file table, and reports whether there was one.
func (p *lineProgram) readFile(c *cursor) bool {
	path := c.text()
	if path == "" {
		return false
	}
	folder := c.unsigned()
	c.unsigned() // its time
	c.unsigned() // its size
	if isAbsolute := path[0] == '/' || strings.Contains(path, `:\`); !isAbsolute && folder > 0 && folder <= uint64(len(p.folders)) {
		path = p.folders[folder-1] + "/" + path
	}
	p.paths = append(p.paths, path)
	return true
}

func (p *lineProgram) runExtended(c *cursor) {
	size := c.unsigned()
	operandAt := c.at + 1
	operands := &cursor{data: c.take(size)}
	switch operands.fixed(1) {
	case endSequence:
		p.closeSpan()
		p.reset()
	case setAddress:
		p.state.place = p.placeOf(operands.fixed(min(size-1, 8)), operandAt)
	case defineFile:
		p.readFile(operands)
	case setCaller:
		p.state.caller = operands.unsigned()
	}
}

// placeOf resolves the address operand at that offset in the table. Section 0 holds no code, so it stands for "nowhere".
func (p *lineProgram) placeOf(operand uint64, at int) Place {
	for index := range p.wanted {
		if s := p.file.sections[index]; s.address != 0 && operand >= s.address && operand-s.address < uint64(len(s.content)) {
			return Place{Section: index, Offset: operand - s.address}
		}
	}
	r := p.relocated[at]
	if !r.hasAddend {
		r.to.Offset += operand
	}
	return r.to
}

func (p *lineProgram) reset() { p.state = sequence{file: 1, line: 1, firstRow: len(p.lines.rows)} }

func (p *lineProgram) addRow() {
	s := &p.state
	if !p.wanted[s.place.Section] {
		return
	}
	p.closeSpan()
	next := row{Frame: Frame{Line: s.line}, caller: -1}
	if s.file > 0 && s.file <= uint64(len(p.paths)) {
		next.Path = p.paths[s.file-1]
	}
	if s.caller > 0 && s.caller <= uint64(len(p.lines.rows)-s.firstRow) {
		next.caller = s.firstRow + int(s.caller) - 1
	}
	p.lines.rows = append(p.lines.rows, next)
	s.lastPlace = s.place
	s.hasLastRow = true
}

// closeSpan ends the last row's code here. Of several rows at one address only the last, the innermost, gets any.
func (p *lineProgram) closeSpan() {
	s := &p.state
	if from := s.lastPlace; s.hasLastRow && from.Section == s.place.Section && from.Offset < s.place.Offset {
		p.lines.spans[from.Section] = append(p.lines.spans[from.Section], span{from: from.Offset, to: s.place.Offset, row: len(p.lines.rows) - 1})
	}
}
