package sqlitefile

import (
	"context"
	"slices"
)

// readAheadBytes holds any page. A table's pages mostly follow each other, and a read costs more than its bytes.
const readAheadBytes = maxPageSize

// A pageReader reads the pages of one table.
type pageReader struct {
	ctx context.Context
	db  *DB
	// seen has a bit for each page. No page belongs to a table twice, so a loop is found at once.
	seen        []uint64
	buffer      []byte
	bufferStart int64
}

func newPageReader(ctx context.Context, db *DB) *pageReader {
	return &pageReader{ctx: ctx, db: db, seen: make([]uint64, db.pageCount/64+1)}
}

// read gives the usable part of a page. It is valid until the next call.
func (r *pageReader) read(number int64) ([]byte, error) {
	if number < 1 || number > r.db.pageCount {
		return nil, damaged("it refers to page %d of %d", number, r.db.pageCount)
	}
	word := &r.seen[number/64]
	bit := uint64(1) << (number % 64)
	if *word&bit != 0 {
		return nil, damaged("page %d is used twice", number)
	}
	*word |= bit

	offset := (number - 1) * int64(r.db.pageSize)
	if offset < r.bufferStart || offset >= r.bufferStart+int64(len(r.buffer)) {
		if err := r.fill(offset); err != nil {
			return nil, err
		}
	}
	return r.buffer[offset-r.bufferStart:][:r.db.usableSize], nil
}

func (r *pageReader) fill(offset int64) error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	size := min(readAheadBytes, r.db.size()-offset)
	r.buffer = slices.Grow(r.buffer[:0], int(size))[:size]
	r.bufferStart = offset
	_, err := r.db.file.ReadAt(r.buffer, offset)
	return err
}
