package report

import (
	"math"
	"regexp"
	"strings"
	"unicode"

	"gpudiag/analysis/internal/answer/phrase"
)

const (
	// longestEntity is in characters, with room to spare.
	longestEntity = 40
	minFence      = 3
	// maxFence is the length at which GitHub's parser stops counting: that many backticks close any longer fence.
	maxFence = 255
)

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

// codeBlock sets text as a block that nothing in it can end. It has to follow a heading or a paragraph, not a list.
func codeBlock(language, text string) string {
	// This comes first, since dropping a character can join two runs of backticks.
	text = strings.TrimRight(withPlainLineEnds(text), "\n")
	length := minFence
	for _, run := range backticks.FindAllString(text, -1) {
		length = max(length, len(run)+1)
	}
	if length > maxFence {
		const indent = "    "
		return indent + strings.ReplaceAll(text, "\n", "\n"+indent)
	}
	fence := strings.Repeat("`", length)
	return fence + language + "\n" + text + "\n" + fence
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
