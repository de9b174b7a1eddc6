// Package sqlitefile reads the rows of an SQLite database's tables straight from its pages.
//
// It exists because an SQL engine would add nothing to whole-table scans but cost: the pure-Go one needs 5 times
// as long for a row, runs the views that a file defines, and meets damaged pages with unchecked pointers.
// This reader cannot write, lock or leave a file, and its work is linear in the file's size.
// Its tests compare it with that engine.
package sqlitefile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"gpudiag/analysis"
)

const (
	schemaPage = 1
	// maxSchemaBytes is a hundred times the statements of an export with every table.
	maxSchemaBytes = 32 << 20
	// definitionBytes is what a table's entry takes besides its text.
	definitionBytes = 64
)

// FormatError says why a file cannot be read as a database.
type FormatError struct {
	Reason string
	// Code is Malformed, TooLarge or UnsupportedFormat.
	Code analysis.Code
}

func (e *FormatError) Error() string { return e.Reason }

func refused(code analysis.Code, format string, args ...any) error {
	return &FormatError{Reason: fmt.Sprintf(format, args...), Code: code}
}

func damaged(format string, args ...any) error { return refused(analysis.Malformed, format, args...) }

// DB is an open database. Scans may run side by side.
type DB struct {
	header
	file      io.ReaderAt
	pageCount int64
	tables    map[string]definition // by lower-case name
}

type definition struct {
	// root is 0 for a view or a virtual table, which have no pages.
	root int64
	sql  string
}

// Open reads the header and the list of tables.
func Open(ctx context.Context, file *io.SectionReader) (*DB, error) {
	h, err := readHeader(file)
	if err != nil {
		return nil, err
	}
	db := &DB{header: h, file: file, pageCount: file.Size() / int64(h.pageSize), tables: map[string]definition{}}
	if h.statedPages > db.pageCount {
		return nil, damaged("it has %d of its %d pages", db.pageCount, h.statedPages)
	}
	if err := db.readSchema(ctx); err != nil {
		return nil, err
	}
	return db, nil
}

func (db *DB) readSchema(ctx context.Context) error {
	size := 0
	schema := parseLayout("(type, name, tbl_name, rootpage, sql)")
	return db.scan(ctx, schemaPage, schema, []string{"type", "name", "rootpage", "sql"}, func(row []Value) error {
		kind := string(row[0].Text)
		if kind != "table" && kind != "view" {
			return nil
		}
		name := string(row[1].Text)
		table := definition{root: row[2].Int, sql: string(row[3].Text)}
		size += len(name) + len(table.sql) + definitionBytes
		if size > maxSchemaBytes {
			return refused(analysis.TooLarge, "the list of tables takes more than %d MiB", maxSchemaBytes>>20)
		}
		db.tables[strings.ToLower(name)] = table
		return nil
	})
}

func readHeader(file io.ReaderAt) (header, error) {
	start := make([]byte, HeaderSize)
	n, err := file.ReadAt(start, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return header{}, err
	}
	return parseHeader(start[:n])
}

func (db *DB) size() int64 { return db.pageCount * int64(db.pageSize) }

// Has reports whether the table exists.
func (db *DB) Has(table string) bool {
	_, ok := db.tables[strings.ToLower(table)]
	return ok
}

// Lacks reports whether the table is stored, and does not have all those columns.
func (db *DB) Lacks(table string, columns ...string) bool {
	found := db.tables[strings.ToLower(table)]
	if found.root == 0 {
		return false
	}
	present := parseLayout(found.sql).columns
	return slices.ContainsFunc(columns, func(column string) bool {
		return !slices.Contains(present, strings.ToLower(column))
	})
}

// Scan visits a table's rows in order, each with those columns' values, and stops at visit's first error.
// A table that does not exist has no rows, and a column that does not exist is null. The row is reused.
func (db *DB) Scan(ctx context.Context, table string, columns []string, visit func(row []Value) error) error {
	found, ok := db.tables[strings.ToLower(table)]
	if !ok {
		return nil
	}
	stored := parseLayout(found.sql)
	// To take one of these for empty would lose its rows without a word.
	if found.root == 0 || stored.withoutRowID {
		return refused(analysis.UnsupportedFormat, "%s is a view, a virtual table or a table WITHOUT ROWID", table)
	}
	return db.scan(ctx, found.root, stored, columns, visit)
}
