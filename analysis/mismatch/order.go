package mismatch

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/tensors/tensornames"
)

// The sources of execution order.
const (
	modelOrder     = "model"
	referenceOrder = "reference"
	candidateOrder = "candidate"
	naturalOrder   = "natural"
)

// minSortedNames is from how many names an alphabetical order is unlikely to be chance.
const minSortedNames = 4

// linkGraph finds the reference's tensors in the model, and drops a model that has none of them.
func (c *comparison) linkGraph() {
	if c.graph == nil {
		return
	}
	c.graphNames = map[string]string{}
	c.referenceNames = map[string]string{}
	partners := tensornames.Match(c.reference.names, c.graph.Tensors(), tensornames.Options{})
	if only := c.reference.Tensors[0]; len(partners) == 0 && only.Unnamed && len(c.graph.Outputs) == 1 {
		partners[c.reference.names[0]] = tensornames.Partner{Name: c.graph.Outputs[0]}
	}
	for name, partner := range partners {
		c.graphNames[name] = partner.Name
		c.referenceNames[partner.Name] = name
	}
	if len(partners) == 0 {
		c.graph = nil
		c.warn(fmt.Sprintf("The model was not used, because it has none of the reference's names. Check that %s is the model that was dumped.", c.Model))
	}
}

// order sorts the boundaries by step, and within a step by execution.
func (c *comparison) order(partners map[string]tensornames.Partner) {
	names := c.dumpOrder(partners)
	if c.graph != nil {
		names = c.graphOrder(names)
	}
	rank := make(map[string]int, len(names))
	for i, name := range names {
		rank[name] = i
	}
	// A tensor of no step comes before the steps, unless it was written after one.
	steps := make(map[key]int, len(c.boundaries))
	stepped := false
	for _, b := range c.boundaries {
		steps[b.key] = b.step
		stepped = stepped || b.step != noStep
		if b.step == noStep && stepped && c.reference.Ordered {
			steps[b.key] = math.MaxInt
		}
	}
	slices.SortFunc(c.boundaries, func(a, b *boundary) int {
		return cmp.Or(cmp.Compare(steps[a.key], steps[b.key]), cmp.Compare(rank[a.name], rank[b.name]))
	})
	for i, b := range c.boundaries {
		b.position = i
	}
	if c.answer.Order == naturalOrder && len(partners) > 1 {
		c.warn("Neither dump keeps execution order, so the tensors were sorted by name and the first boundary and the origin may come too late or too early. Pass model.")
	}
}

// dumpOrder lists the reference's names as a dump has them. One that is sorted by name, as some writers do, is the last choice.
func (c *comparison) dumpOrder(partners map[string]tensornames.Partner) []string {
	looksSorted := func(s *side) bool { return len(s.names) >= minSortedNames && slices.IsSorted(s.names) }
	switch {
	case c.reference.Ordered && !looksSorted(c.reference):
		c.answer.Order = referenceOrder
		return c.reference.names
	case c.candidate.Ordered && !looksSorted(c.candidate):
		c.answer.Order = candidateOrder
		place := map[string]int{}
		for i, name := range c.candidate.names {
			place[name] = i
		}
		return slices.SortedStableFunc(slices.Values(c.reference.names), func(a, b string) int { return place[partners[a].Name] - place[partners[b].Name] })
	case c.reference.Ordered && slices.IsSortedFunc(c.reference.names, tensornames.CompareNatural) && allNumbered(c.reference.names):
		c.answer.Order = referenceOrder // as in t00, t01
		return c.reference.names
	}
	c.answer.Order = naturalOrder
	return slices.SortedFunc(slices.Values(c.reference.names), tensornames.CompareNatural)
}

// allNumbered reports whether the names differ in their numbers only.
func allNumbered(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return tensornames.WithoutDigits(name) != tensornames.WithoutDigits(names[0]) })
}

// graphOrder sorts the names as the model does. One that it lacks stays behind the name that a dump has before it, or else goes last.
func (c *comparison) graphOrder(names []string) []string {
	place := map[string]int{}
	strangers := []string{}
	for i, name := range c.graph.Tensors() {
		if referenceName, dumped := c.referenceNames[name]; dumped {
			place[referenceName] = i
		}
	}
	latest := -1
	if c.answer.Order == naturalOrder {
		latest = math.MaxInt
	}
	for _, name := range names {
		if at, known := place[name]; known {
			latest = max(latest, at)
		} else {
			place[name] = latest
			strangers = append(strangers, name)
		}
	}
	if len(strangers) > 0 {
		c.warn(fmt.Sprintf("The model lacks %s of the reference, whose place in the order is a guess: %s.", phrase.Count(len(strangers), "name", "names"), listNames(strangers)))
	}
	c.answer.Order = modelOrder
	return slices.SortedStableFunc(slices.Values(names), func(a, b string) int { return cmp.Compare(place[a], place[b]) })
}
