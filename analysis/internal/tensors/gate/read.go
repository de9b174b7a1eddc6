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
	"gpudiag/analysis/internal/input"
)

const (
	wantedGate = `a gate such as {"atol": 1e-4, "rtol": 1e-3} or {"cosine": 0.999}, ` +
		`or a TensorRT-Model-Connect threshold file`
	// maxThresholds is far above the 147 keys that all of TensorRT-Model-Connect has.
	maxThresholds = 1000
)

// commentKeys describe a gate and set nothing.
var commentKeys = []string{"comment", "comments", "description", "name", "note", "notes", "reason", "version"}

// Read reads a gate file. Every error has a code.
func Read(ctx context.Context, path string) (*Gate, error) {
	document, err := ReadDocument(ctx, path, input.ThresholdFile, wantedGate)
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
			isGate = isGate || definitions[key].metric != nil
			err = g.add(member, "")
		}
		if err != nil {
			return nil, malformed(path, err)
		}
	}
	if !isGate {
		return nil, analysis.Errorf(analysis.UnsupportedFormat,
			"%s sets no threshold that gpudiag knows. Pass %s.", path, wantedGate)
	}

	if err := g.addOverrides(overrides); err != nil {
		return nil, malformed(path, err)
	}
	if err := g.addPlatforms(platforms); err != nil {
		return nil, malformed(path, err)
	}
	return g, nil
}

func malformed(path string, err error) error {
	return analysis.Errorf(analysis.Malformed, "in %s, %v. Correct the file.", path, err)
}

func normalKey(key string) string { return strings.ToLower(strings.TrimSpace(key)) }

func objectMembers(member Member) ([]Member, error) {
	if member.Value.Kind() != '{' {
		return nil, fmt.Errorf("%.80q is not an object", member.Key)
	}
	return Members(member.Value)
}

func (g *Gate) addOverrides(overrides []Member) error {
	for _, member := range overrides {
		key := normalKey(member.Key)
		topLevelWins := key == keyLogitAtol || key == keyLayerAtol
		if topLevelWins && g.find(key) != nil {
			continue
		}
		if err := g.add(member, ""); err != nil {
			return err
		}
	}
	return nil
}

func (g *Gate) addPlatforms(platforms []Member) error {
	for _, platform := range platforms {
		members, err := objectMembers(platform)
		if err != nil {
			return err
		}
		for _, member := range members {
			if err := g.add(member, cmp.Or(platform.Key, "an unnamed platform")); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *Gate) add(member Member, platform string) error {
	key := normalKey(member.Key)
	text := strings.TrimSpace(member.Text())
	switch {
	case slices.Contains(commentKeys, key), strings.HasPrefix(key, "_"), strings.HasPrefix(key, "$"):
		return nil
	case key == keyEqualNaN && platform == "":
		return g.setEqualNaN(text)
	case len(g.Thresholds) == maxThresholds:
		return fmt.Errorf("there are more than %d thresholds", maxThresholds)
	}

	threshold := Threshold{
		Key:        key,
		Text:       text,
		Limit:      parseLimit(text),
		Platform:   platform,
		definition: definitions[key],
	}
	switch {
	case threshold.metric == nil: // an unknown key may have any value
	case platform == "" && g.find(key) != nil:
		return fmt.Errorf("%s is set twice", key)
	case threshold.Limit == nil || !threshold.metric.accepts(*threshold.Limit):
		return fmt.Errorf("%s is %.40q and not %s", key, text, threshold.metric.domain())
	}
	g.Thresholds = append(g.Thresholds, threshold)
	return nil
}

// parseLimit is nil for anything but a finite number.
func parseLimit(text string) *float64 {
	limit, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(limit) || math.IsInf(limit, 0) {
		return nil
	}
	return &limit
}

func (g *Gate) setEqualNaN(text string) error {
	equal, err := strconv.ParseBool(text)
	if err != nil {
		return fmt.Errorf("%s is %.40q and not true or false", keyEqualNaN, text)
	}
	if g.setsEqualNaN {
		return fmt.Errorf("%s is set twice", keyEqualNaN)
	}
	g.EqualNaN = equal
	g.setsEqualNaN = true
	return nil
}
