package report

import (
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/ncu"
)

const (
	// maxBars is what a reader takes in at a glance.
	maxBars = 8
	// maxHotspots is far into the lines that have a sample or two.
	maxHotspots = 200
)

func (r *ncuRecord) section() *section {
	s := r.newSection("ncu", "Kernel", r.Summary, r.Notes)
	launch := r.Kernel
	s.Name, s.Verdict = shown(launch.Name), boundBy(launch.Class, launch.Limiter)
	switch {
	case r.Healthy == nil:
	case *r.Healthy:
		s.Tone = good
	default:
		s.Tone = caution
	}
	s.addFact("Duration under ncu", optional(launch.DurationUS, microseconds))
	s.addFact("GPU", r.Device.Name)
	if r.Device.Name == "" {
		s.addFact("Compute capability", r.Device.ComputeCapability)
	}
	s.addFact("Grid", extent(launch.Grid))
	s.addFact("Block", extent(launch.Block))
	s.addFact("Achieved occupancy", optional(r.Dimensions.Occupancy.AchievedPct, percent))
	s.addFact("Confidence", string(launch.Confidence))
	s.Lead = &figure{Title: "Speed of light", Caption: "Each side's busiest unit, as a share of its peak.", Bars: []bar{
		shareBar("Compute (SM)", "", launch.SMPct), shareBar("Memory", "", launch.MemoryPct), shareBar("DRAM", "", launch.DRAMPct),
	}}
	for _, found := range r.Findings {
		s.addAction(actionOf(found))
	}
	s.noteUnchecked(r.NotChecked)
	s.add(r.units(), r.stalls(), roofline(r.Dimensions.Roofline), r.hotspots(s), r.series(), r.readings(), r.kernels(s), r.nvidiaRules())
	return s
}

// boundBy words a class as a verdict.
func boundBy(class analysis.Class, limiter string) string {
	verdict := string(class)
	if !slices.Contains([]analysis.Class{analysis.Unknown, analysis.Balanced, analysis.Underfilled}, class) {
		verdict += "-bound"
	}
	if limiter != "" {
		verdict += " (" + limiter + ")"
	}
	return verdict
}

func extent(sizes []uint64) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(sizes), "[]"), " ", " × ")
}

func lacking(d ncu.Dimension) string {
	if d.MissingSection == "" {
		return d.Reading
	}
	return d.Reading + " It needs ncu's " + d.MissingSection + " section."
}

func (r *ncuRecord) units() *figure {
	f := &figure{Title: "Busiest units", Half: true}
	for _, unit := range first(r.Units, maxBars) {
		f.Bars = append(f.Bars, shareBar(phrase.Capitalize(strings.TrimPrefix(unit.Name, "the ")), "", &unit.PeakPct))
	}
	f.Caption = "The parts of the speed-of-light figures, each as a share of its own peak."
	if len(f.Bars) == 0 {
		f.Caption = ""
		f.Missing = "The file does not break the speed-of-light figures down."
	}
	return f
}

func (r *ncuRecord) stalls() *figure {
	f := &figure{Title: "Warp stalls", Half: true, Caption: lacking(r.Dimensions.Stalls.Dimension)}
	const shownReasons = 6
	rest := 0.0
	for i, stall := range r.Stalls {
		if i >= shownReasons {
			rest += stall.SharePct
		} else if stall.SharePct > 0 {
			f.Bars = append(f.Bars, shareBar(stall.Reason, "Warps "+stall.Meaning, &stall.SharePct))
		}
	}
	if rest > 0 {
		f.Bars = append(f.Bars, shareBar("Other reasons", "", &rest))
	}
	if len(f.Bars) == 0 {
		f.Caption, f.Missing = "", f.Caption
	}
	return f
}

func (r *ncuRecord) hotspots(s *section) *figure {
	const title = "Hot source lines"
	switch {
	case r.TotalSamples == nil:
		return &figure{Title: title, Missing: "The file has no stall samples by address. They need a .ncu-rep with ncu's SourceCounters section."}
	case len(r.Hotspots) == 0:
		return &figure{Title: title, Missing: "The launch ended before a warp was sampled."}
	}
	t := table{Columns: []column{{"Place", wordColumn}, {"Source", nameColumn}, {"Samples", numberColumn}, {"Stalled on", proseColumn}}}
	for _, spot := range first(r.Hotspots, maxHotspots) {
		var reasons []string
		for _, stall := range first(spot.Stalls, 2) {
			reasons = append(reasons, fmt.Sprintf("%s %.0f%%", stall.Reason, stall.SharePct))
		}
		t.addRow(textCell(phrase.Abridge(placeOf(spot.Location), 48)), textCell(shown(spot.Source)), shareCell(spot.SharePct, r.Hotspots[0].SharePct), textCell(strings.Join(reasons, ", ")))
	}
	f := t.figure(title, "Where warps were found, in "+counted(*r.TotalSamples, "sample", "samples")+".")
	if r.Hotspots[0].File == "" {
		f.Caption += " Code without line info is listed by address: build with -lineinfo."
	}
	s.noteCut(f, len(t.Rows), len(r.Hotspots), "places", "those with the most samples")
	return f
}

func (r *ncuRecord) readings() *figure {
	d := r.Dimensions
	t := table{Columns: []column{{"Aspect", wordColumn}, {"Reading", proseColumn}}}
	t.addRow(textCell("Occupancy"), textCell(lacking(d.Occupancy.Dimension)))
	t.addRow(textCell("Block balance"), textCell(lacking(d.BlockBalance.Dimension)))
	t.addRow(textCell("Memory"), textCell(lacking(d.Memory.Dimension)))
	t.addRow(textCell("Tensor cores"), textCell(lacking(d.TensorCores.Dimension)))
	return t.figure("Other readings", "")
}

func (r *ncuRecord) kernels(s *section) *figure {
	if len(r.Kernels) < 2 {
		return nil
	}
	t := table{Columns: []column{{"ID", numberColumn}, {"Kernel", nameColumn}, {"Launches", numberColumn}, {"Total", numberColumn}, {"Share", numberColumn}, {"Class", wordColumn}}}
	for _, k := range first(r.Kernels, maxRows) {
		t.addRow(idCell(k.ID), textCell(shown(k.Name)), countCell(k.LaunchCount), numberCell(k.TotalUS, microseconds),
			shareCell(k.SharePct, r.Kernels[0].SharePct), textCell(joined(", ", string(k.Class), k.Limiter)))
	}
	f := t.figure("Kernels in the capture", "Shares are of the captured launches, which may be few of the program's. ID and class are those of a kernel's longest launch.")
	s.noteCut(f, len(t.Rows), len(r.Kernels), "kernels", "those with the most time")
	return f
}

func (r *ncuRecord) nvidiaRules() *figure {
	t := table{Columns: []column{{"Rule", wordColumn}, {"Message", proseColumn}, {"Its estimate", numberColumn}}}
	for _, rule := range first(r.NvidiaRules, maxRows) {
		t.addRow(textCell(rule.Rule), textCell(rule.Message), numberCell(rule.KernelSpeedupPct, percent))
	}
	return t.figure("Advice that ncu stored", "This is NVIDIA's, and no part of the verdict. Its estimates do not add up.")
}
