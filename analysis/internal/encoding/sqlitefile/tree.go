package sqlitefile

import (
	"context"
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"gpudiag/analysis"
)

const (
	interiorPage, interiorHeaderSize = 5, 12
	leafPage, leafHeaderSize         = 13, 8
	// readAheadBytes is the largest page size. A table's pages mostly follow each other, and a read costs more than its bytes.
	readAheadBytes = 64 << 10
	// maxDepth is SQLite's own limit.
	maxDepth = 20
	// maxRecordBytes is far above the longest kernel names, which take some tens of kilobytes.
	maxRecordBytes = 64 << 20
	// cancelCheckPages is some megabytes, so that a small file is answered even after the client's input has ended.
	cancelCheckPages = 4096
)

// A walk is one scan of a table's b-tree.
type walk struct {
	*DB
	ctx   context.Context
	visit func([]Value) error
	// slots gives each stored column's place in row, or -1. It ends at the last column that is wanted.
	slots     []int
	rowIDSlot int
	row       []Value
	// blank is a row before its record is read: a record from before ALTER TABLE ADD COLUMN is short.
	blank     []Value
	lastRowID int64
	// seen has a bit for each page. No page belongs to a tree twice, so a loop is found at once.
	seen      []uint64
	pagesRead int
	buffers   [maxDepth + 1][]byte // a page for each level, and one for overflow
	record    []byte
	ahead     []byte
	aheadAt   int64
}

func (db *DB) scan(ctx context.Context, root int64, table layout, columns []string, visit func([]Value) error) error {
	w := &walk{DB: db, ctx: ctx, visit: visit, rowIDSlot: -1, lastRowID: math.MinInt64, seen: make([]uint64, db.pageCount/64+1)}
	w.row = make([]Value, len(columns))
	w.blank = make([]Value, len(columns))
	for slot, name := range columns {
		column := slices.Index(table.columns, strings.ToLower(name))
		if column < 0 {
			continue
		}
		for len(w.slots) <= column {
			w.slots = append(w.slots, -1)
		}
		w.slots[column] = slot
		if column == table.rowID {
			w.rowIDSlot = slot
		}
		w.blank[slot].Int, w.blank[slot].IsNumber = table.defaults[column]
	}
	return w.descend(root, 0)
}

func (w *walk) read(number int64, level int) ([]byte, error) {
	if number < 1 || number > w.pageCount {
		return nil, damaged("it refers to page %d of %d", number, w.pageCount)
	}
	word := &w.seen[number/64]
	bit := uint64(1) << (number % 64)
	if *word&bit != 0 {
		return nil, damaged("page %d is used twice", number)
	}
	*word |= bit
	w.pagesRead++
	if w.pagesRead%cancelCheckPages == 0 && w.ctx.Err() != nil {
		return nil, w.ctx.Err()
	}
	if w.buffers[level] == nil {
		w.buffers[level] = make([]byte, w.usableSize)
	}
	at := (number - 1) * int64(w.pageSize)
	if at < w.aheadAt || at >= w.aheadAt+int64(len(w.ahead)) {
		size := min(readAheadBytes, w.pageCount*int64(w.pageSize)-at)
		w.ahead = slices.Grow(w.ahead[:0], int(size))[:size]
		w.aheadAt = at
		if _, err := w.file.ReadAt(w.ahead, at); err != nil {
			return nil, err
		}
	}
	copy(w.buffers[level], w.ahead[at-w.aheadAt:])
	return w.buffers[level], nil
}

func (w *walk) descend(number int64, level int) error {
	if level == maxDepth {
		return damaged("a table is more than %d pages deep", maxDepth)
	}
	page, err := w.read(number, level)
	if err != nil {
		return err
	}
	header := page
	if number == schemaPage {
		header = page[HeaderSize:]
	}
	pointers := header[leafHeaderSize:]
	if header[0] == interiorPage {
		pointers = header[interiorHeaderSize:]
	}
	cells := int(binary.BigEndian.Uint16(header[3:]))
	if (header[0] != interiorPage && header[0] != leafPage) || 2*cells > len(pointers) {
		return damaged("page %d is not a page of rows", number)
	}
	for i := range cells {
		switch at := int(binary.BigEndian.Uint16(pointers[2*i:])); {
		case at+4 > len(page) || at < len(page)-len(pointers)+2*cells:
			err = damaged("page %d has a row outside it", number)
		case header[0] == interiorPage:
			err = w.descend(int64(binary.BigEndian.Uint32(page[at:])), level+1)
		default:
			err = w.visitCell(page[at:], number)
		}
		if err != nil {
			return err
		}
	}
	if header[0] == interiorPage {
		return w.descend(int64(binary.BigEndian.Uint32(header[8:])), level+1)
	}
	return nil
}

func (w *walk) visitCell(cell []byte, page int64) (err error) {
	size, sizeLength := varint(cell)
	rowID, idLength := varint(cell[sizeLength:])
	cell = cell[sizeLength+idLength:]
	if idLength == 0 || size < 0 || size > w.pageCount*int64(w.pageSize) || rowID <= w.lastRowID {
		return damaged("page %d has a damaged row", page)
	}
	w.lastRowID = rowID
	if size > int64(len(cell)) || size > int64(w.usableSize-35) {
		cell, err = w.gather(cell, size, page)
		if err != nil {
			return err
		}
	}
	copy(w.row, w.blank)
	if !decodeRecord(cell[:size], w.slots, w.row) {
		return damaged("page %d has a damaged row", page)
	}
	if w.rowIDSlot >= 0 && !w.row[w.rowIDSlot].IsNumber {
		w.row[w.rowIDSlot] = Value{Int: rowID, IsNumber: true}
	}
	if w.utf16 != nil {
		decodeTexts(w.row, w.utf16)
	}
	return w.visit(w.row)
}

// gather joins a record that goes on in overflow pages. The sizes are those of the file format's documentation.
func (w *walk) gather(cell []byte, fullSize, page int64) ([]byte, error) {
	if fullSize > maxRecordBytes {
		return nil, refused(analysis.TooLarge, "one row holds more than %d MiB", maxRecordBytes>>20)
	}
	size := int(fullSize)
	most := w.usableSize - 35
	least := (w.usableSize-12)*32/255 - 23
	local := least + (size-least)%(w.usableSize-4)
	if local > most {
		local = least
	}
	if size <= most || local+4 > len(cell) {
		return nil, damaged("page %d has a row that runs past its end", page)
	}
	w.record = append(w.record[:0], cell[:local]...)
	for link := cell[local:]; len(w.record) < size; {
		var err error
		link, err = w.read(int64(binary.BigEndian.Uint32(link)), maxDepth)
		if err != nil {
			return nil, err
		}
		w.record = append(w.record, link[4:]...)
	}
	return w.record, nil
}
