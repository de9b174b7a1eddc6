// Package sqlitefile reads the rows of an SQLite database's tables straight from its pages.
//
// An SQL engine would add nothing to whole-table scans but cost: the pure-Go one needs several times as long
// for a row, runs the views that a file defines, and meets damaged pages with unchecked pointers.
// This reader cannot write, lock or leave a file, and its work is linear in the file's size.
package sqlitefile

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math/bits"
	"slices"
	"strings"
)

const (
	headerSize = 100
	// The offsets of the header's fields.
	pageSizeAt      = 16
	reservedBytesAt = 20
	changeCounterAt = 24
	pageCountAt     = 28
	textEncodingAt  = 56
	validForAt      = 92

	minUsableSize = 480
	utf8Encoding  = 1
	schemaPage    = 1
)

// FormatError says why a file cannot be read as a database.
type FormatError struct {
	Reason string
	// TooLarge marks a record past maxRecordBytes. Anything else is damage, or a feature that we do not read.
	TooLarge bool
}

func (e *FormatError) Error() string { return e.Reason }

func damaged(format string, args ...any) error {
	return &FormatError{Reason: fmt.Sprintf(format, args...)}
}

// DB is an open database. Scans may run side by side.
type DB struct {
	file       io.ReaderAt
	pageSize   int
	usableSize int
	pageCount  int64
	tables     map[string]definition // by lower-case name
}

type definition struct {
	root int64
	sql  string
}

// Open reads the header and the list of tables.
func Open(ctx context.Context, file io.ReaderAt, size int64) (*DB, error) {
	if size < headerSize {
		return nil, damaged("it ends inside its header")
	}
	header := make([]byte, headerSize)
	if _, err := file.ReadAt(header, 0); err != nil {
		return nil, err
	}
	field := func(at int) int64 { return int64(binary.BigEndian.Uint32(header[at:])) }
	db := &DB{file: file, pageSize: int(binary.BigEndian.Uint16(header[pageSizeAt:])), tables: map[string]definition{}}
	if db.pageSize == 1 {
		db.pageSize = 1 << 16
	}
	if db.usableSize = db.pageSize - int(header[reservedBytesAt]); bits.OnesCount(uint(db.pageSize)) != 1 || db.usableSize < minUsableSize {
		return nil, damaged("its page size is %d", db.pageSize)
	}
	db.pageCount = size / int64(db.pageSize)
	if stated := field(pageCountAt); field(changeCounterAt) == field(validForAt) && stated > db.pageCount {
		return nil, damaged("it has %d of its %d pages", db.pageCount, stated)
	}
	if field(textEncodingAt) > utf8Encoding {
		return nil, damaged("its text is not UTF-8")
	}
	schema := layout{columns: []string{"type", "name", "tbl_name", "rootpage", "sql"}, rowID: -1}
	return db, db.scan(ctx, schemaPage, schema, []string{"type", "name", "rootpage", "sql"}, func(row []Value) error {
		if string(row[0].Text) == "table" && row[2].Int > 0 { // a virtual table has no pages
			db.tables[strings.ToLower(string(row[1].Text))] = definition{root: row[2].Int, sql: string(row[3].Text)}
		}
		return nil
	})
}

// Has reports whether the table exists, with all those columns.
func (db *DB) Has(table string, columns ...string) bool {
	found, ok := db.tables[strings.ToLower(table)]
	if !ok {
		return false
	}
	present := parseLayout(found.sql).columns
	return !slices.ContainsFunc(columns, func(column string) bool { return !slices.Contains(present, strings.ToLower(column)) })
}

// Scan visits a table's rows in order, each with those columns' values, and stops at visit's first error.
// A table that does not exist has no rows, and a column that does not exist is null. The row is reused.
func (db *DB) Scan(ctx context.Context, table string, columns []string, visit func(row []Value) error) error {
	found, ok := db.tables[strings.ToLower(table)]
	if !ok {
		return nil
	}
	return db.scan(ctx, found.root, parseLayout(found.sql), columns, visit)
}
