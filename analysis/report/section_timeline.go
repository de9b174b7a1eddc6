package report

import (
	"fmt"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/timeline"
)

// maxSplits is how many ranks or devices get a bar of their own.
const maxSplits = 128

// activities are the parts of a timeline.Split, in its order.
var activities = []key{{"main", "Kernels"}, {"third", "Exposed communication"}, {"second", "Copies"}, {"idle", "Idle"}}

func sharesOf(split timeline.Split) []*float64 {
	return []*float64{split.KernelPct, split.CommunicationPct, split.CopyPct, split.IdlePct}
}

func (r *timelineRecord) section() *section {
	s := r.newSection("timeline", "Timeline", r.Summary, r.Notes)
	s.Verdict = boundBy(r.Class, r.Limiter)
	if r.Class == analysis.Kernel {
		s.Verdict = "time in kernels"
	}
	for _, found := range r.Findings {
		s.addAction(actionOf(found))
		s.Tone = caution
	}
	if r.Window != nil {
		s.addFact("Time judged", milliseconds(r.Window.DurationMS))
		s.addFact("GPU idle", optional(r.Window.IdlePct, percent))
		s.Lead = r.windowSplit()
	}
	s.addFact("Kernels traced", count(r.KernelCount))
	s.addFact("Graph launches", ifAny(r.GraphLaunchCount))
	for _, device := range r.Devices {
		if r.Window != nil && device.ID == r.Window.Device {
			s.addFact("GPU", device.Name)
		}
	}
	s.addFact("Confidence", string(r.Confidence))
	s.add(r.stripFigure(s), r.rankSplits(), r.deviceSplits(), r.idleCauses(), r.kernels(s), r.apiCalls(), r.ranges(), r.copies(), r.gaps())
	return s
}

func (r *timelineRecord) windowSplit() *figure {
	f := &figure{Title: "Where the GPU's time goes", Caption: "Each instant of the judged time counts once."}
	for i, pct := range sharesOf(r.Window.Split) {
		b := shareBar(activities[i].Label, "", pct)
		if pct != nil {
			b.Parts[0].Class = activities[i].Class
		}
		f.Bars = append(f.Bars, b)
	}
	return f
}

func splitBar(label string, class analysis.Class, split timeline.Split) bar {
	b := bar{Label: label, Note: string(class), Value: notMeasured}
	for i, pct := range sharesOf(split) {
		if pct != nil {
			b.Parts, b.Value = append(b.Parts, part{activities[i].Class, onTrack(*pct)}), optional(split.KernelPct, percent)
		}
	}
	return b
}

func (r *timelineRecord) rankSplits() *figure {
	if len(r.Ranks) < 2 {
		return nil
	}
	f := &figure{Title: "Ranks", Caption: "Each rank's own window. The figure is its share in kernels.", Legend: activities}
	for _, rank := range first(r.Ranks, maxSplits) {
		label := fmt.Sprint("Rank ", rank.Rank)
		if r.Straggler != nil && r.Straggler.Rank != nil && *r.Straggler.Rank == rank.Rank {
			label += ", the straggler"
		}
		f.Bars = append(f.Bars, splitBar(label, rank.Class, rank.Split))
	}
	if len(f.Bars) < r.Total {
		f.Caption += fmt.Sprintf(" These are the first %d of %s; analyze_timeline with offset %[1]d gives the next.", len(f.Bars), count(r.Total))
	}
	if r.Rank != nil {
		f.Caption += fmt.Sprintf(" The other figures are about rank %d.", *r.Rank)
	}
	return f
}

func (r *timelineRecord) deviceSplits() *figure {
	if len(r.Devices) < 2 {
		return nil
	}
	f := &figure{Title: "Devices", Caption: "In the judged time. The figure is the share in kernels.", Legend: activities}
	for _, device := range first(r.Devices, maxSplits) {
		f.Bars = append(f.Bars, splitBar(fmt.Sprint("Device ", device.ID), device.Class, device.Split))
	}
	return f
}

func (r *timelineRecord) idleCauses() *figure {
	if len(r.Idle) == 0 {
		return nil
	}
	f := &figure{Title: "Why the GPU is idle", Caption: "By what the host was doing, as shares of the judged time."}
	for _, idle := range r.Idle {
		note := milliseconds(idle.IdleMS)
		if where := joined(" and ", idle.Call, idle.Range); where != "" {
			note += ", most in " + where
		}
		b := shareBar(phrase.Capitalize(idle.Cause), note, &idle.SharePct)
		b.Parts[0].Class = "idle"
		f.Bars = append(f.Bars, b)
	}
	return f
}

// ranking makes a figure of the top of one of the analysis's lists.
func ranking(t table, title, list, caption string) *figure {
	return t.figure(title, strings.TrimSpace(fmt.Sprintf("%s analyze_timeline with list %s pages through them all.", caption, list)))
}

func (r *timelineRecord) kernels(s *section) *figure {
	t := table{Columns: []column{{"Kernel", nameColumn}, {"Total", numberColumn}, {"Share", numberColumn}, {"Launches", numberColumn}, {"Mean", numberColumn}}}
	for _, k := range first(r.TopKernels, maxRows) {
		t.addRow(textCell(shown(k.Name)), numberCell(&k.TotalMS, milliseconds), shareCell(&k.SharePct, &r.TopKernels[0].SharePct), countCell(k.LaunchCount), numberCell(&k.MeanUS, microseconds))
	}
	const title, caption = "Top kernels", "Shares are of the kernel time in the judged window."
	switch {
	case r.List != "top_kernels":
		return ranking(t, title, "top_kernels", caption)
	case len(r.TopKernels) < r.Total:
		return ranking(t, title, "top_kernels", fmt.Sprintf("%s These are %s of %s;", caption, count(len(t.Rows)), count(r.Total)))
	}
	f := t.figure(title, caption)
	s.noteCut(f, len(t.Rows), len(r.TopKernels), "kernels", "those with the most time")
	return f
}

func (r *timelineRecord) apiCalls() *figure {
	t := table{Columns: []column{{"Call", nameColumn}, {"Total", numberColumn}, {"Count", numberColumn}, {"Mean", numberColumn}}}
	for _, call := range first(r.APICalls, maxRows) {
		t.addRow(textCell(shown(call.Name)), numberCell(&call.TotalMS, milliseconds), countCell(call.Count), numberCell(&call.MeanUS, microseconds))
	}
	return ranking(t, "Top API calls", "api_calls", "A long wait while the GPU works costs nothing.")
}

func (r *timelineRecord) ranges() *figure {
	t := table{Columns: []column{{"Range", nameColumn}, {"Count", numberColumn}, {"On the host", numberColumn}, {"Its kernels", numberColumn}}}
	for _, named := range first(r.Ranges, maxRows) {
		t.addRow(textCell(shown(named.Name)), countCell(named.Count), numberCell(&named.HostMS, milliseconds), numberCell(named.KernelMS, milliseconds))
	}
	return ranking(t, "Top ranges", "ranges", "Ranges nest, so their times do not add up.")
}

func (r *timelineRecord) copies() *figure {
	t := table{Columns: []column{{"Kind", wordColumn}, {"Memory", wordColumn}, {"Count", numberColumn}, {"Total", numberColumn}, {"GB/s", numberColumn}}}
	for _, c := range first(r.Copies, maxRows) {
		t.addRow(textCell(spaced(c.Kind)), textCell(c.Memory), countCell(c.Count), numberCell(&c.TotalMS, milliseconds), numberCell(c.GBPerS, number))
	}
	return ranking(t, "Top copies", "copies", "Small copies cannot reach a link's speed.")
}

func (r *timelineRecord) gaps() *figure {
	t := table{Columns: []column{{"At (ms)", numberColumn}, {"Length", numberColumn}, {"Cause", wordColumn}, {"The host was in", nameColumn}}}
	for _, gap := range first(r.Gaps, maxRows) {
		at := numberCell(&gap.AtMS, func(ms float64) string { return fmt.Sprintf("%.3f", ms) })
		t.addRow(at, numberCell(&gap.DurationMS, milliseconds), textCell(spaced(gap.Cause)), textCell(shown(joined(", ", gap.Call, gap.Range))))
	}
	return ranking(t, "Longest gaps", "gaps", "Stretches in which the GPU did nothing.")
}
