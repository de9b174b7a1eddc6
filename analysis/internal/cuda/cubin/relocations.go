package cubin

import (
	"debug/elf"
	"slices"
)

// The sizes of elf.Rel64 and elf.Rela64.
const (
	relSize  = 16
	relaSize = 24
)

// A relocation says what an address operand in the line table counts from.
type relocation struct {
	to Place
	// hasAddend is set if to is the whole address, and the operand is to be ignored.
	hasAddend bool
}

// lineRelocations gives the relocations of .debug_line, by the offset of their operand.
func (f *File) lineRelocations() map[int]relocation {
	byOffset := map[int]relocation{}
	for _, name := range []string{".rel.debug_line", ".rela.debug_line"} {
		switch table := f.section(name); table.kind {
		case elf.SHT_REL:
			f.addRelocations(byOffset, table.content, relSize)
		case elf.SHT_RELA: //nolint:misspell // ELF's name for relocations with addends
			f.addRelocations(byOffset, table.content, relaSize)
		default:
		}
	}
	return byOffset
}

func (f *File) addRelocations(byOffset map[int]relocation, table []byte, entrySize int) {
	for encoded := range slices.Chunk(table, entrySize) {
		if len(encoded) < entrySize {
			return
		}
		entry := cursor{data: encoded}
		offset := entry.fixed(8)
		symbol := elf.R_SYM64(entry.fixed(8))
		addend := entry.fixed(8) // 0 if the entry ends before it
		if to, ok := f.symbolPlace(symbol); ok {
			to.Offset += addend
			byOffset[int(offset)] = relocation{to: to, hasAddend: entrySize == relaSize}
		}
	}
}
