package report

import (
	"cmp"
	"fmt"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/trt"
)

func (r *trtRecord) section() *section {
	s := r.newSection("trt", "TensorRT engine", r.Summary, r.Notes)
	s.Name = shown(cmp.Or(r.Label, s.Name))
	if r.Model != nil && r.Model.Name != "" {
		s.Name = shown(r.Model.Name)
	}
	s.Verdict, s.Tone = r.verdict()
	s.addFact("GPU compute, median", optional(r.GPUComputeMs, milliseconds))
	if r.Latency != nil {
		s.addFact("Latency, median", optional(r.Latency.TotalMs, milliseconds))
		s.addFact("Enqueue, median", optional(r.Latency.EnqueueMs, milliseconds))
	}
	s.addFact("Sum of layer times", optional(r.LayerSumMs, milliseconds))
	s.addFact("Layers", ifAny(r.LayerCount))
	s.addFact("In reformats", optional(r.ReformatPct, percent))
	s.addFact("TensorRT", r.Version)
	s.addFact("GPU", r.GPU)
	for _, found := range r.Findings {
		a := actionOf(found.Finding)
		a.addDetail("Hypothesis", found.Hypothesis)
		for _, layer := range found.Layers {
			a.Places = append(a.Places, joined("  ", layer.Name, optional(layer.AvgMs, milliseconds)))
		}
		s.addAction(a)
	}
	s.Cleared = r.AlreadyGood
	s.noteUnchecked(r.NotChecked)
	s.add(r.buildErrors(), r.backends())
	if len(r.Layers) == 0 {
		s.add(&figure{Title: "Layers", Missing: "The files list no layers. They need trtexec's --exportLayerInfo and --exportProfile."})
		return s
	}
	s.Lead = r.breakdown("operation", r.ByOperation)
	drawing := r.graphFigure(s)
	s.add(r.breakdown("type", r.ByType), r.breakdown("precision", r.ByPrecision), drawing, r.layerTable(s, drawing.Graph))
	return s
}

func (r *trtRecord) verdict() (string, tone) {
	switch {
	case r.Failure != nil:
		return "failed", bad
	case r.Class == analysis.Launch || r.Class == analysis.Transfer:
		return boundBy(r.Class, ""), caution
	case len(r.Findings) > 0:
		return "first lead: " + spaced(r.Findings[0].ID), caution
	}
	return "no finding", neutral
}

func (r *trtRecord) isTimed() bool { return r.LayerSumMs != nil }

// breakdown counts layers where there are no times, and says so.
func (r *trtRecord) breakdown(by string, groups []trt.Group) *figure {
	f := &figure{Title: "Time by " + by, Half: true}
	if !r.isTimed() {
		f.Title = "Layers by " + by
		f.Caption = "There are no layer times, so these are counts."
	}
	for _, group := range groups {
		b := shareBar(group.Name, joined(", ", counted(group.Count, "layer", "layers"), optional(group.TimeMs, milliseconds)), group.SharePct)
		if !r.isTimed() {
			b.Note, b.Value, b.Parts = "", count(group.Count), []part{{"main", onTrack(100 * float64(group.Count) / float64(len(r.Layers)))}}
		}
		f.Bars = append(f.Bars, b)
	}
	if len(groups) == 0 {
		f.Caption = ""
		f.Missing = "The files do not give the layers' " + by + ". That needs layer info from a build with --profilingVerbosity=detailed."
	}
	return f
}

// slowestFirst puts the layers without a time last.
func slowestFirst(layers []trt.LinkedLayer) []*trt.LinkedLayer {
	ranked := make([]*trt.LinkedLayer, len(layers))
	for i := range layers {
		ranked[i] = &layers[i]
	}
	timeOf := func(layer *trt.LinkedLayer) float64 {
		if layer.AvgMs == nil {
			return -1
		}
		return *layer.AvgMs
	}
	slices.SortStableFunc(ranked, func(a, b *trt.LinkedLayer) int { return cmp.Compare(timeOf(b), timeOf(a)) })
	return ranked
}

func (r *trtRecord) layerTable(s *section, drawn *graph) *figure {
	t := table{Columns: []column{
		{"ID", numberColumn}, {"Layer", nameColumn}, {"Time", numberColumn}, {"Share", numberColumn},
		{"Type", wordColumn}, {"Operation", wordColumn}, {"Precision", wordColumn}, {"Output", wordColumn},
	}}
	ranked := first(slowestFirst(r.Layers), maxRows)
	for _, layer := range ranked {
		t.addRow(idCell(layer.ID), cell{Text: shown(layer.Name), Link: drawn.linkTo(layer.ID)}, numberCell(layer.AvgMs, milliseconds), shareCell(layer.SharePct, ranked[0].SharePct),
			textCell(layer.Type), textCell(layer.Operation), textCell(layer.Precision), textCell(layer.Output))
	}
	caption := "Average times under the profiler, which adds a cost to each layer."
	which := "the slowest"
	if !r.isTimed() {
		caption = "In execution order. There are no layer times."
		which = "the first"
	}
	f := t.figure("Layers", caption)
	s.noteCut(f, len(ranked), len(r.Layers), "layers", which)
	return f
}

func (r *trtRecord) backends() *figure {
	t := table{Columns: []column{
		{"Build", nameColumn}, {"GPU compute", numberColumn}, {"Layer sum", numberColumn}, {"Precision", wordColumn}, {"Top finding", wordColumn}, {"Problem", proseColumn},
	}}
	for _, b := range r.Backends {
		t.addRow(textCell(b.Label), numberCell(b.GPUComputeMs, milliseconds), numberCell(b.LayerSumMs, milliseconds), textCell(b.Precision), textCell(spaced(b.TopFinding)), textCell(b.Problem))
	}
	return t.figure("Builds in the folder", fmt.Sprintf("The rest of this report is about %s.", r.Label))
}

func (r *trtRecord) buildErrors() *figure {
	if r.Failure == nil {
		return nil
	}
	t := table{Columns: []column{{"Message", nameColumn}}}
	for _, message := range r.Failure.Errors {
		t.addRow(textCell(message))
	}
	return t.figure("The log's first errors", "")
}
