// Package gate reads the user's pass/fail rule and applies it. Nothing here can loosen one.
package gate

import "gpudiag/analysis/internal/tensors/tensordiff"

// Gate is a set of thresholds, all of which have to hold.
type Gate struct {
	// Path is empty for a gate that has only arguments, and SHA256 for one that has nothing.
	Path, SHA256 string
	Thresholds   []Threshold
	EqualNaN     bool
	setsEqualNaN bool
}

// find gives the threshold with that key which holds on every platform, or nil.
func (g *Gate) find(key string) *Threshold {
	for i, threshold := range g.Thresholds {
		if threshold.Key == key && threshold.Platform == "" {
			return &g.Thresholds[i]
		}
	}
	return nil
}

// Tolerance is the rule for each element, if the gate has one. A part that it leaves out is 0.
func (g *Gate) Tolerance() (tolerance tensordiff.Tolerance, set bool) {
	atol := g.find(keyAtol)
	if atol != nil {
		tolerance.Atol = *atol.Limit
	}
	rtol := g.find(keyRtol)
	if rtol != nil {
		tolerance.Rtol = *rtol.Limit
	}
	return tolerance, atol != nil || rtol != nil
}

// CanEvaluate reports whether tensors can show that one of the gate's thresholds holds, given the gate's parameters.
func (g *Gate) CanEvaluate(t Threshold) bool {
	needsMargin := t.Key == keyStableMatch || t.Key == keyUnstableHit
	return t.Checkable() && (!needsMargin || g.find(keyStableMargin) != nil)
}
