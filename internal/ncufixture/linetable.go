package ncufixture

import (
	"encoding/binary"
	"slices"
)

// The opcodes of a DWARF line program: the standard ones, and those that follow opExtended.
const (
	opExtended       = 0
	opCopy           = 1
	opAdvanceAddress = 2
	opAdvanceLine    = 3
	opSetFile        = 4

	opEndSequence = 1
	opSetAddress  = 2
	opSetCaller   = 0x90
)

// A lineProgram is one under construction.
type lineProgram struct {
	code  []byte
	paths []string
	line  int
	rows  int
}

// lineTable writes a DWARF 2 line table, and returns where its address operand is. Without any lines it returns nil.
func (c Cubin) lineTable(base uint64) (table []byte, operandAt int) {
	p := lineProgram{line: 1}
	address := little.AppendUint64(nil, base)
	p.addExtended(opSetAddress, address)
	operandInProgram := len(p.code) - len(address)
	for _, instruction := range c.Code {
		callerRow := 0
		for _, line := range instruction.Lines {
			p.addRow(line, callerRow)
			callerRow = p.rows
		}
		p.code = append(p.code, opAdvanceAddress, instructionBytes)
	}
	p.addExtended(opEndSequence, nil)
	if p.rows == 0 {
		return nil, 0
	}
	version := little.AppendUint16(nil, 2)
	table = withLength(nil, append(withLength(version, p.header()), p.code...))
	return table, len(table) - len(p.code) + operandInProgram
}

func (p *lineProgram) addExtended(opcode byte, operands []byte) {
	p.code = append(p.code, opExtended, byte(1+len(operands)), opcode)
	p.code = append(p.code, operands...)
}

// addRow adds a line that was inlined at callerRow, which counts from 1 and is 0 for none.
func (p *lineProgram) addRow(line Line, callerRow int) {
	if !slices.Contains(p.paths, line.Path) {
		p.paths = append(p.paths, line.Path)
	}
	p.code = append(p.code, opSetFile, byte(slices.Index(p.paths, line.Path)+1))

	const noFunctionName = 0
	p.addExtended(opSetCaller, append(binary.AppendUvarint(nil, uint64(callerRow)), noFunctionName))

	step := line.Number - p.line // as a signed LEB128 of three bytes
	p.code = append(p.code, opAdvanceLine, byte(step)|0x80, byte(step>>7)|0x80, byte(step>>14)&0x7f)
	p.code = append(p.code, opCopy)
	p.line = line.Number
	p.rows++
}

func (p *lineProgram) header() []byte {
	header := []byte{
		1,        // an address step is a byte
		1,        // rows start statements
		0xfb, 14, // special opcodes move the line from -5 on, over a range of 14
		10,                        // the first special opcode
		0, 1, 1, 1, 1, 0, 0, 0, 1, // the operands of the nine standard ones
		0, // no folders
	}
	for _, path := range p.paths {
		header = append(header, path+"\x00"...)
		header = append(header, 0, 0, 0) // its folder, time and size
	}
	return append(header, 0)
}
