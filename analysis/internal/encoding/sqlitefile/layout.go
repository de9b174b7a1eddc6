package sqlitefile

import (
	"slices"
	"strconv"
	"strings"
)

// maxColumns is SQLite's own limit, and maxWords is far more than any column's definition has.
const maxColumns, maxWords = 32767, 100

// A layout is the order of a table's columns in its records.
type layout struct {
	columns []string // in lower case
	// rowID is the INTEGER PRIMARY KEY column, for which a record holds a null and the row's key stands; or -1.
	rowID int
	// defaults are by column, for the rows that were written before it was added. Only whole numbers are kept.
	defaults     map[int]int64
	withoutRowID bool
}

var constraintWords = []string{"constraint", "primary", "unique", "check", "foreign"}

// parseLayout reads a CREATE TABLE statement.
func parseLayout(sql string) layout {
	all, options := definitions(strings.ToLower(sql))
	parsed := layout{rowID: -1, defaults: map[int]int64{}, withoutRowID: strings.Contains(options, "without")}
	var types []string
	for _, words := range all {
		key := slices.Index(words, "primary")
		if slices.Contains(constraintWords, words[0]) {
			// PRIMARY KEY (name), with one name, does what it does on the column itself.
			if key >= 0 && len(words) > key+2 && !slices.Contains(words, ",") {
				if column := slices.Index(parsed.columns, unquoted(words[key+2])); column >= 0 && types[column] == "integer" {
					parsed.rowID = column
				}
			}
			continue
		}
		if slices.Contains(words, "as") && !slices.Contains(words, "stored") {
			continue // a computed column takes no place in the record
		}
		words = append(words, "", "")
		if key > 0 && words[1] == "integer" {
			parsed.rowID = len(parsed.columns)
		}
		if value, ok := defaultOf(words); ok {
			parsed.defaults[len(parsed.columns)] = value
		}
		parsed.columns = append(parsed.columns, unquoted(words[0]))
		types = append(types, words[1])
	}
	return parsed
}

// defaultOf needs two words to spare at the end.
func defaultOf(words []string) (value int64, ok bool) {
	at := slices.Index(words, "default")
	if at < 0 {
		return 0, false
	}
	text := words[at+1]
	if text == "-" {
		text += words[at+2]
	}
	value, err := strconv.ParseInt(text, 10, 64)
	return value, err == nil
}

// definitions splits the statement's outer brackets at their commas, into words. None is empty. options follow the brackets.
func definitions(sql string) (all [][]string, options string) {
	var words []string
	for depth := 0; sql != "" && len(all) < maxColumns; {
		var token string
		token, sql = nextToken(sql)
		switch {
		case token == "(":
			depth++
		case depth == 1 && (token == "," || token == ")"):
			if len(words) > 0 {
				all = append(all, words)
				words = nil
			}
			if token == ")" {
				return all, sql
			}
		case token == ")":
			depth--
		case depth > 0 && token != "" && len(words) < maxWords:
			words = append(words, token)
		}
	}
	return all, ""
}

// nextToken returns "" for white space or a comment.
func nextToken(sql string) (token, rest string) {
	through := func(skip int, closer string) int {
		if at := strings.Index(sql[skip:], closer); at >= 0 {
			return skip + at + len(closer)
		}
		return len(sql)
	}
	end := 1
	switch first := sql[0]; {
	case first <= ' ':
		return "", sql[1:]
	case strings.HasPrefix(sql, "--"):
		return "", sql[through(2, "\n"):]
	case strings.HasPrefix(sql, "/*"):
		return "", sql[through(2, "*/"):]
	case first == '[':
		end = through(1, "]")
	case first == '"', first == '\'', first == '`':
		end = through(1, sql[:1])
	case isWordByte(first):
		for end < len(sql) && isWordByte(sql[end]) {
			end++
		}
	}
	return sql[:end], sql[end:]
}

func isWordByte(b byte) bool {
	return b == '_' || b == '$' || b >= 0x80 || (b >= 'a' && b <= 'z') || (b >= '0' && b <= '9')
}

func unquoted(name string) string { return strings.Trim(name, "\"'`[]") }
