package gate

import (
	"fmt"
	"slices"
	"strconv"

	"gpudiag/analysis"
)

// Arguments are the thresholds that a call gives.
type Arguments struct{ Atol, Rtol, Cosine *float64 }

// Tighten adds the arguments to the gate, which may be empty. One that is looser than the file is gate_weakened.
func (g *Gate) Tighten(arguments Arguments) error {
	_, hasTolerance := g.Tolerance()
	for _, argument := range []struct {
		key   string
		value *float64
	}{{keyAtol, arguments.Atol}, {keyRtol, arguments.Rtol}, {keyCosine, arguments.Cosine}} {
		if argument.value == nil {
			continue
		}
		text := strconv.FormatFloat(*argument.value, 'g', -1, 64)
		added := Threshold{Key: argument.key, Text: text, Limit: argument.value, FromArgument: true, definition: definitions[argument.key]}
		if !added.measure.accepts(*added.Limit) {
			return analysis.Errorf(analysis.InvalidArgument, "%s is %s. Give %s.", added.Key, text, added.measure.domain())
		}
		if stricter := g.stricterThan(added, hasTolerance); stricter != "" {
			return analysis.Errorf(analysis.GateWeakened, "%v is looser than the gate in %s, which %s. Leave the argument out: it may only tighten a gate, and changing the file needs its owner's review.", added, g.Path, stricter)
		}
		if existing := g.find(added.Key); existing != nil {
			*existing = added
		} else {
			g.Thresholds = append(g.Thresholds, added)
		}
	}
	if g.Path == "" && len(g.Thresholds) > 0 {
		g.SHA256 = hash(fmt.Append(nil, g.Thresholds))
	}
	return nil
}

// stricterThan describes the part of the file that an argument would seem to relax.
func (g *Gate) stricterThan(argument Threshold, hasTolerance bool) string {
	looserThan := func(other Threshold) bool {
		return *argument.Limit != *other.Limit && (*argument.Limit < *other.Limit) == argument.measure.atLeast
	}
	if same := g.find(argument.Key); same != nil {
		if looserThan(*same) {
			return "has " + same.String()
		}
		return ""
	}
	if hasTolerance && argument.Key != keyCosine && *argument.Limit > 0 {
		return "allows no " + argument.Key
	}
	// Beside other keys an argument is one more condition. If it is looser than all of its kind, it was meant to replace them.
	kin := map[string][]*measure{keyAtol: {maxError}, keyCosine: {cosine, classCosine}}[argument.Key]
	stricter := ""
	for _, other := range g.Thresholds {
		if other.Checkable() && slices.Contains(kin, other.measure) {
			if !looserThan(other) {
				return ""
			}
			stricter = "has " + other.String()
		}
	}
	return stricter
}
