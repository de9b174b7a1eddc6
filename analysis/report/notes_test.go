package report

import (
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

// activeMarkup lists what a reader that trusts its input would run or fetch, whether or not it knows tables.
func activeMarkup(markdown string) (found []string) {
	for _, reader := range []goldmark.Markdown{goldmark.New(), goldmark.New(goldmark.WithExtensions(extension.Table, extension.Strikethrough, extension.Footnote))} {
		_ = ast.Walk(reader.Parser().Parse(text.NewReader([]byte(markdown))), func(node ast.Node, _ bool) (ast.WalkStatus, error) {
			switch node := node.(type) {
			case *ast.RawHTML, *ast.HTMLBlock, *ast.Image, *ast.AutoLink:
				found = append(found, node.Kind().String())
			case *ast.Link:
				if to := string(node.Destination); to != pageName && to != recordName && !strings.HasPrefix(to, "https://") && !strings.HasPrefix(to, "http://") {
					found = append(found, to)
				}
			}
			return ast.WalkContinue, nil
		})
	}
	return found
}

func TestNotesKeepTheirFormatting(t *testing.T) {
	const notes = "### Tried\n\nA **bold**, *slanted* and ~~failed~~ `tile_size` for my_kernel, see [this](https://example.com/a?b=1&c=2).\n\n" +
		"1. First\n   - nested\n2. Second\n\n> Quoted\n\n| Change | ms |\n|---|---:|\n| a \\| b | 1.5 |\n\n```cpp\nif (a < b) {}\n```"
	assert.Equal(t, strings.Replace(notes, "###", "####", 1), safeMarkdown(notes))
}

func TestNotesLoseWhatWouldRunOrFetch(t *testing.T) {
	for notes, want := range map[string]string{
		"<script>alert(1)</script>":             "&lt;script>alert(1)&lt;/script>",
		"a <img src=x> &lt;b&gt; &amp;lt;":      "a &lt;img src=x> &lt;b> &amp;lt;",
		"[a](javascript:alert(1))":              "a (`javascript:alert(1)`)",
		"[a](JaVa&#115;cript:x)":                "a (`JaVascript:x`)",
		"<data:text/html,x>":                    "data:text/html,x (`data:text/html,x`)",
		"[a][r]\n\n[r]: file:///etc/hosts":      "a (`file:///etc/hosts`)",
		"![pixel](https://example.com/p.png)":   "(image: pixel, `https://example.com/p.png`)",
		"\\![a](https://example.com)":           "\\![a](https://example.com)",
		"# Verdict":                             "### Verdict",
		"````\n```\nnever closed":               "````\n```\nnever closed\n````",
		"> ```\n> a\r<b>":                       "> ```\n> a\n> ```\n\n&lt;b>",
		strings.Repeat("> ", 5000) + "the core": strings.Repeat("> ", maxNesting) + "the core",
	} {
		assert.Equal(t, want, safeMarkdown(notes))
	}
}

func TestNotesCannotGrowIntoAHugeTable(t *testing.T) {
	notes := strings.Repeat("|a", 5000) + "\n" + strings.Repeat("|-", 5000) + strings.Repeat("\nb", 10_000)
	assert.Less(t, len(safeMarkdown(notes)), 2*len(notes))
}

func requireHarmless(t require.TestingT, written string) {
	for _, markdown := range []string{safeMarkdown(written), prose(written), code(written), fenced("", written), pipeTable([]string{"---"}, []string{"name"}, []string{code(written)})} {
		require.Empty(t, activeMarkup(markdown), markdown)
		var page strings.Builder
		require.NoError(t, goldmark.New().Convert([]byte(markdown+"\n\n## After"), &page))
		require.True(t, strings.HasSuffix(page.String(), "<h2>After</h2>\n"), "it swallows what follows: %q", markdown)
	}
}

func TestNoMixOfMarkupGetsThrough(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"<b>", "<!--", "<", ">", "`", "```", "~~~", "~", "~~a~~", "\x02", "\n", "\n\n", "\r", " ", "    ", "\t", "\\", "|", "|-|\n", "!", "[", "]", "(", ")", "](", "]: ", "*", "_", "- ", "1. ", "#",
		"&", "&lt;", "&#96;", "a", "javascript:x", "https://example.com", "[a](https://example.com)", "![a](b)", "`a`",
	})
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			requireHarmless(t, strings.Join(rapid.SliceOfN(pieces, 1, 24).Draw(t, "pieces"), ""))
		}
	})
}

func FuzzNotes(f *testing.F) {
	f.Add(hostile)
	f.Add("- ```\n  a\n\n| `a\\|<b>` |\n|-|\n> [r]\n\n[r]: <x y> 'z'")
	f.Fuzz(func(t *testing.T, notes string) { requireHarmless(t, notes) })
}
