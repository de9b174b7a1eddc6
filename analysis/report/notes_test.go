package report

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
	"pgregory.net/rapid"
)

// parseBothWays reads Markdown as plain CommonMark, and with GitHub's extensions.
func parseBothWays(markdown string) []ast.Node {
	gitHub := goldmark.WithExtensions(extension.Table, extension.Strikethrough, extension.Footnote)
	return []ast.Node{
		goldmark.New().Parser().Parse(text.NewReader([]byte(markdown))),
		goldmark.New(gitHub).Parser().Parse(text.NewReader([]byte(markdown))),
	}
}

// activeMarkup lists the HTML, images and links in Markdown, apart from the links to the report's own files.
func activeMarkup(markdown string) []string {
	var found []string
	for _, tree := range parseBothWays(markdown) {
		for _, node := range descendants(tree) {
			switch node := node.(type) {
			case *ast.RawHTML, *ast.HTMLBlock, *ast.Image, *ast.AutoLink:
				found = append(found, node.Kind().String())
			case *ast.Link:
				if address := string(node.Destination); address != pageName && address != recordName {
					found = append(found, address)
				}
			}
		}
	}
	return found
}

// headingsIn lists the headings that each way of parsing finds.
func headingsIn(markdown string) []string {
	var headings []string
	for _, tree := range parseBothWays(markdown) {
		for _, node := range descendants(tree) {
			if heading, isHeading := node.(*ast.Heading); isHeading {
				headings = append(headings, string(heading.Lines().Value([]byte(markdown))))
			}
		}
	}
	return headings
}

func renderNotes(t require.TestingT, notes string) string {
	rendered, err := notesHTML(plainNotes(notes))
	require.NoError(t, err)
	return strings.TrimSpace(string(rendered))
}

func TestNotesAreOneCodeBlockInMarkdown(t *testing.T) {
	for notes, want := range map[string]string{
		"# Verdict\n\n<b>x</b>\n": "```markdown\n# Verdict\n\n<b>x</b>\n```",
		"````\n```\nnever closed": "`````markdown\n````\n```\nnever closed\n`````",
		"a\r```\r\n<b>":           "````markdown\na\n```\n<b>\n````",
		"``\x02`":                 "````markdown\n```\n````",
	} {
		assert.Contains(t, document{Notes: plainNotes(notes)}.markdown(), "## Notes\n\n"+want+"\n\n## ")
	}
	assert.NotContains(t, document{Notes: plainNotes(" \n\x02\t")}.markdown(), "## Notes")
}

func TestNotesKeepTheirFormattingOnThePage(t *testing.T) {
	for notes, want := range map[string]string{
		"# Verdict":                    "<h3>Verdict</h3>",
		"### Tried":                    "<h4>Tried</h4>",
		"###### Least":                 "<h6>Least</h6>",
		"**a** *b* ~~c~~ `d` my_name":  "<strong>a</strong> <em>b</em> <del>c</del> <code>d</code> my_name",
		"[a](https://a.example?b&c=2)": `<a href="https://a.example?b&amp;c=2">a</a>`,
		"<https://a.example>":          `<a href="https://a.example">https://a.example</a>`,
		"1. First\n   - nested":        "<ol>\n<li>First\n<ul>\n<li>nested</li>",
		"> Quoted":                     "<blockquote>\n<p>Quoted</p>",
		"| ms |\n|---:|\n| a \\| b |":  `<td style="text-align:right">a | b</td>`,
		"```cpp\nif (a < b) {}\n```":   "<pre><code>if (a &lt; b) {}\n</code></pre>",
	} {
		assert.Contains(t, renderNotes(t, notes), want)
	}
}

func TestNotesLoseWhatWouldRunOrFetchOnThePage(t *testing.T) {
	for notes, want := range map[string]string{
		"<script>alert(1)</script>":           "&lt;script&gt;alert(1)&lt;/script&gt;",
		"a <img src=x> &lt;b&gt; &amp;lt;":    "a &lt;img src=x&gt; &lt;b&gt; &amp;lt;",
		"[a](javascript:alert(1))":            "a (<code>javascript:alert(1)</code>)",
		"[a](JaVa&#115;cript:x)":              "a (<code>JaVascript:x</code>)",
		`[a](https://a.example/"onclick=x)`:   "a (<code>https://a.example/&#34;onclick=x</code>)",
		"<data:text/html,x>":                  "data:text/html,x (<code>data:text/html,x</code>)",
		"[a][r]\n\n[r]: file:///notes.txt":    "a (<code>file:///notes.txt</code>)",
		"![pixel](https://example.com/p.png)": "(image: pixel, <code>https://example.com/p.png</code>)",
		"![](p.png)":                          "(image: <code>p.png</code>)",
	} {
		assert.Equal(t, "<p>"+want+"</p>", renderNotes(t, notes))
	}
}

func TestNotesCannotGrowIntoAHugePage(t *testing.T) {
	for name, notes := range map[string]string{
		"a table":    strings.Repeat("|a", 5000) + "\n" + strings.Repeat("|-", 5000) + strings.Repeat("\nb", 10_000),
		"quotations": strings.Repeat("> ", 5000) + "the core",
		"references": "[r]: https://" + strings.Repeat("a", 20_000) + "\n\n" + strings.Repeat("[r] ", 5000),
	} {
		assert.Less(t, len(renderNotes(t, notes)), 3*len(notes), name)
	}
}

// harmlessTag matches every tag that the notes may have on the page.
var harmlessTag = regexp.MustCompile(`</?(p|br|hr|h[3-6]|em|strong|del|code|pre|blockquote|ul|ol|li)>|` +
	`</?(table|thead|tbody|tr|th|td)>|<t[hd] style="text-align:\w+">|<ol start="\d+">|<a href="https?://[^"<>]*">|</a>`)

// requireStaysText passes the text as notes, and through every function that sets a name in Markdown.
func requireStaysText(t require.TestingT, untrusted string) {
	require.NotContains(t, harmlessTag.ReplaceAllString(renderNotes(t, untrusted), ""), "<", "%q", untrusted)

	report := document{Title: "Title", Notes: plainNotes("a" + untrusted)}.markdown()
	require.Empty(t, activeMarkup(report), report)
	require.Equal(t, headingsIn(document{Title: "Title", Notes: "a"}.markdown()), headingsIn(report), report)

	c := textCell(untrusted)
	for _, markdown := range []string{
		prose(untrusted),
		code(untrusted),
		codeBlock("", untrusted),
		tableMarkdown([]column{{"Name", nameColumn}, {"Word", wordColumn}}, [][]cell{{c, c}}),
	} {
		require.Empty(t, activeMarkup(markdown), markdown)
		require.Equal(t, []string{"After", "After"}, headingsIn(markdown+"\n\n## After"), markdown)
	}
}

func TestNoMixOfMarkupGetsThrough(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"<b>", "<!--", "<", ">", "`", "```", "~~~", "~", "~~a~~", "\x02", "\n", "\n\n", "\r", " ", "    ", "\t", "\\",
		"|", "|-|\n", "!", "[", "]", "(", ")", "](", "]: ", "*", "_", "- ", "1. ", "#", "\n## Caveats\n", `"`,
		"&", "&lt;", "&#96;", "a", "javascript:x", "https://example.com", "[a](https://example.com)", "![a](b)", "`a`",
		strings.Repeat("`", 255),
	})
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			requireStaysText(t, strings.Join(rapid.SliceOfN(pieces, 1, 24).Draw(t, "pieces"), ""))
		}
	})
}

func FuzzNotes(f *testing.F) {
	f.Add(hostile)
	f.Add("- ```\n  a\n\n| `a\\|<b>` |\n|-|\n> [r]\n\n[r]: <x y> 'z'")
	f.Fuzz(func(t *testing.T, notes string) { requireStaysText(t, notes) })
}
