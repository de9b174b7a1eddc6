package mismatch

import (
	"fmt"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/tensors/cause"
)

// diagnose finds the origin and its cause, and writes the answer.
func (c *comparison) diagnose() error {
	for _, b := range c.boundaries {
		c.answer.All = append(c.answer.All, c.describe(b))
	}
	first := firstOf(c.boundaries, (*boundary).fails)
	origin, err := c.findOrigin(first)
	if err != nil {
		return err
	}
	if first != nil {
		c.answer.FirstBoundary = new(c.answer.All[first.position].shortened())
	}
	switch {
	case origin != nil && c.passed():
		c.warnOfPassingFault(origin)
	case origin != nil:
		c.describeOrigin(origin, first)
	}
	c.answer.Boundaries = c.answer.All
	c.summarise(first, origin)
	return nil
}

func (c *comparison) passed() bool {
	return c.answer.Verdict == Match || c.answer.Verdict == PartialMatch
}

// isFault reports whether the error is surely no rounding.
func (l *lead) isFault() bool {
	return l != nil && l.rise >= strongRise && (l.finding.Structured() || l.own.norm >= grossError)
}

// warnOfPassingFault speaks up where the gate lets a fault through.
func (c *comparison) warnOfPassingFault(l *lead) {
	if l.isFault() {
		c.warn(fmt.Sprintf("The gate passes an error at %s that is no rounding (%s). %s%s", c.label(l.key), l.finding.ID, l.finding.Explanation, needsReview))
	}
}

func (c *comparison) describeOrigin(l *lead, first *boundary) {
	undumped := c.undumpedBefore(l.boundary)
	c.answer.Origin = &Origin{
		Boundary: c.answer.All[l.position].shortened(), Shape: l.Reference.Shape, CandidatePrecision: l.stats.CandidatePrecision.Name,
		InheritedL2: figure(l.inherited.norm), Node: c.describeNode(l.boundary),
	}
	for _, name := range undumped[:min(len(undumped), namesListed)] {
		c.answer.Origin.UndumpedBefore = append(c.answer.Origin.UndumpedBefore, shortName(name))
	}
	finding := l.finding
	c.answer.RuledOut = finding.RuledOut
	c.answer.Cause = &Cause{
		ID: finding.ID, Confidence: finding.Confidence, Stage: c.stageOf(l), Explanation: finding.Explanation, Evidence: finding.Evidence, Fix: finding.Fix, NotRun: finding.NotRun,
	}
	if len(finding.RuledOut) > 0 && !finding.Structured() && c.hiddenBefore(l.boundary) {
		c.warn("ruled_out holds for this tensor only. Any of those faults in a tensor before it that was not compared would have lost its form by here.")
	}
	if c.answer.Order == naturalOrder && len(c.reference.names) > 1 && finding.Confidence == analysis.High {
		c.answer.Cause.Confidence = analysis.Medium
	}
	if op := c.opOf(l.boundary); l.inherited.norm > 0 && slices.Contains(deciders, op) {
		c.warn(fmt.Sprintf("The origin is made by %s, which turns the smallest difference in its inputs into a whole one, so it may be only their rounding that shows.", op))
	}
	if first != nil && c.reviewTightness(first) && finding.ID == cause.PrecisionDrift && first.own.norm <= strongRise*first.stats.Roundoff() {
		c.answer.Cause.Stage = cause.Contract
		c.answer.Cause.Fix = "If this tensor has to meet the gate, compute and dump it in a finer precision. Otherwise take the evidence in warnings to the gate's owner."
	}
	c.answer.NextSteps = slices.Insert(c.answer.NextSteps, 0, c.answer.Cause.Fix+" Then dump again, and compare under the same gate.")
	if l.rise > 0 {
		c.suggestMoreTensors(l.boundary)
		c.warnOfUndumpedInputs(l.boundary)
	} else if first != nil && finding.Confidence == analysis.Low {
		c.suggestMoreTensors(first)
	}
}

// warnOfUndumpedInputs recalls the commonest fault of all, where the dumps cannot rule it out.
func (c *comparison) warnOfUndumpedInputs(b *boundary) {
	name, known := c.graphNames[b.name]
	if !known || b.step != c.boundaries[0].step { // the first step would have shown other data
		return
	}
	var inputs []string
	c.graph.Upstream(name, func(above string) bool {
		hidden := c.boundaryAt(above, b.step) == nil
		if hidden && c.graph.NodeOf(above) == nil {
			inputs = append(inputs, above)
		}
		return hidden
	})
	if len(inputs) > 0 {
		c.warn("Nothing was compared between the origin and the model's input (" + listNames(inputs) + "), so the two sides may have been fed different data. Dump the input too.")
	}
}

func (b *boundary) status() string {
	switch {
	case b.fails():
		return Fails
	case b.outcome.Checked:
		return Passes
	}
	return Unchecked
}

func (c *comparison) describe(b *boundary) Boundary {
	row := Boundary{Name: b.name, Step: c.stepOf(b.key), Index: b.position, CandidateName: c.candidateNames[b.name], Status: b.status(), Failure: b.outcome.Failure}
	if b.stats.Finite > 0 {
		row.MaxAbsError, row.RelativeL2 = figure(b.stats.MaxError), figure(b.stats.RelativeL2())
	}
	if b.stats.Finite > 0 && !b.stats.Integer {
		row.Cosine = closeToOne(b.stats.Cosine())
	}
	if b.outcome.Ratio != nil {
		row.GateRatio = figure(*b.outcome.Ratio)
	}
	return row
}

func (b Boundary) shortened() Boundary {
	b.Name, b.CandidateName = shortName(b.Name), shortName(b.CandidateName)
	return b
}
