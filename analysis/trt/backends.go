package trt

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
)

// maxBackends is how many rows the table of a folder's builds has.
const maxBackends = 12

// A backendTable is a folder's builds side by side, fastest first.
type backendTable struct {
	rows []Backend
	// byLatency is set if the rows are ranked by GPU compute time, which every usable build then has.
	byLatency bool
}

// choose opens the build that the source means. The table is empty unless the source has several.
func (s Source) choose(ctx context.Context) (*build, backendTable, error) {
	sets, err := s.fileSets(ctx)
	if err != nil {
		return nil, backendTable{}, err
	}
	builds := map[string]*build{}
	failures := map[string]error{}
	table := backendTable{byLatency: true}
	for _, set := range sets {
		row := Backend{Label: set.label}
		builds[set.label], failures[set.label] = set.open(s)
		if failures[set.label] != nil {
			row.Problem = phrase.Shorten(failures[set.label].Error(), 200)
		} else if len(sets) > 1 {
			row = builds[set.label].backend()
			table.byLatency = table.byLatency && (row.GPUComputeMs != nil || row.LayerSumMs == nil)
		}
		table.rows = append(table.rows, row)
	}
	slices.SortStableFunc(table.rows, table.compare)
	label := table.rows[0].Label
	if s.Label != "" {
		if _, err := chosen(sets, s.Label); err != nil {
			return nil, backendTable{}, err
		}
		label = s.Label
	}
	if len(sets) == 1 {
		table.rows = nil
	}
	return builds[label], table, failures[label]
}

func (b *build) backend() Backend {
	row := Backend{Label: b.label, Totals: b.totals()}
	if failure := b.failure(); failure != nil {
		row.Problem = phrase.Shorten(failure.sentence(), 200)
	}
	if precisions := b.groupsOf(b.working, func(layer *trtdata.Layer) string { return string(layer.Precision()) }); len(precisions) > 0 {
		row.Precision = precisions[0].Name
	}
	if leads := b.review().leads; len(leads) > 0 {
		row.TopFinding = leads[0].id
	}
	return row
}

func (t backendTable) timeOf(row Backend) *float64 {
	if t.byLatency {
		return row.GPUComputeMs
	}
	return row.LayerSumMs
}

// compare puts the timed builds first, and the unusable ones last.
func (t backendTable) compare(a, b Backend) int {
	rank := func(row Backend) (int, float64) {
		switch time := t.timeOf(row); {
		case row.Problem != "":
			return 2, 0
		case time != nil:
			return 0, *time
		}
		return 1, -float64(row.LayerCount)
	}
	groupA, timeA := rank(a)
	groupB, timeB := rank(b)
	return cmp.Or(groupA-groupB, cmp.Compare(timeA, timeB))
}

func (t backendTable) addTo(answer *Analysis, source Source) {
	if len(t.rows) == 0 {
		return
	}
	answer.Backends = t.rows[:min(len(t.rows), maxBackends)]
	lead := fmt.Sprintf("Of the folder's %d builds, this is about %s", len(t.rows), answer.Label)
	if first, second := t.timeOf(t.rows[0]), t.timeOf(t.rows[1]); first != nil && second != nil && source.Label == "" {
		lead += fmt.Sprintf(", the fastest by %s (%s, against %s for %s)", pick(t.byLatency, "GPU compute time", "layer sum"), ms(*first), ms(*second), t.rows[1].Label)
	}
	answer.Summary = lead + ". " + answer.Summary
	notes := analysis.Notes{
		Warnings:  []string{"The files do not show that the builds have one model, shape and GPU. Their times compare only if they do."},
		NextSteps: []string{"Pass label to analyse another build, or two builds' files to compare_trt to see where they differ."},
	}
	if failed := slices.DeleteFunc(slices.Clone(t.rows), func(row Backend) bool { return row.Problem == "" }); len(failed) > 0 {
		notes.Warnings = append(notes.Warnings, fmt.Sprintf("%d of the builds could not be analysed, such as %s. validate_trt_pair says why.", len(failed), failed[0].Label))
	}
	if len(t.rows) > maxBackends {
		notes.Warnings = append(notes.Warnings, fmt.Sprintf("backends lists the first %d. validate_trt_pair lists every label.", maxBackends))
	}
	answer.Warnings = append(answer.Warnings, notes.Warnings...)
	answer.NextSteps = append(answer.NextSteps, notes.NextSteps...)
}
