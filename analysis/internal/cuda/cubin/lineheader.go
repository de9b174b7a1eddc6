package cubin

import (
	"fmt"
	"strings"
)

// The DWARF versions whose line tables are read.
const (
	firstVersion = 2
	lastVersion  = 4
)

// maxPathExpansion bounds a unit's paths, as a multiple of its size, since each file's path repeats its folder.
// An entry takes about ten bytes, and a folder a few hundred at most.
const maxPathExpansion = 64

// A unitHeader holds the parameters and the files of one compilation unit's line program.
type unitHeader struct {
	addressStep uint64
	// A special opcode, from opcodeBase up, moves the address, and the line by lineBase plus less than lineRange.
	opcodeBase uint64
	lineBase   int
	lineRange  uint64
	// operandCounts is for each standard opcode, from 1 on.
	operandCounts []byte
	folders       []string
	paths         []string
	// pathBudget is how many more bytes the paths may take.
	pathBudget int
}

func readUnitHeader(unit *cursor) (unitHeader, error) {
	h := unitHeader{pathBudget: maxPathExpansion * (len(unit.data) - unit.at)}
	version := unit.fixed(2)
	if version < firstVersion || version > lastVersion {
		return h, fmt.Errorf("the cubin's line table is DWARF version %d (supported: %d to %d)",
			version, firstVersion, lastVersion)
	}
	size := unit.fixed(4)
	c := &cursor{data: unit.take(size)}

	h.addressStep = c.fixed(1)
	if version == lastVersion {
		c.take(1) // operations in an instruction
	}
	c.take(1) // whether a row starts a statement
	h.lineBase = int(int8(c.fixed(1)))
	h.lineRange = c.fixed(1)
	h.opcodeBase = c.fixed(1)
	h.operandCounts = c.take(h.opcodeBase - 1)
	for folder := c.text(); folder != ""; folder = c.text() {
		h.folders = append(h.folders, folder)
	}
	for name := c.text(); name != ""; name = c.text() {
		h.addFile(name, c)
	}
	if unit.failed || c.failed || h.lineRange == 0 {
		return h, errDamagedLines
	}
	return h, nil
}

// addFile reads the rest of an entry of the file table, after its name.
func (h *unitHeader) addFile(name string, c *cursor) {
	folder := c.unsigned() // counted from 1
	c.unsigned()           // its time
	c.unsigned()           // its size

	isAbsolute := strings.HasPrefix(name, "/") || strings.Contains(name, `:\`)
	if !isAbsolute && folder > 0 && folder <= uint64(len(h.folders)) {
		name = h.folders[folder-1] + "/" + name
	}
	h.pathBudget -= len(name)
	if h.pathBudget < 0 {
		c.failed = true
		return
	}
	h.paths = append(h.paths, name)
}

// addressAdvance is how far a special opcode moves the address.
func (h *unitHeader) addressAdvance(opcode uint64) uint64 {
	return (opcode - h.opcodeBase) / h.lineRange * h.addressStep
}

// lineAdvance is how far a special opcode moves the line.
func (h *unitHeader) lineAdvance(opcode uint64) int {
	return h.lineBase + int((opcode-h.opcodeBase)%h.lineRange)
}
