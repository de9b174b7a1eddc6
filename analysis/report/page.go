package report

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
	"sync"
)

var (
	//go:embed page/page.html
	pageTemplate string
	//go:embed page/figures.html
	figureTemplates string
	//go:embed page/page.css
	pageStyle string
	//go:embed page/table.js
	tableScript string
	//go:embed page/graph.js
	graphScript string
)

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Parse(pageTemplate + figureTemplates))
})

// A page is a document with what only HTML needs. The charts are drawn here, so they show where scripts do not run.
type page struct {
	document
	NotesHTML template.HTML
	Style     template.CSS
	Script    template.JS
	// Policy has the browser refuse every request, and every script but ours, should escaping ever fail.
	Policy string
}

func (d document) writePage(out io.Writer) error {
	notes, err := notesHTML(d.Notes)
	if err != nil {
		return err
	}
	script := tableScript + graphScript
	digest := sha256.Sum256([]byte(script))
	return templates().Execute(out, page{
		document: d, NotesHTML: notes, Style: template.CSS(pageStyle), Script: template.JS(script),
		Policy: "default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'unsafe-inline'; script-src 'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) + "'",
	})
}
