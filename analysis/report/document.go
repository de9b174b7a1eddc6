package report

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
)

// maxName is how much of a name from a user's file is shown. The record has more.
const maxName = 240

// A document is a report's content, as plain text and numbers. Each rendering escapes it in its own way.
// Its fields are exported for the page's template.
type document struct {
	Title, Version string
	// Notes is the caller's Markdown, which is not trusted.
	Notes    string
	Sections []*section
}

// A tone colours a verdict.
type tone string

const (
	neutral tone = "neutral"
	good    tone = "good"
	caution tone = "caution"
	bad     tone = "bad"
)

// A section is all that a report says about one analysis.
type section struct {
	// ID is the argument that asked for it.
	ID, Title string
	// Name says what was analysed.
	Name    string
	Verdict string
	Tone    tone
	Summary string
	Facts   []fact
	// Lead is the one figure that stands beside the verdict. It may be nil.
	Lead    *figure
	Actions []action
	// Cleared says what needs no work.
	Cleared, NextSteps, Caveats []string
	// LeftOut says where the page shows less than the record holds.
	LeftOut []string
	Command string
	Figures []*figure
}

type fact struct{ Label, Value string }

// An action is a finding, or a mismatch's cause.
type action struct {
	ID, Title, Impact, Do string
	// Rating has the confidence and the effort.
	Rating string
	// Places are source lines or layers.
	Places  []string
	Details []fact
}

// A figure is a titled chart or table. Without its numbers it has only Missing.
type figure struct {
	Title, Caption, Missing string
	// Half lets two figures share a row.
	Half   bool
	Legend []key
	Bars   []bar
	Plots  []plot
	// Small sets the plots side by side.
	Small bool
	Graph *graph
	Table *table
}

// A key explains one colour of a figure.
type key struct{ Class, Label string }

// A bar is a share of its track. One that was not measured has no parts.
type bar struct {
	Label, Note, Value string
	Parts              []part
}

type part struct {
	Class string
	Pct   float64
}

func shareBar(label, note string, pct *float64) bar {
	if pct == nil {
		return bar{Label: label, Note: note, Value: notMeasured}
	}
	return bar{Label: label, Note: note, Value: percent(*pct), Parts: []part{{"main", onTrack(*pct)}}}
}

// document puts a wrong result before a slow one, and the whole run before its parts.
func (r *record) document() document {
	d := document{Version: r.Version, Notes: plainNotes(r.Notes)}
	if r.Mismatch != nil {
		d.Sections = append(d.Sections, r.Mismatch.section())
	}
	if r.Timeline != nil {
		d.Sections = append(d.Sections, r.Timeline.section())
	}
	if r.TRT != nil {
		d.Sections = append(d.Sections, r.TRT.section())
	}
	if r.Ncu != nil {
		d.Sections = append(d.Sections, r.Ncu.section())
	}
	d.Title = "GPU diagnosis"
	if len(d.Sections) == 1 {
		d.Title = d.Sections[0].Title + ": " + phrase.Abridge(d.Sections[0].Name, 80)
	}
	return d
}

// plainNotes is empty if the notes have nothing to show.
func plainNotes(notes string) string {
	notes = withPlainLineEnds(notes)
	if strings.TrimSpace(notes) == "" {
		return ""
	}
	return notes
}

func (o provenance) newSection(id, title, summary string, notes analysis.Notes) *section {
	return &section{
		ID: id, Title: title, Name: shown(filepath.Base(o.Input)), Tone: neutral, Summary: summary,
		NextSteps: slices.Clone(notes.NextSteps), Caveats: slices.Clone(notes.Warnings), Command: o.Command.shellText(),
	}
}

// addFact leaves out a figure that was not measured.
func (s *section) addFact(label, value string) {
	if value != "" {
		s.Facts = append(s.Facts, fact{label, value})
	}
}

// addAction has the next steps refer to the action by its number, where they would repeat it.
func (s *section) addAction(a action) {
	s.Actions = append(s.Actions, a)
	for i, step := range s.NextSteps {
		if a.Do != "" {
			s.NextSteps[i] = strings.Replace(step, a.Do, fmt.Sprintf("Try action %d.", len(s.Actions)), 1)
		}
	}
}

// add leaves out a figure that does not apply.
func (s *section) add(figures ...*figure) {
	for _, f := range figures {
		if f != nil {
			s.Figures = append(s.Figures, f)
		}
	}
}

// noteCut says so in the figure and in the answer if the page has only some of the rows. which says how they were chosen.
func (s *section) noteCut(f *figure, kept, total int, things, which string) {
	if kept < total {
		note := fmt.Sprintf("shows %s of %s %s: %s. %s has them all.", count(kept), count(total), things, which, recordName)
		f.Caption = strings.TrimSpace(f.Caption + " This " + note)
		s.LeftOut = append(s.LeftOut, fmt.Sprintf("%q %s", f.Title, note))
	}
}

func (s *section) noteUnchecked(findings []string) {
	if len(findings) > 0 {
		s.Caveats = append(s.Caveats, "The files lack the numbers to check these, so they are not ruled out: "+strings.Join(findings, ", ")+".")
	}
}

func actionOf(found analysis.Finding) action {
	a := action{ID: found.ID, Title: found.Title, Do: found.Action, Rating: string(found.Confidence) + " confidence"}
	if found.Effort != "" {
		a.Rating += ", " + string(found.Effort) + " effort"
	}
	if found.ImpactPct != nil {
		a.Impact = "may save " + number(*found.ImpactPct) + "%"
	}
	if found.Location != nil {
		a.Places = []string{strings.TrimSpace(placeOf(*found.Location) + "  " + found.Location.Source)}
	}
	a.addDetail("Evidence", evidenceOf(found.Evidence))
	a.addDetail("Normal for", found.ExpectedWhen)
	return a
}

func (a *action) addDetail(label, text string) {
	if text != "" {
		a.Details = append(a.Details, fact{label, text})
	}
}

func placeOf(at analysis.Location) string {
	if at.File != "" {
		return fmt.Sprintf("%s:%d", at.File, at.Line)
	}
	return joined(" ", at.Function, at.Address)
}

func evidenceOf(all []analysis.Evidence) string {
	texts := make([]string, len(all))
	for i, e := range all {
		texts[i] = e.Name + " " + number(e.Value)
		switch {
		case e.Unit == "%":
			texts[i] += "%"
		case e.Unit != "count" && e.Unit != "ratio" && !strings.Contains(strings.ToLower(e.Name), strings.ToLower(e.Unit)):
			texts[i] += " " + e.Unit
		}
	}
	return strings.Join(texts, "; ")
}

// HasEstimates reports whether a reader could be tempted to add savings up.
func (s *section) HasEstimates() bool {
	return len(s.Actions) > 1 && slices.ContainsFunc(s.Actions, func(a action) bool { return a.Impact != "" })
}
