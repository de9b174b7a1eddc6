package report

import (
	"math"
	"regexp"
	"strings"
	"unicode"

	"gpudiag/analysis/internal/answer/phrase"
)

// longestEntity is in characters, with room to spare.
const longestEntity = 40

var (
	// opensBlock matches the starts of a line that make it a list, a quotation, a heading's underline or a table's rule.
	opensBlock  = regexp.MustCompile(`^(\d*)[-+=:>.)]`)
	opensEntity = regexp.MustCompile(`^&#?\w+;`)
)

// escaped is text that no Markdown reader takes for markup. It keeps the spaces at its ends.
func escaped(text string) string {
	var out strings.Builder
	characters := []rune(text)
	isInWord := func(at int) bool {
		return at >= 0 && at < len(characters) && (unicode.IsLetter(characters[at]) || unicode.IsDigit(characters[at]))
	}
	for i, c := range characters {
		switch {
		// Not every reader honours a backslash before these.
		case c == '<':
			out.WriteString("&lt;")
		case c == '&' && opensEntity.MatchString(string(first(characters[i:], longestEntity))):
			out.WriteString("&amp;")
		case c == '`':
			out.WriteString("&#96;")
		case unicode.IsControl(c):
			out.WriteByte(' ')
		case strings.ContainsRune(`\*[]|~$#`, c), c == '!' && i == len(characters)-1, c == '_' && (!isInWord(i-1) || !isInWord(i+1)):
			out.WriteString(`\` + string(c))
		default:
			out.WriteRune(c)
		}
	}
	return out.String()
}

// asLineStart keeps Markdown that begins a line from opening a block.
func asLineStart(markdown string) string {
	markdown = strings.TrimSpace(markdown)
	if strings.HasPrefix(markdown, "~~~") { // one strikethrough inside another would open a code block
		return `\` + markdown
	}
	if match := opensBlock.FindStringSubmatch(markdown); match != nil && (match[1] == "" || strings.HasPrefix(markdown[len(match[0]):]+" ", " ")) {
		return match[1] + `\` + markdown[len(match[1]):]
	}
	return markdown
}

// prose is one line of text, safe anywhere.
func prose(text string) string { return asLineStart(escaped(phrase.Shorten(text, math.MaxInt))) }

// code sets a name as code, unless it has a character on which readers disagree there, or which would do harm if they did.
func code(name string) string {
	name = phrase.Shorten(name, math.MaxInt)
	if name == "" || strings.ContainsAny(name, "`|\\<") || strings.Contains(name, "](") {
		return prose(name)
	}
	return "`" + name + "`"
}

var backticks = regexp.MustCompile("`+")

// fenced is a code block that nothing in the text can end.
func fenced(language, text string) string {
	length, text := 3, withPlainLineEnds(text) // first, since dropping a character can join two runs of backticks
	for _, run := range backticks.FindAllString(text, -1) {
		length = max(length, len(run)+1)
	}
	fence := strings.Repeat("`", length)
	return fence + language + "\n" + strings.TrimRight(text, "\n") + "\n" + fence
}

// withPlainLineEnds settles where lines end, on which readers disagree, and drops the other control characters.
func withPlainLineEnds(text string) string {
	return strings.Map(func(c rune) rune {
		switch {
		case c == '\r':
			return '\n'
		case unicode.IsControl(c) && c != '\n' && c != '\t':
			return -1
		}
		return c
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// pipeTable takes cells that are Markdown already. rules has each column's, such as "---:".
func pipeTable(rules []string, rows ...[]string) string {
	lines := make([]string, 0, len(rows)+1)
	for i, row := range rows {
		lines = append(lines, "| "+strings.Join(row, " | ")+" |")
		if i == 0 {
			lines = append(lines, "|"+strings.Join(rules, "|")+"|")
		}
	}
	return strings.Join(lines, "\n")
}

// listItem indents an item's later lines under its marker.
func listItem(marker, content string) string {
	lines := strings.Split(content, "\n")
	for i := 1; i < len(lines); i++ {
		if lines[i] != "" {
			lines[i] = strings.Repeat(" ", len(marker)) + lines[i]
		}
	}
	return marker + strings.Join(lines, "\n")
}
