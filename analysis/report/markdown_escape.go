package report

import (
	"math"
	"regexp"
	"strings"
	"unicode"

	"gpudiag/analysis/internal/answer/page"
	"gpudiag/analysis/internal/answer/phrase"
)

const (
	// longestEntity is in characters, with room to spare.
	longestEntity = 40
	// minFence is the fewest backticks that open a code block.
	minFence = 3
	// maxFence is the length at which GitHub's parser stops counting: that many backticks close any longer fence.
	maxFence = 255
)

var (
	// blockMarker matches the start of a list, a quotation, a heading's underline or a table's delimiter row.
	blockMarker = regexp.MustCompile(`^(\d*)[-+=:>.)]`)
	entityStart = regexp.MustCompile(`^&#?\w+;`)
	backtickRun = regexp.MustCompile("`+")
)

// prose sets text as one line of Markdown that is safe anywhere.
func prose(text string) string {
	return escapeLineStart(escapeInline(oneLine(text)))
}

// code sets a name as code. It falls back on prose where readers disagree about a character in a code span,
// or where it would do harm if one of them missed the span.
func code(name string) string {
	name = oneLine(name)
	isRisky := strings.ContainsAny(name, "`|\\<") || strings.Contains(name, "](")
	if name == "" || isRisky {
		return prose(name)
	}
	return "`" + name + "`"
}

// codeBlock sets text as a block that nothing in it can end. It has to follow a heading or a paragraph, not a list.
func codeBlock(language, text string) string {
	// This comes first, since dropping a character can join two runs of backticks.
	text = strings.TrimRight(withPlainLineEnds(text), "\n")
	length := minFence
	for _, run := range backtickRun.FindAllString(text, -1) {
		length = max(length, len(run)+1)
	}
	if length > maxFence {
		const indent = "    "
		return indent + strings.ReplaceAll(text, "\n", "\n"+indent)
	}
	fence := strings.Repeat("`", length)
	return fence + language + "\n" + text + "\n" + fence
}

func oneLine(text string) string {
	return phrase.Shorten(text, math.MaxInt)
}

// escapeInline returns text that no Markdown reader takes for markup within a line.
func escapeInline(text string) string {
	var out strings.Builder
	characters := []rune(text)
	for i, c := range characters {
		// The first three become entities, since not every reader honours a backslash before them.
		switch {
		case c == '<':
			out.WriteString("&lt;")
		case c == '`':
			out.WriteString("&#96;")
		case c == '&' && entityStart.MatchString(string(page.First(characters[i:], longestEntity))):
			out.WriteString("&amp;")
		case unicode.IsControl(c):
			out.WriteByte(' ')
		case needsBackslash(characters, i):
			out.WriteString(`\` + string(c))
		default:
			out.WriteRune(c)
		}
	}
	return out.String()
}

func needsBackslash(characters []rune, at int) bool {
	isFirst := at == 0
	isLast := at == len(characters)-1
	switch characters[at] {
	case '\\', '*', '[', ']', '|', '~', '$', '#':
		return true
	case '!': // a link after it would become an image
		return isLast
	case '_': // inside a word it is no emphasis
		if isFirst || isLast {
			return true
		}
		return !isAlphanumeric(characters[at-1]) || !isAlphanumeric(characters[at+1])
	}
	return false
}

func isAlphanumeric(c rune) bool {
	return unicode.IsLetter(c) || unicode.IsDigit(c)
}

// escapeLineStart keeps Markdown that begins a line from opening a block.
func escapeLineStart(markdown string) string {
	match := blockMarker.FindStringSubmatch(markdown)
	if match == nil {
		return markdown
	}
	digits := match[1]
	rest := markdown[len(match[0]):]
	if digits != "" && rest != "" && rest[0] != ' ' { // a number such as 1.5, and no list item
		return markdown
	}
	return digits + `\` + markdown[len(digits):]
}

// withPlainLineEnds settles where lines end, on which readers disagree, and drops the other control characters.
func withPlainLineEnds(text string) string {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	return strings.Map(func(c rune) rune {
		switch {
		case c == '\r':
			return '\n'
		case unicode.IsControl(c) && c != '\n' && c != '\t':
			return -1
		}
		return c
	}, text)
}
