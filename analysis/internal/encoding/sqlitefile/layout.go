package sqlitefile

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// maxColumns is SQLite's own limit.
	maxColumns = 32767
	// maxWords is far more than any column's definition has.
	maxWords = 100
)

// A layout is the order of a table's columns in its records.
type layout struct {
	columns []string // in lower case
	// rowID is the INTEGER PRIMARY KEY column, for which a record holds a null and the row's key stands; or -1.
	rowID int
	// defaults are by column, for the rows that were written before it was added. Only integers are kept.
	defaults     map[int]int64
	withoutRowID bool
}

var constraintWords = []string{"constraint", "primary", "unique", "check", "foreign"}

// A clause is the words of one column's definition, or of one table constraint.
type clause []string

// word is empty past the end.
func (c clause) word(i int) string {
	if i >= len(c) {
		return ""
	}
	return c[i]
}

func (c clause) has(word string) bool { return slices.Contains(c, word) }

func (c clause) isConstraint() bool { return slices.Contains(constraintWords, c[0]) }

// isVirtualColumn reports a computed column that takes no place in the record.
func (c clause) isVirtualColumn() bool { return c.has("as") && !c.has("stored") }

// soleKey is the name in the constraint PRIMARY KEY (name), if it has only one.
func (c clause) soleKey() (name string, ok bool) {
	primary := slices.Index(c, "primary")
	if primary < 0 || c.has(",") {
		return "", false
	}
	name = c.word(primary + 2)
	return unquoted(name), name != ""
}

func (c clause) integerDefault() (value int64, ok bool) {
	at := slices.Index(c, "default")
	if at < 0 {
		return 0, false
	}
	text := c.word(at + 1)
	if text == "-" {
		text += c.word(at + 2)
	}
	value, err := strconv.ParseInt(text, 10, 64)
	return value, err == nil
}

// parseLayout reads a CREATE TABLE statement.
func parseLayout(sql string) layout {
	clauses, options := splitClauses(strings.ToLower(sql))
	table := layout{rowID: -1, defaults: map[int]int64{}, withoutRowID: strings.Contains(options, "without")}
	integerColumns := map[string]int{}
	for _, c := range clauses {
		switch {
		case c.isConstraint():
			key, hasKey := c.soleKey()
			if column, isInteger := integerColumns[key]; hasKey && isInteger {
				table.rowID = column
			}
		case !c.isVirtualColumn():
			column := len(table.columns)
			name := unquoted(c[0])
			table.columns = append(table.columns, name)
			if c.word(1) == "integer" {
				integerColumns[name] = column
				if c.has("primary") {
					table.rowID = column
				}
			}
			if value, ok := c.integerDefault(); ok {
				table.defaults[column] = value
			}
		}
	}
	return table
}

// splitClauses splits the statement's outer brackets at their commas. No clause is empty. options follow the brackets.
func splitClauses(sql string) (clauses []clause, options string) {
	var current clause
	depth := 0
	for sql != "" && len(clauses) < maxColumns {
		var token string
		token, sql = nextToken(sql)
		switch {
		case token == "(":
			depth++
		case depth == 1 && (token == "," || token == ")"):
			if len(current) > 0 {
				clauses = append(clauses, current)
				current = nil
			}
			if token == ")" {
				return clauses, sql
			}
		case token == ")":
			depth--
		case depth > 0 && token != "" && len(current) < maxWords:
			current = append(current, token)
		}
	}
	return clauses, ""
}

// nextToken returns "" for white space or a comment.
func nextToken(sql string) (token, rest string) {
	first := sql[0]
	end := 1
	switch {
	case first <= ' ':
		return "", sql[1:]
	case strings.HasPrefix(sql, "--"):
		return "", sql[enclosedLength(sql, "--", "\n"):]
	case strings.HasPrefix(sql, "/*"):
		return "", sql[enclosedLength(sql, "/*", "*/"):]
	case first == '[':
		end = enclosedLength(sql, "[", "]")
	case first == '"', first == '\'', first == '`':
		quote := sql[:1]
		end = enclosedLength(sql, quote, quote)
	case isWordByte(first):
		for end < len(sql) && isWordByte(sql[end]) {
			end++
		}
	}
	return sql[:end], sql[end:]
}

// enclosedLength is the length of sql, which starts with opener, up to and with closer. Without one it is all of it.
func enclosedLength(sql, opener, closer string) int {
	_, rest, _ := strings.Cut(sql[len(opener):], closer)
	return len(sql) - len(rest)
}

func isWordByte(b byte) bool {
	isLetter := (b >= 'a' && b <= 'z') || b >= utf8.RuneSelf
	isDigit := b >= '0' && b <= '9'
	return isLetter || isDigit || b == '_' || b == '$'
}

func unquoted(name string) string { return strings.Trim(name, "\"'`[]") }
