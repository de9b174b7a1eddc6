package gate

import (
	"fmt"
	"slices"
	"strconv"

	"gpudiag/analysis"
)

// Arguments are the thresholds that a call gives.
type Arguments struct{ Atol, Rtol, Cosine *float64 }

// comparableMetrics gives the metrics of a file's other keys that bound the same thing as an argument.
var comparableMetrics = map[string][]*metric{
	keyAtol:   {maxError},
	keyCosine: {cosine, classCosine},
}

func (a Arguments) thresholds() []Threshold {
	var thresholds []Threshold
	add := func(key string, limit *float64) {
		if limit == nil {
			return
		}
		thresholds = append(thresholds, Threshold{
			Key:          key,
			Text:         strconv.FormatFloat(*limit, 'g', -1, 64),
			Limit:        new(*limit), // an answer that is kept must not point into the request
			FromArgument: true,
			definition:   definitions[key],
		})
	}
	add(keyAtol, a.Atol)
	add(keyRtol, a.Rtol)
	add(keyCosine, a.Cosine)
	return thresholds
}

// Tighten adds the arguments to the gate, which may be empty. One that is looser than the file is gate_weakened.
func (g *Gate) Tighten(arguments Arguments) error {
	_, fileHasTolerance := g.Tolerance()
	for _, argument := range arguments.thresholds() {
		if !argument.metric.accepts(*argument.Limit) {
			return analysis.Errorf(analysis.InvalidArgument,
				"%s is %s. Give %s.", argument.Key, argument.Text, argument.metric.domain())
		}
		if stricter := g.stricterThan(argument, fileHasTolerance); stricter != "" {
			return analysis.Errorf(analysis.GateWeakened,
				"%v is looser than the gate in %s, which %s. "+
					"Remove the argument, which may only tighten a gate. Changing the file needs its owner's review.",
				argument, g.Path, stricter)
		}
		if existing := g.find(argument.Key); existing != nil {
			*existing = argument
		} else {
			g.Thresholds = append(g.Thresholds, argument)
		}
	}
	if g.Path == "" && len(g.Thresholds) > 0 {
		g.SHA256 = hash(fmt.Append(nil, g.Thresholds))
	}
	return nil
}

// stricterThan describes the part of the file that an argument would seem to relax. It is empty if there is none.
func (g *Gate) stricterThan(argument Threshold, fileHasTolerance bool) string {
	if same := g.find(argument.Key); same != nil {
		if argument.isLooserThan(*same) {
			return "has " + same.String()
		}
		return ""
	}
	// The part of its tolerance that a file leaves out is 0.
	if fileHasTolerance && argument.Key != keyCosine && *argument.Limit > 0 {
		return "allows no " + argument.Key
	}

	// Beside other keys an argument is one more condition. If it is looser than all that bound the same thing,
	// it was meant to replace them.
	stricter := ""
	for _, other := range g.Thresholds {
		if !other.Checkable() || !slices.Contains(comparableMetrics[argument.Key], other.metric) {
			continue
		}
		if !argument.isLooserThan(other) {
			return ""
		}
		stricter = "has " + other.String()
	}
	return stricter
}
