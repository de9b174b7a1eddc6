package ncutext

import "strings"

// appendFields splits one CSV line. closed is false if it ends inside quotes. It stops at one field past maxColumns.
func appendFields(fields []string, line string, delimiter byte) (_ []string, closed bool) {
	for {
		if quoted, isQuoted := strings.CutPrefix(strings.TrimLeft(line, " "), `"`); isQuoted {
			field, rest, ok := cutQuoted(quoted)
			fields = append(fields, strings.TrimSpace(field))
			if !ok {
				return fields, false
			}
			line = rest
		} else {
			field, _, _ := strings.Cut(line, string(delimiter))
			fields = append(fields, strings.TrimSpace(field))
		}
		end := strings.IndexByte(line, delimiter)
		if end < 0 || len(fields) > maxColumns {
			return fields, true
		}
		line = line[end+1:]
	}
}

func splitFields(line string, delimiter byte) (fields []string, closed bool) {
	return appendFields(nil, line, delimiter)
}

// cutQuoted reads up to the closing quote, undoing doubled ones.
func cutQuoted(text string) (field, rest string, closed bool) {
	hasDoubled := false
	for from := 0; ; from++ {
		quote := strings.IndexByte(text[from:], '"')
		if quote < 0 {
			return text, "", false
		}
		from += quote + 1
		if strings.HasPrefix(text[from:], `"`) {
			hasDoubled = true
			continue
		}
		field = text[:from-1]
		if hasDoubled {
			field = strings.ReplaceAll(field, `""`, `"`)
		}
		return field, text[from:], true
	}
}

// field returns "" for a column that the header or the row does not have.
func field(fields []string, column int) string {
	if column < 0 || column >= len(fields) {
		return ""
	}
	return fields[column]
}

func allEmpty(fields []string) bool {
	for _, field := range fields {
		if field != "" {
			return false
		}
	}
	return true
}
