package gate

import (
	"fmt"
	"math"

	"gpudiag/analysis/internal/answer/phrase"
)

// These bound what a threshold's text takes from the file.
const (
	maxKeyCharacters   = 60
	maxValueCharacters = 40
)

// Threshold is one key of a gate.
type Threshold struct {
	Key string
	// Text is the value as written, and Limit the number if it is one.
	Text  string
	Limit *float64
	// Platform is set for an override that holds on that platform only.
	Platform string
	// FromArgument marks a threshold that the call set or tightened.
	FromArgument bool
	definition
}

// Checkable reports whether tensors alone can show that the threshold holds.
func (t Threshold) Checkable() bool { return t.metric != nil && t.Platform == "" }

// Role is the tensors that a checkable threshold applies to.
func (t Threshold) Role() Role { return t.role }

// OverRows reports whether the threshold is about all steps' logits together.
func (t Threshold) OverRows() bool { return t.Checkable() && t.metric.of == nil && t.role == Logits }

// Parameter reports whether the key only steers other thresholds.
func (t Threshold) Parameter() bool { return t.Key == keyStableMargin }

// appliesTo reports whether the threshold bounds one figure of a tensor with those roles.
func (t Threshold) appliesTo(roles Role) bool {
	return t.Checkable() && t.metric.of != nil && t.role&roles != 0
}

// Meaning says what the threshold bounds, if it is known here.
func (t Threshold) Meaning() string {
	switch {
	case t.metric == nil:
		return ""
	case t.Key == keyAtol || t.Key == keyRtol || t.Parameter():
		return "the " + t.metric.name
	case t.metric == classCosine:
		return fmt.Sprintf("minimum cosine of %v, never below %v", t.role, classCosineFloor)
	case t.metric.isSimilarity:
		return fmt.Sprintf("lower limit for the %s, on %v", t.metric.name, t.role)
	}
	return fmt.Sprintf("upper limit for the %s, on %v", t.metric.name, t.role)
}

// String is also what the hash of a gate without a file is made from, so it must stay as it is.
func (t Threshold) String() string {
	text := phrase.Shorten(t.Key, maxKeyCharacters) + " " + phrase.Shorten(t.Text, maxValueCharacters)
	if t.Platform != "" {
		return text + " on " + phrase.Shorten(t.Platform, maxValueCharacters)
	}
	return text
}

func (t Threshold) effectiveLimit() float64 {
	if t.metric == classCosine {
		return max(*t.Limit, classCosineFloor)
	}
	return *t.Limit
}

// holds is false for NaN, which a sum that overflowed can give.
func (t Threshold) holds(value float64) bool {
	if t.metric.isSimilarity {
		return value >= t.effectiveLimit()
	}
	return value <= t.effectiveLimit()
}

// ratio is the error as a multiple of what the threshold allows.
func (t Threshold) ratio(value float64) float64 {
	allowed := t.effectiveLimit()
	if t.metric.isSimilarity {
		value = 1 - value
		allowed = 1 - allowed
	}
	switch {
	case value == 0:
		return 0
	case math.IsNaN(value):
		return math.Inf(1)
	}
	return value / allowed
}

// failure says how a value breaks the threshold. It is empty if it does not.
func (t Threshold) failure(value float64) string {
	if t.holds(value) {
		return ""
	}
	side := "above"
	if t.metric.isSimilarity {
		side = "below"
	}
	return fmt.Sprintf("%s is %.7g, %s the gate's %s %v", t.metric.name, value, side, t.Key, t.effectiveLimit())
}

func (t Threshold) isLooserThan(other Threshold) bool {
	if t.metric.isSimilarity {
		return *t.Limit < *other.Limit
	}
	return *t.Limit > *other.Limit
}
