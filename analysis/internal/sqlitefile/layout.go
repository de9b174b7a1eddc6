package sqlitefile

import (
	"slices"
	"strings"
)

// A layout is the order of a table's columns in its records.
type layout struct {
	columns []string // in lower case
	// rowID is the INTEGER PRIMARY KEY column, whose value is the row's key and is not in the record; or -1.
	rowID int
}

var constraintWords = []string{"constraint", "primary", "unique", "check", "foreign"}

// parseLayout reads a CREATE TABLE statement.
func parseLayout(sql string) layout {
	parsed := layout{rowID: -1}
	var types []string
	for _, words := range definitions(strings.ToLower(sql)) {
		key := slices.Index(words, "primary")
		if slices.Contains(constraintWords, words[0]) {
			// PRIMARY KEY (name), with one name, does what it does on the column itself.
			if key >= 0 && len(words) == key+3 {
				if column := slices.Index(parsed.columns, unquoted(words[key+2])); column >= 0 && types[column] == "integer" {
					parsed.rowID = column
				}
			}
			continue
		}
		words = append(words, "")
		if key > 0 && words[1] == "integer" {
			parsed.rowID = len(parsed.columns)
		}
		parsed.columns, types = append(parsed.columns, unquoted(words[0])), append(types, words[1])
	}
	return parsed
}

// definitions splits the statement's outer brackets at their commas, into words. None is empty.
func definitions(sql string) (all [][]string) {
	var words []string
	for depth := 0; sql != ""; {
		var token string
		switch token, sql = nextToken(sql); {
		case token == "(":
			depth++
		case depth == 1 && (token == "," || token == ")"):
			if len(words) > 0 {
				all, words = append(all, words), nil
			}
			if token == ")" {
				return all
			}
		case token == ")":
			depth--
		case depth > 0 && token != "":
			words = append(words, token)
		}
	}
	return all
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
