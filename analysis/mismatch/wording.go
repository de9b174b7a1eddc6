package mismatch

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
)

// maxNameCharacters holds the names that exporters make, so that callers can match them.
const maxNameCharacters = 200

// shortName drops the middle of a longer name, since both its ends tell it from others.
func shortName(name string) string {
	if characters := []rune(name); len(characters) > maxNameCharacters {
		const half = maxNameCharacters / 2
		name = string(characters[:half-1]) + "…" + string(characters[len(characters)-half:])
	}
	return phrase.Shorten(name, maxNameCharacters)
}

func listNames(names []string) string {
	const inList = 80
	short := slices.Clone(names)
	for i := range min(len(short), namesListed) {
		short[i] = phrase.Shorten(short[i], inList)
	}
	return phrase.List(short, namesListed)
}

func (c *comparison) hasSteps() bool { return len(c.reference.steps) > 1 }

func (c *comparison) stepOf(k key) *int {
	if !c.hasSteps() || k.step == noStep {
		return nil
	}
	return &k.step
}

// label names a tensor in a sentence.
func (c *comparison) label(k key) string {
	if c.stepOf(k) == nil {
		return shortName(k.name)
	}
	return fmt.Sprintf("%s at step %d", shortName(k.name), k.step)
}

// figure rounds a derived number, and is nil for one that is not finite.
func figure(value float64) *float64 {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return nil
	}
	return new(phrase.Round(value))
}

// closeToOne keeps the digits that tell one cosine from another.
func closeToOne(cosine float64) *float64 {
	const scale = 1e8
	if math.IsNaN(cosine) {
		return nil
	}
	return new(math.Round(cosine*scale) / scale)
}

// evidence lists the finite figures by name.
func evidence(figures map[string]float64) (list []analysis.Evidence) {
	for _, name := range slices.Sorted(maps.Keys(figures)) {
		if value := figure(figures[name]); value != nil {
			list = append(list, analysis.Evidence{Name: name, Value: *value})
		}
	}
	return list
}
