package report

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"
	"sync"
)

var (
	//go:embed page/page.html
	pageTemplate string
	//go:embed page/figures.html
	figureTemplates string

	//go:embed page/page.css
	pageStyle string
	//go:embed page/figures.css
	figureStyle string
	//go:embed page/graph.css
	graphStyle string
	//go:embed page/table.css
	tableStyle string

	//go:embed page/table.js
	tableScript string
	//go:embed page/graph.js
	graphScript string
)

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Parse(withoutIndentation(pageTemplate + figureTemplates)))
})

// withoutIndentation keeps the templates' layout out of the page, which would repeat it for thousands of rows.
func withoutIndentation(source string) string {
	var out strings.Builder
	for line := range strings.Lines(source) {
		out.WriteString(strings.TrimLeft(line, " "))
	}
	return out.String()
}

// An htmlPage is a document with what only HTML needs.
// Its charts are laid out in Go, so they show where scripts do not run.
type htmlPage struct {
	document
	NotesHTML template.HTML
	Style     template.CSS
	Script    template.JS
	Policy    string
}

func (d document) writePage(out io.Writer) error {
	notes, err := notesHTML(d.Notes)
	if err != nil {
		return err
	}
	script := tableScript + graphScript
	return templates().Execute(out, htmlPage{
		document:  d,
		NotesHTML: notes,
		Style:     template.CSS(pageStyle + figureStyle + graphStyle + tableStyle),
		Script:    template.JS(script),
		Policy:    contentSecurityPolicy(script),
	})
}

// contentSecurityPolicy has the browser refuse every request, and every script but ours, should escaping ever fail.
func contentSecurityPolicy(script string) string {
	digest := sha256.Sum256([]byte(script))
	return fmt.Sprintf(
		"default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'unsafe-inline'; script-src 'sha256-%s'",
		base64.StdEncoding.EncodeToString(digest[:]))
}
