package report

import (
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	tables "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

const (
	// maxNesting is past what anyone writes. Each level indents all that is inside it, so there has to be a last.
	maxNesting = 8
	// maxCells keeps a few thousand characters from becoming gigabytes of empty cells.
	maxCells = 100_000
	// The notes' headings go below the report's own.
	topNotesHeading, lastHeading = 3, 6
)

var (
	// webAddress is the only kind of link that stays one.
	webAddress = regexp.MustCompile(`^https?://[\w.~:/?#@!$&+,;=%-]+$`)
	// escapeOrEntity matches the two ways in which Markdown spells a character.
	escapeOrEntity = regexp.MustCompile(`\\[[:punct:]]|&#?\w{1,32};`)
	language       = regexp.MustCompile(`^[\w+-]*$`)
)

// newMarkdown has no parser for raw HTML, which thus reads as text.
func newMarkdown(source string) goldmark.Markdown {
	extensions := []goldmark.Extender{extension.Strikethrough}
	if mostCellsIn(source) <= maxCells {
		extensions = append(extensions, extension.Table)
	}
	blocks := slices.DeleteFunc(parser.DefaultBlockParsers(), func(p util.PrioritizedValue) bool { return p.Value == parser.NewHTMLBlockParser() })
	inlines := slices.DeleteFunc(parser.DefaultInlineParsers(), func(p util.PrioritizedValue) bool { return p.Value == parser.NewRawHTMLParser() })
	return goldmark.New(
		goldmark.WithParser(parser.NewParser(parser.WithBlockParsers(blocks...), parser.WithInlineParsers(inlines...), parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...))),
		goldmark.WithExtensions(extensions...),
	)
}

// mostCellsIn is what the text could hold as one table, whose short rows the parser fills up to the widest.
func mostCellsIn(source string) int {
	widest := 0
	for line := range strings.Lines(source) {
		widest = max(widest, strings.Count(line, "|")+1)
	}
	return widest * strings.Count(source, "\n")
}

// safeMarkdown parses notes and writes them again, with only the markup that it knows. Patching the original would
// leave it to each reader's quirks whether something is HTML, and an open code block would swallow the rest of the report.
func safeMarkdown(notes string) string {
	source := rewriter(withPlainLineEnds(strings.ToValidUTF8(notes, "\ufffd")))
	return source.blocks(newMarkdown(string(source)).Parser().Parse(text.NewReader(source)), 0)
}

// A rewriter is the source that a tree's nodes point into.
type rewriter []byte

func (source rewriter) blocks(parent ast.Node, depth int) string {
	separator := "\n\n"
	if list, isItem := parent.Parent().(*ast.List); isItem && list.IsTight {
		separator = "\n"
	}
	var parts []string
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		parts = append(parts, source.block(node, depth))
	}
	return joined(separator, parts...)
}

func (source rewriter) block(node ast.Node, depth int) string {
	switch node := node.(type) {
	case *ast.Paragraph, *ast.TextBlock:
		lines := strings.Split(source.inlines(node), "\n")
		for i := range lines {
			lines[i] = asLineStart(lines[i])
		}
		return joined("\n", lines...)
	case *ast.Heading:
		return strings.Repeat("#", min(max(node.Level+1, topNotesHeading), lastHeading)) + " " + source.oneLine(node)
	case *ast.ThematicBreak:
		return "___"
	case *ast.CodeBlock:
		return fenced("", string(node.Lines().Value(source)))
	case *ast.FencedCodeBlock:
		return fenced(string(language.Find(node.Language(source))), string(node.Lines().Value(source)))
	case *tables.Table:
		return source.table(node)
	case *ast.Blockquote:
		if depth < maxNesting {
			return "> " + strings.ReplaceAll(source.blocks(node, depth+1), "\n", "\n> ")
		}
	case *ast.List:
		if depth < maxNesting {
			return source.list(node, depth)
		}
	}
	return source.blocks(node, depth)
}

func (source rewriter) list(list *ast.List, depth int) string {
	var items []string
	for item := list.FirstChild(); item != nil; item = item.NextSibling() {
		marker := string(list.Marker) + " "
		if list.IsOrdered() {
			marker = fmt.Sprint(min(list.Start, 1e8)+len(items), marker) // a longer number is no marker
		}
		items = append(items, listItem(marker, source.blocks(item, depth+1)))
	}
	if list.IsTight {
		return strings.Join(items, "\n")
	}
	return strings.Join(items, "\n\n")
}

func (source rewriter) table(table *tables.Table) string {
	var rules []string
	for _, alignment := range table.Alignments {
		rules = append(rules, map[tables.Alignment]string{tables.AlignLeft: ":---", tables.AlignRight: "---:", tables.AlignCenter: ":---:", tables.AlignNone: "---"}[alignment])
	}
	var rows [][]string
	for row := table.FirstChild(); row != nil; row = row.NextSibling() {
		var cells []string
		for c := row.FirstChild(); c != nil; c = c.NextSibling() {
			cells = append(cells, source.oneLine(c))
		}
		rows = append(rows, cells)
	}
	return pipeTable(rules, rows...)
}

func (source rewriter) oneLine(parent ast.Node) string {
	return strings.ReplaceAll(source.inlines(parent), "\n", " ")
}

func (source rewriter) inlines(parent ast.Node) string {
	var out, run strings.Builder
	// The parser cuts text at each underscore, and whether one needs escaping depends on its neighbours.
	endRun := func() {
		out.WriteString(escaped(unescaped(run.String())))
		run.Reset()
	}
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		words, isText := node.(*ast.Text)
		if !isText {
			endRun()
			out.WriteString(source.inline(node))
		} else if run.Write(words.Segment.Value(source)); words.SoftLineBreak() || words.HardLineBreak() {
			endRun()
			out.WriteByte('\n')
		}
	}
	endRun()
	return out.String()
}

func (source rewriter) inline(node ast.Node) string {
	switch node := node.(type) {
	case *ast.CodeSpan:
		var content []byte
		for piece := node.FirstChild(); piece != nil; piece = piece.NextSibling() {
			if words, isText := piece.(*ast.Text); isText {
				content = append(content, words.Segment.Value(source)...)
			}
		}
		return code(string(content))
	case *ast.Emphasis:
		return strings.Repeat("*", node.Level) + source.inlines(node) + strings.Repeat("*", node.Level)
	case *tables.Strikethrough:
		return "~~" + source.inlines(node) + "~~"
	case *ast.AutoLink:
		return link(escaped(string(node.Label(source))), string(node.URL(source)))
	case *ast.Link:
		return link(source.oneLine(node), unescaped(string(node.Destination)))
	case *ast.Image:
		return "(image: " + joined(", ", source.oneLine(node), code(unescaped(string(node.Destination)))) + ")"
	}
	return source.inlines(node)
}

// link shows any but a web address as text.
func link(markdown, address string) string {
	if webAddress.MatchString(address) {
		return "[" + markdown + "](" + address + ")"
	}
	return markdown + " (" + code(address) + ")"
}

func unescaped(markdown string) string {
	return escapeOrEntity.ReplaceAllStringFunc(markdown, func(spelled string) string {
		if spelled[0] == '\\' {
			return spelled[1:]
		}
		return html.UnescapeString(spelled)
	})
}
