// Package report writes analyses down for a reader: as Markdown, as one HTML page that needs no network, and as JSON.
//
// The analyses become a record, which is the JSON. The record becomes a document of sections and figures,
// and the Markdown and the page are two renderings of that.
package report

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"unicode/utf8"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/mismatch"
	"gpudiag/analysis/ncu"
	"gpudiag/analysis/timeline"
	"gpudiag/analysis/trt"
)

const (
	markdownName = "REPORT.md"
	pageName     = "report.html"
	recordName   = "report.json"
	// maxNotes is some twenty pages, in characters.
	maxNotes = 50_000
)

// Request names at least one analysis. The fields that page an analysis's answer are ignored.
type Request struct {
	Ncu      *ncu.Selection
	TRT      *trt.Source
	Timeline *timeline.Request
	Mismatch *mismatch.Request
	// Notes is Markdown.
	Notes string
	// OutDir becomes the report's folder. If it exists already, the report gets a new folder inside it.
	OutDir string
}

// Written says where a report is.
type Written struct {
	Summary  string `json:"summary"`
	Markdown string `json:"markdown" jsonschema_description:"The path of REPORT.md. Read it before you pass it on."`
	HTML     string `json:"html" jsonschema_description:"The path of the page with the charts. It needs no other file, network or server."`
	Data     string `json:"data" jsonschema_description:"The path of the JSON with every kernel, layer and tensor. It can be large."`
	analysis.Notes
}

// Write runs the analyses and writes their report. It appears whole or not at all, and replaces nothing.
func Write(ctx context.Context, request Request) (Written, error) {
	if err := request.check(); err != nil {
		return Written{}, err
	}
	outDir, err := resolveOutDir(request.OutDir)
	if err != nil {
		return Written{}, err
	}
	r, err := newRecord(ctx, request)
	if err != nil {
		return Written{}, err
	}
	d := r.document()
	folder, err := publish(outDir, []file{
		{recordName, r.writeJSON},
		{pageName, d.writePage},
		{markdownName, func(out io.Writer) error { _, err := io.WriteString(out, d.markdown()); return err }},
	})
	if err != nil {
		return Written{}, err
	}
	return d.written(folder, outDir), nil
}

func (request Request) check() error {
	switch length := utf8.RuneCountInString(request.Notes); {
	case request.Ncu == nil && request.TRT == nil && request.Timeline == nil && request.Mismatch == nil:
		return analysis.Errorf(analysis.InvalidArgument, `there is nothing to report on. Pass one or more of ncu, trt, timeline and mismatch, such as ncu {"report":"kernel.ncu-rep"}.`)
	case length > maxNotes:
		return analysis.Errorf(analysis.TooLarge, "notes has %d characters, and a report takes %d. Shorten it, and name the files that hold the rest.", length, maxNotes)
	}
	return nil
}

func (d document) written(folder, outDir string) Written {
	answer := Written{Markdown: filepath.Join(folder, markdownName), HTML: filepath.Join(folder, pageName), Data: filepath.Join(folder, recordName)}
	var verdicts []string
	for _, s := range d.Sections {
		verdicts = append(verdicts, fmt.Sprintf("%q for %s", s.Verdict, s.ID))
		answer.Warnings = append(answer.Warnings, s.LeftOut...)
		if len(s.Caveats) > 0 {
			answer.Warnings = append(answer.Warnings, fmt.Sprintf("The report lists %s for %s.", phrase.Count(len(s.Caveats), "caveat", "caveats"), s.ID))
		}
	}
	answer.Summary = fmt.Sprintf("Wrote the report to %s. Its verdicts are %s.", folder, phrase.Series(verdicts))
	if len(d.Sections) == 1 { // whose own summary may have all three sentences already
		answer.Summary = fmt.Sprintf("Wrote the report to %s, which says: %s", folder, d.Sections[0].Summary)
	}
	if folder != outDir {
		answer.Warnings = append(answer.Warnings, "out_dir existed, so the report has a new folder inside it. Nothing was replaced.")
	}
	answer.NextSteps = []string{"Read the Markdown file, then give the user the verdict and the paths. The report holds the paths that you passed, and names and source lines from the files."}
	return answer
}
