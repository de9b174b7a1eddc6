package mismatch

import (
	"fmt"
	"math"
	"slices"

	"gpudiag/analysis/internal/answer/page"
	"gpudiag/analysis/internal/answer/phrase"
)

const (
	// maxNameCharacters holds the names that exporters make, so that callers can match them.
	maxNameCharacters = 200
	// maxListedNameCharacters is for a name that is one of several.
	maxListedNameCharacters = 80
	// namesListed is how many names a sentence gives before it counts the rest.
	namesListed = 4
	// unreadableListed is the same for the entries that hold no numbers, each of which comes with a reason.
	unreadableListed = 2
	// cosineScale keeps eight decimals, which tell one cosine near 1 from another.
	cosineScale = 1e8
)

// shortName drops the middle of a longer name, since both its ends tell it from others.
func shortName(name string) string { return phrase.Abridge(name, maxNameCharacters) }

func shortNames(names []string) []string {
	var short []string
	for _, name := range names {
		short = append(short, shortName(name))
	}
	return short
}

// listNames gives the first few names, and counts the rest.
func listNames(names []string) string {
	short := slices.Clone(names)
	for i, name := range page.First(names, namesListed) {
		short[i] = phrase.Shorten(name, maxListedNameCharacters)
	}
	return phrase.List(short, namesListed)
}

func listAll(items []string) string { return phrase.List(items, len(items)) }

func countTensors(n int) string { return phrase.Count(n, "tensor", "tensors") }

func countUndumped(n int) string { return phrase.Count(n, "undumped tensor", "undumped tensors") }

func (c *comparison) hasSteps() bool { return len(c.reference.steps) > 1 }

// stepOf is nil where a step would say nothing.
func (c *comparison) stepOf(k key) *int {
	if !c.hasSteps() || k.step == noStep {
		return nil
	}
	return new(k.step)
}

// label names a tensor in a sentence.
func (c *comparison) label(k key) string {
	if c.stepOf(k) == nil {
		return shortName(k.name)
	}
	return fmt.Sprintf("%s at step %d", shortName(k.name), k.step)
}

func isFinite(value float64) bool { return !math.IsNaN(value) && !math.IsInf(value, 0) }

// rounded is a derived number for an answer. It is nil for one that is not finite.
func rounded(value float64) *float64 {
	if !isFinite(value) {
		return nil
	}
	return new(phrase.Round(value))
}

func roundedCosine(cosine float64) *float64 {
	if math.IsNaN(cosine) {
		return nil
	}
	return new(math.Round(cosine*cosineScale) / cosineScale)
}
