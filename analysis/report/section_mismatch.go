package report

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/mismatch"
)

var verdictTones = map[mismatch.Verdict]tone{mismatch.Match: good, mismatch.PartialMatch: caution, mismatch.Mismatch: bad}

func (r *mismatchRecord) section() *section {
	s := r.newSection("mismatch", "Output comparison", r.Summary, r.Notes)
	// Every dump is called candidate or outputs, so its folder says more.
	s.Name = shown(phrase.PathEnd(filepath.ToSlash(filepath.Clean(r.Input)), 2))
	s.Verdict, s.Tone = spaced(string(r.Verdict)), cmp.Or(verdictTones[r.Verdict], neutral)
	s.addFact("Tensors compared", count(r.Compared))
	s.addFact("Failing", optional(r.Failing, count))
	if r.FirstBoundary != nil {
		s.addFact("First to fail", labelOf(*r.FirstBoundary))
	}
	if r.Origin != nil {
		s.addFact("Error begins at", labelOf(r.Origin.Boundary))
	}
	s.addFact("Gate", r.gateRule())
	if r.Logits != nil {
		s.addFact("Top tokens agree", percent(r.Logits.Top1AgreementPct))
	}
	if r.Cause != nil {
		s.addAction(r.causeAction())
	}
	if len(r.RuledOut) > 0 {
		s.Cleared = []string{"Tested at the origin, and ruled out: " + spaced(strings.Join(r.RuledOut, ", ")) + "."}
	}
	for _, left := range r.NotChecked {
		s.Caveats = append(s.Caveats, "Not checked: "+left)
	}
	if r.Gate != nil && slices.Contains(r.Command, "--gate") {
		s.Command += fmt.Sprintf("\n# The gate file's SHA-256: %s", r.Gate.SHA256)
	}
	s.Lead = r.errorFigure(relativeError)
	if r.Verdict != mismatch.NoGate {
		s.add(s.Lead)
		s.Lead = r.errorFigure(gateRatio)
	}
	s.add(r.tensorTable(s))
	return s
}

func labelOf(b mismatch.Boundary) string {
	if b.Step == nil {
		return shown(b.Name)
	}
	return fmt.Sprintf("%s at step %d", shown(b.Name), *b.Step)
}

func (r *mismatchRecord) gateRule() string {
	if r.Gate == nil {
		return "none given"
	}
	named := func(name string, limit *float64) string {
		return optional(limit, func(value float64) string { return fmt.Sprint(name, " ", value) })
	}
	return joined(", ", named("atol", r.Gate.Atol), named("rtol", r.Gate.Rtol), named("cosine", r.Gate.Cosine), phrase.List(r.Gate.Thresholds, 3))
}

func (r *mismatchRecord) causeAction() action {
	a := action{ID: r.Cause.ID, Title: r.Cause.Explanation, Do: r.Cause.Fix, Rating: string(r.Cause.Confidence) + " confidence"}
	if r.Origin != nil {
		a.Places = []string{labelOf(r.Origin.Boundary)}
		if r.Origin.Node != nil {
			a.Places[0] += "  made by " + joined(" node ", r.Origin.Node.Op, r.Origin.Node.Name)
		}
		a.addDetail("Not dumped before it", strings.Join(r.Origin.UndumpedBefore, ", "))
	}
	a.addDetail("Evidence", evidenceOf(r.Cause.Evidence))
	a.addDetail("Stage", spaced(r.Cause.Stage))
	a.addDetail("Not tested", strings.Join(r.Cause.NotRun, "; "))
	return a
}

// landmarks are the positions that a reader looks for: the origin, and the first boundary.
func (r *mismatchRecord) landmarks() (positions []int) {
	if r.Origin != nil {
		positions = append(positions, r.Origin.Index)
	}
	if r.FirstBoundary != nil {
		positions = append(positions, r.FirstBoundary.Index)
	}
	return positions
}

// nearLandmarks keeps so many tensors, in execution order. Without landmarks they are the first.
func (r *mismatchRecord) nearLandmarks(most int) []mismatch.Boundary {
	marks := r.landmarks()
	distance := func(b mismatch.Boundary) int {
		nearest := len(r.Boundaries)
		for _, mark := range marks {
			nearest = min(nearest, max(b.Index-mark, mark-b.Index))
		}
		return nearest
	}
	kept := first(slices.SortedStableFunc(slices.Values(r.Boundaries), func(a, b mismatch.Boundary) int { return distance(a) - distance(b) }), most)
	slices.SortFunc(kept, func(a, b mismatch.Boundary) int { return a.Index - b.Index })
	return kept
}

func (r *mismatchRecord) tensorTable(s *section) *figure {
	t := table{Columns: []column{
		{"#", numberColumn}, {"Tensor", nameColumn}, {"Step", numberColumn}, {"Status", wordColumn},
		{"× gate", numberColumn}, {"Relative L2", numberColumn}, {"Largest error", numberColumn}, {"Cosine", numberColumn},
	}}
	marks := r.landmarks()
	for i, b := range r.nearLandmarks(maxRows) {
		status := cell{Text: b.Status, Class: b.Status}
		step := cell{}
		if r.Origin != nil && b.Index == r.Origin.Index {
			status.Text += ", origin"
		}
		if len(marks) > 0 && b.Index == marks[0] {
			const before = 3
			t.briefFrom = max(i-before, 0)
		}
		if b.Step != nil {
			step = idCell(*b.Step)
		}
		t.addRow(idCell(b.Index), textCell(shown(b.Name)), step, status, numberCell(b.GateRatio, number), numberCell(b.RelativeL2, number), numberCell(b.MaxAbsError, number),
			numberCell(b.Cosine, func(cosine float64) string { return strconv.FormatFloat(cosine, 'f', -1, 64) }))
	}
	f := t.figure("Tensors", "In execution order. The figures cover the values that are finite on both sides.")
	which := "the first"
	if len(marks) > 0 {
		which = "those nearest the origin and the first failure"
	}
	s.noteCut(f, len(t.Rows), len(r.Boundaries), "tensors", which)
	return f
}
