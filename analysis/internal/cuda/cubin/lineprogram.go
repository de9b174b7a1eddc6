package cubin

import "errors"

// The standard opcodes of a DWARF line program that change what we keep.
const (
	opExtended        = 0
	opCopy            = 1
	opAdvanceAddress  = 2
	opAdvanceLine     = 3
	opSetFile         = 4
	opConstantAdvance = 8 // moves the address as opLastSpecial does
	opFixedAdvance    = 9
	opLastSpecial     = 255
)

// The extended opcodes.
const (
	opEndSequence = 1
	opSetAddress  = 2
	opDefineFile  = 3
	// opSetCaller is NVIDIA's. Its first operand is the row of the inlined call,
	// counted from 1 in this sequence; 0 is none.
	opSetCaller = 0x90
)

var (
	errDamagedLines    = errors.New("the cubin's line table is damaged")
	errCompressedLines = errors.New("the cubin's line table is compressed")
)

// A lineProgram runs the programs in .debug_line, one for each compilation unit.
type lineProgram struct {
	file        *File
	wanted      map[int]bool // the sections whose rows are kept
	lines       *Lines
	relocations map[int]relocation

	header unitHeader
	state  sequence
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
	stored := p.file.section(".debug_line")
	if stored.compressed {
		return errCompressedLines
	}
	p.relocations = p.file.lineRelocations()
	table := cursor{data: stored.content}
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
		// The unit keeps its offsets in the table, to which relocations refer.
		if err := p.runUnit(&cursor{data: table.data[:table.at], at: start}); err != nil {
			return err
		}
	}
	return nil
}

func (p *lineProgram) runUnit(c *cursor) (err error) {
	p.header, err = readUnitHeader(c)
	if err != nil {
		return err
	}
	p.startSequence()
	for c.more() {
		p.runOpcode(c)
	}
	if c.failed {
		return errDamagedLines
	}
	return nil
}

func (p *lineProgram) runOpcode(c *cursor) {
	switch opcode := c.fixed(1); {
	case opcode >= p.header.opcodeBase:
		p.state.place.Offset += p.header.addressAdvance(opcode)
		p.state.line += p.header.lineAdvance(opcode)
		p.addRow()
	case opcode == opExtended:
		p.runExtended(c)
	case opcode == opCopy:
		p.addRow()
	case opcode == opAdvanceAddress:
		p.state.place.Offset += c.unsigned() * p.header.addressStep
	case opcode == opAdvanceLine:
		p.state.line += c.signed()
	case opcode == opSetFile:
		p.state.file = c.unsigned()
	case opcode == opConstantAdvance:
		p.state.place.Offset += p.header.addressAdvance(opLastSpecial)
	case opcode == opFixedAdvance:
		p.state.place.Offset += c.fixed(2)
	default:
		for range p.header.operandCounts[opcode-1] {
			c.unsigned()
		}
	}
}

func (p *lineProgram) runExtended(c *cursor) {
	size := c.unsigned()
	operandAt := c.at + 1
	operands := &cursor{data: c.take(size)}
	switch operands.fixed(1) {
	case opEndSequence:
		p.closeSpan()
		p.startSequence()
	case opSetAddress:
		address := operands.fixed(min(size-1, 8))
		p.state.place = p.placeOf(address, operandAt)
	case opDefineFile:
		if name := operands.text(); name != "" {
			p.header.addFile(name, operands)
		}
		c.failed = c.failed || p.header.pathBudget < 0
	case opSetCaller:
		p.state.caller = operands.unsigned()
	}
}

// placeOf resolves the address operand at that offset in the table.
// Section 0 holds no code, so it stands for an address that cannot be resolved.
func (p *lineProgram) placeOf(operand uint64, at int) Place {
	for index := range p.wanted {
		s := p.file.sections[index]
		if s.address != 0 && operand >= s.address && operand-s.address < uint64(len(s.content)) {
			return Place{Section: index, Offset: operand - s.address}
		}
	}
	r := p.relocations[at]
	if !r.hasAddend {
		r.to.Offset += operand
	}
	return r.to
}

func (p *lineProgram) startSequence() {
	p.state = sequence{file: 1, line: 1, firstRow: len(p.lines.rows)}
}

func (p *lineProgram) addRow() {
	s := &p.state
	if !p.wanted[s.place.Section] {
		return
	}
	p.closeSpan()
	next := row{Frame: Frame{Line: s.line}, caller: -1}
	if s.file > 0 && s.file <= uint64(len(p.header.paths)) {
		next.Path = p.header.paths[s.file-1]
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
	from := p.state.lastPlace
	to := p.state.place
	if !p.state.hasLastRow || from.Section != to.Section || from.Offset >= to.Offset {
		return
	}
	code := span{from: from.Offset, to: to.Offset, row: len(p.lines.rows) - 1}
	p.lines.spans[from.Section] = append(p.lines.spans[from.Section], code)
}
