// Package gate reads the user's pass/fail rule and applies it. Nothing here can loosen one.
package gate

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/tensors/tensordiff"
)

const (
	wanted = `a gate such as {"atol": 1e-4, "rtol": 1e-3} or {"cosine": 0.999}, or a TensorRT-Model-Connect threshold file`
	// maxThresholds is far above the 147 keys that all of TensorRT-Model-Connect has.
	maxThresholds = 1000
)

// remarks are keys that describe a gate and set nothing.
var remarks = []string{"comment", "comments", "description", "name", "note", "notes", "reason", "version"}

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

// Gate is a set of thresholds, all of which have to hold.
type Gate struct {
	Path, SHA256 string
	Thresholds   []Threshold
	EqualNaN     bool
	setsEqualNaN bool
}

// Read reads a gate file. Every error has a code.
func Read(ctx context.Context, path string) (*Gate, error) {
	document, err := ReadDocument(ctx, path, input.ThresholdFile, wanted)
	if err != nil {
		return nil, err
	}
	g := &Gate{Path: path, SHA256: document.SHA256}
	isGate := false
	var overrides, platforms []Member
	for _, member := range document.Members {
		switch key := normalKey(member.Key); key {
		case "threshold_overrides":
			isGate = true
			overrides, err = objectMembers(member)
		case "platform_threshold_overrides":
			platforms, err = objectMembers(member)
		default:
			isGate = isGate || definitions[key].measure != nil
			err = g.add(member, "")
		}
		if err != nil {
			return nil, g.malformed(err)
		}
	}
	if !isGate {
		return nil, analysis.Errorf(analysis.UnsupportedFormat, "%s sets no threshold that is known here. Pass %s.", path, wanted)
	}
	return g, g.malformed(g.addOverrides(overrides, platforms))
}

func (g *Gate) malformed(err error) error {
	if err == nil {
		return nil
	}
	return analysis.Errorf(analysis.Malformed, "in %s, %v. Correct the file.", g.Path, err)
}

func normalKey(key string) string { return strings.ToLower(strings.TrimSpace(key)) }

func objectMembers(member Member) ([]Member, error) {
	if member.Value.Kind() != '{' {
		return nil, fmt.Errorf("%.80q is not an object", member.Key)
	}
	return Members(member.Value)
}

func (g *Gate) addOverrides(overrides, platforms []Member) error {
	for _, member := range overrides {
		// For these two, the value at the top of the file takes precedence.
		if key := normalKey(member.Key); (key == "logit_atol" || key == "layer_atol") && g.find(key) != nil {
			continue
		}
		if err := g.add(member, ""); err != nil {
			return err
		}
	}
	for _, platform := range platforms {
		members, err := objectMembers(platform)
		for _, member := range members {
			err = cmp.Or(err, g.add(member, cmp.Or(platform.Key, "an unnamed platform")))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (g *Gate) add(member Member, platform string) error {
	key := normalKey(member.Key)
	text := strings.TrimSpace(member.Text())
	threshold := Threshold{Key: key, Text: text, Platform: platform, definition: definitions[key]}
	if limit, err := strconv.ParseFloat(text, 64); err == nil && math.Abs(limit) <= math.MaxFloat64 {
		threshold.Limit = &limit
	}
	switch {
	case slices.Contains(remarks, key), strings.HasPrefix(key, "_"), strings.HasPrefix(key, "$"):
		return nil
	case key == keyEqualNaN && platform == "":
		equal, err := strconv.ParseBool(text)
		switch {
		case err != nil:
			return fmt.Errorf("equal_nan is %.40q and not true or false", text)
		case g.setsEqualNaN:
			return fmt.Errorf("%s is set twice", key)
		}
		g.EqualNaN = equal
		g.setsEqualNaN = true
		return nil
	case len(g.Thresholds) == maxThresholds:
		return fmt.Errorf("there are more than %d thresholds", maxThresholds)
	case threshold.measure == nil:
	case platform == "" && g.find(key) != nil:
		return fmt.Errorf("%s is set twice", key)
	case threshold.Limit == nil || !threshold.measure.accepts(*threshold.Limit):
		return fmt.Errorf("%s is %.40q and not %s", key, text, threshold.measure.domain())
	}
	g.Thresholds = append(g.Thresholds, threshold)
	return nil
}

func (m *measure) accepts(limit float64) bool {
	if m.atLeast {
		return limit >= -1 && limit <= 1
	}
	return limit >= 0 && limit <= math.MaxFloat64
}

func (m *measure) domain() string {
	if m.atLeast {
		return "a number from -1 to 1, written with a point"
	}
	return "one number of 0 or more, written with a point"
}

// find gives the threshold with that key which holds on every platform.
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
	if atol := g.find(keyAtol); atol != nil {
		tolerance.Atol = *atol.Limit
		set = true
	}
	if rtol := g.find(keyRtol); rtol != nil {
		tolerance.Rtol = *rtol.Limit
		set = true
	}
	return tolerance, set
}

// Checkable reports whether tensors alone can show that the threshold holds.
func (t Threshold) Checkable() bool { return t.measure != nil && t.Platform == "" }

// Role is the tensors that a checkable threshold applies to.
func (t Threshold) Role() Role { return t.role }

// Meaning says what the threshold bounds, if it is known here.
func (t Threshold) Meaning() string {
	switch {
	case t.measure == nil:
		return ""
	case t.Key == keyAtol || t.Key == keyRtol || t.Key == keyStableGap:
		return "the " + t.measure.name
	case t.measure == classCosine:
		return fmt.Sprintf("the least cosine of %v, and never under %v", t.role, classCosineFloor)
	case t.measure.atLeast:
		return fmt.Sprintf("a floor for the %s, on %v", t.measure.name, t.role)
	}
	return fmt.Sprintf("a ceiling for the %s, on %v", t.measure.name, t.role)
}

func (t Threshold) String() string {
	text := phrase.Shorten(t.Key, 60) + " " + phrase.Shorten(t.Text, 40)
	if t.Platform != "" {
		return text + " on " + phrase.Shorten(t.Platform, 40)
	}
	return text
}
