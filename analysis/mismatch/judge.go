package mismatch

import (
	"cmp"
	"fmt"
	"slices"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/tensors/gate"
)

// judge applies the gate and gives the verdict.
func (c *comparison) judge() error {
	c.assignRoles()
	var present gate.Role
	for _, b := range c.boundaries {
		b.outcome = c.gate.Judge(&b.stats, b.roles)
		if !b.Reference.DType.Integer() {
			present |= b.roles
		}
	}
	skipped, err := c.judgeLogits()
	if err != nil {
		return err
	}
	c.answer.Compared = len(c.boundaries)
	c.answer.Total = len(c.boundaries)
	if !c.echoGate(present|gate.Any, skipped) {
		c.answer.Verdict = NoGate
		for _, b := range c.boundaries {
			b.outcome = gate.Outcome{}
		}
		return nil
	}
	failing := 0
	var unchecked []string
	for _, b := range c.boundaries {
		if b.fails() {
			failing++
		} else if !b.outcome.Checked {
			unchecked = append(unchecked, c.label(b.key))
		}
	}
	if len(unchecked) > 0 {
		c.leftUnchecked(fmt.Sprintf("No threshold applies to %s: %s.", phrase.Count(len(unchecked), "tensor that differs", "tensors that differ"), listNames(unchecked)))
	}
	c.answer.Failing = &failing
	switch {
	case failing > 0:
		c.answer.Verdict = Mismatch
	case len(c.answer.NotChecked) > 0:
		c.answer.Verdict = PartialMatch
	default:
		c.answer.Verdict = Match
	}
	c.reviewGate()
	return nil
}

// echoGate writes the gate into the answer, and reports whether any threshold could be applied.
// skipped lists the keys over rows of logits that could not.
func (c *comparison) echoGate(present gate.Role, skipped []string) (applied bool) {
	if c.gate.SHA256 == "" {
		return false
	}
	echo := &Gate{Source: cmp.Or(c.gate.Path, "arguments"), SHA256: c.gate.SHA256, EqualNaN: c.gate.EqualNaN}
	simple := map[string]**float64{"atol": &echo.Atol, "rtol": &echo.Rtol, "cosine": &echo.Cosine}
	var foreign, homeless, platforms []string
	for _, t := range c.gate.Thresholds {
		if t.FromArgument && c.gate.Path != "" {
			echo.Tightened = append(echo.Tightened, t.String())
		}
		switch {
		case t.Platform != "":
			platforms = append(platforms, t.String())
		case !t.Checkable():
			foreign = append(foreign, t.String())
		case t.Parameter():
			echo.Thresholds = append(echo.Thresholds, t.String())
		case t.Role()&present == 0 || slices.Contains(skipped, t.Key):
			homeless = append(homeless, fmt.Sprintf("%v (for %v)", t, t.Role()))
		case simple[t.Key] != nil:
			*simple[t.Key] = t.Limit
			applied = true
		default:
			echo.Thresholds = append(echo.Thresholds, fmt.Sprintf("%v, on %s", t, c.subjectOf(t.Role())))
			applied = true
		}
	}
	const keysListed = 16
	for _, group := range []struct {
		lead string
		keys []string
	}{{"Thresholds that tensors cannot show, or whose meaning is not known here", foreign}, {"Thresholds that these dumps give no way to evaluate", homeless}, {"Overrides for one platform", platforms}} {
		if len(group.keys) > 0 {
			c.leftUnchecked(group.lead + ": " + phrase.List(group.keys, keysListed) + ".")
		}
	}
	c.answer.Gate = echo
	return applied
}

func (c *comparison) subjectOf(role gate.Role) string {
	if name := c.holders[role]; name != "" {
		return shortName(name)
	}
	if role == gate.Output && c.graph == nil {
		return "every tensor, since only the model can tell the outputs"
	}
	return role.String()
}
