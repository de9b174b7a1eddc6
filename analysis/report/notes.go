package report

import (
	"fmt"
	"html"
	"html/template"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// These limits keep a few pages of Markdown from becoming HTML that no browser can open.
const (
	// maxNotesDepth is in levels of the syntax tree. A nested list takes two, so this is past what anyone writes.
	maxNotesDepth = 32
	// maxNotesCells is needed because the parser pads each short row of a table with empty cells.
	maxNotesCells = 100_000
	// maxNotesAddressBytes is needed because every use of a link reference repeats its address.
	maxNotesAddressBytes = 1_000_000
)

// The notes' headings rank below the report's own.
const (
	topNotesHeading = 3
	lowestHeading   = 6
)

// webAddress matches the only kind of address that stays a link.
var webAddress = regexp.MustCompile(`^https?://[\w.~:/?#@!$&+,;=%-]+$`)

// notesHTML renders the notes for the page. Raw HTML, images and links that are not to the web come out as text.
func notesHTML(notes string) (template.HTML, error) {
	source := []byte(notes)
	markdown := newNotesMarkdown(maxTableCells(notes) <= maxNotesCells)
	tree := markdown.Parser().Parse(text.NewReader(source))
	nodes := descendants(tree)
	if depthOf(tree) > maxNotesDepth || addressBytes(nodes) > maxNotesAddressBytes {
		return template.HTML("<pre>" + html.EscapeString(notes) + "</pre>"), nil
	}

	for _, node := range nodes {
		switch node := node.(type) {
		case *ast.Heading:
			node.Level = min(max(node.Level+1, topNotesHeading), lowestHeading)
		case *ast.FencedCodeBlock:
			node.Info = nil // it would become a class, and could pick up the page's own styles
		}
	}
	var out strings.Builder
	err := markdown.Renderer().Render(&out, source, tree)
	return template.HTML(out.String()), err
}

// newNotesMarkdown has no parser for raw HTML, which therefore reads as text.
func newNotesMarkdown(withTables bool) goldmark.Markdown {
	parsesHTML := func(p util.PrioritizedValue) bool {
		return p.Value == parser.NewHTMLBlockParser() || p.Value == parser.NewRawHTMLParser()
	}
	notesParser := parser.NewParser(
		parser.WithBlockParsers(slices.DeleteFunc(parser.DefaultBlockParsers(), parsesHTML)...),
		parser.WithInlineParsers(slices.DeleteFunc(parser.DefaultInlineParsers(), parsesHTML)...),
		parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...),
	)
	extensions := []goldmark.Extender{extension.Strikethrough}
	if withTables {
		extensions = append(extensions, extension.Table)
	}
	const beforeDefaults = 0
	return goldmark.New(
		goldmark.WithParser(notesParser),
		goldmark.WithExtensions(extensions...),
		goldmark.WithRendererOptions(renderer.WithNodeRenderers(util.Prioritized(linkRenderer{}, beforeDefaults))),
	)
}

// maxTableCells is how many cells the text would have if all of it were one table.
func maxTableCells(notes string) int {
	widest := 0
	for line := range strings.Lines(notes) {
		widest = max(widest, strings.Count(line, "|")+1)
	}
	return widest * strings.Count(notes, "\n")
}

func descendants(tree ast.Node) []ast.Node {
	var nodes []ast.Node
	_ = ast.Walk(tree, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // it fails only if this does
		if entering {
			nodes = append(nodes, node)
		}
		return ast.WalkContinue, nil
	})
	return nodes
}

func depthOf(node ast.Node) int {
	depth := 0
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		depth = max(depth, 1+depthOf(child))
	}
	return depth
}

func addressBytes(nodes []ast.Node) int {
	total := 0
	for _, node := range nodes {
		switch node := node.(type) {
		case *ast.Link:
			total += len(node.Destination)
		case *ast.Image:
			total += len(node.Destination)
		}
	}
	return total
}

// linkRenderer replaces goldmark's renderers of the nodes that hold an address.
type linkRenderer struct{}

// RegisterFuncs implements renderer.NodeRenderer.
func (linkRenderer) RegisterFuncs(registry renderer.NodeRendererFuncRegisterer) {
	registry.Register(ast.KindLink, renderAddressNode)
	registry.Register(ast.KindAutoLink, renderAddressNode)
	registry.Register(ast.KindImage, renderAddressNode)
}

func renderAddressNode(out util.BufWriter, source []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
	before, after := htmlAroundLabel(node, source)
	markup := after
	if entering {
		markup = before
	}
	_, err := out.WriteString(markup)
	return ast.WalkContinue, err
}

// htmlAroundLabel returns what goes before and after the children of a link or an image, which are its label.
func htmlAroundLabel(node ast.Node, source []byte) (before, after string) {
	switch node := node.(type) {
	case *ast.Link:
		return linkHTML(decodeAddress(node.Destination))
	case *ast.AutoLink: // which has no children
		before, after = linkHTML(string(node.URL(source)))
		return before + html.EscapeString(string(node.Label(source))), after
	case *ast.Image:
		address := codeHTML(decodeAddress(node.Destination))
		if node.HasChildren() {
			return "(image: ", ", " + address + ")"
		}
		return "(image: ", address + ")"
	}
	return "", ""
}

func linkHTML(address string) (before, after string) {
	if webAddress.MatchString(address) {
		return fmt.Sprintf(`<a href="%s">`, html.EscapeString(address)), "</a>"
	}
	return "", " (" + codeHTML(address) + ")"
}

func codeHTML(content string) string {
	return "<code>" + html.EscapeString(content) + "</code>"
}

// decodeAddress resolves backslash escapes and entities, so that what is checked is what the browser gets.
func decodeAddress(written []byte) string {
	return string(util.ResolveEntityNames(util.ResolveNumericReferences(util.UnescapePunctuations(written))))
}
