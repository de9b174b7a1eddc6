package mismatch

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/tensors/tensordiff"
	"gpudiag/analysis/internal/tensors/tensornames"
)

const (
	// namesListed is how many names a sentence gives before it counts the rest.
	namesListed = 4
	// renamingsListed keeps a dump whose every name is decorated from filling the answer.
	renamingsListed = 6
)

// pair finds the boundaries, puts them in order, and notes what the candidate lacks.
func (c *comparison) pair() error {
	c.linkGraph()
	partners, err := c.matchNames()
	if err != nil {
		return err
	}
	c.byKey = make(map[key]*boundary, len(c.reference.keys))
	for _, k := range c.reference.keys {
		if partner, matched := partners[k.name]; matched && c.candidate.tensors[key{partner.Name, k.step}] != nil {
			c.byKey[k] = &boundary{key: k, Pair: tensordiff.Pair{Reference: c.reference.tensors[k], Candidate: c.candidate.tensors[key{partner.Name, k.step}]}}
			c.boundaries = append(c.boundaries, c.byKey[k])
		}
	}
	if len(c.boundaries) == 0 {
		return analysis.Errorf(analysis.PairMismatch, "the dumps have no tensor in common at any step. The reference has %s. The candidate has %s. Check that both come from one model, or pass name_map.",
			c.reference.contents(), c.candidate.contents())
	}
	c.candidateNames = map[string]string{}
	for name, partner := range partners {
		if partner.How != tensornames.Exact {
			c.candidateNames[name] = partner.Name
		}
	}
	c.order(partners)
	c.noteRenamed(partners)
	c.noteMissing(partners)
	return nil
}

func (s *side) contents() string {
	if len(s.steps) == 0 {
		return listNames(s.names)
	}
	return fmt.Sprintf("%s, at steps %d to %d", listNames(s.names), s.steps[0], s.steps[len(s.steps)-1])
}

func (c *comparison) matchNames() (map[string]tensornames.Partner, error) {
	reference := c.reference
	candidate := c.candidate
	partners := tensornames.Match(reference.names, candidate.names, tensornames.Options{Map: c.NameMap, Plausible: func(left, right string) bool {
		if c.graph != nil && c.graphNames[left] != "" && c.graph.Dynamic[right] { // the model has both, so they are two tensors
			return false
		}
		return reference.first[left].Shape.Count() == candidate.first[right].Shape.Count()
	}})
	for _, from := range slices.Sorted(maps.Keys(c.NameMap)) {
		switch to := c.NameMap[from]; {
		case reference.first[from] == nil:
			return nil, analysis.Errorf(analysis.InvalidArgument, "name_map has %q, which the reference lacks; it has %s. Map reference names, without their step, to candidate names.", from, listNames(reference.names))
		case candidate.first[to] == nil:
			return nil, analysis.Errorf(analysis.InvalidArgument, "name_map gives %q, which the candidate lacks; it has %s. Correct the name.", to, listNames(candidate.names))
		case partners[from].Name != to: // or a map could make swapped outputs pass
			return nil, analysis.Errorf(analysis.InvalidArgument, "name_map pairs %q with %q, but one of them has another partner, of the same name or in the map. Map only names that the other side lacks.", from, to)
		}
	}
	if len(partners) == 0 && len(reference.names) == 1 && len(candidate.names) == 1 {
		if left, right := reference.names[0], candidate.names[0]; reference.first[left].Unnamed || candidate.first[right].Unnamed {
			partners[left] = tensornames.Partner{Name: right, How: tensornames.ByOnly}
		}
	}
	return partners, nil
}

func (c *comparison) noteRenamed(partners map[string]tensornames.Partner) {
	counts := map[string]int{}
	for _, name := range c.reference.names {
		if partner, matched := partners[name]; matched && partner.How != tensornames.Exact {
			// Each way of matching gets an example, however many come before it.
			counts[partner.How]++
			if len(c.answer.Renamed) < renamingsListed || counts[partner.How] == 1 {
				c.answer.Renamed = append(c.answer.Renamed, Renaming{shortName(name), shortName(partner.Name), partner.How})
			}
		}
	}
	var ways []string
	for _, how := range slices.Sorted(maps.Keys(counts)) {
		ways = append(ways, fmt.Sprintf("%d by %s", counts[how], how))
	}
	if len(ways) > 0 {
		c.warn(fmt.Sprintf("Names were matched inexactly (%s); renamed lists %d. If a pair is wrong, pass name_map.", phrase.List(ways, len(ways)), len(c.answer.Renamed)))
	}
}

func (c *comparison) noteMissing(partners map[string]tensornames.Partner) {
	var names, steps, single, extra []string
	used := map[string]bool{}
	for _, name := range c.reference.names {
		if partner, matched := partners[name]; matched {
			used[partner.Name] = true
		} else {
			names = append(names, name)
		}
	}
	for _, step := range c.reference.steps {
		if !c.candidate.hasStep(step) {
			steps = append(steps, strconv.Itoa(step))
		}
	}
	for _, k := range c.reference.keys {
		if _, matched := partners[k.name]; matched && c.byKey[k] == nil && c.candidate.hasStep(k.step) {
			single = append(single, c.label(k))
		}
	}
	for _, missing := range []struct {
		items     []string
		one, many string
	}{{names, "tensor", "tensors"}, {steps, "step", "steps"}, {single, "tensor at one step", "tensors at single steps"}} {
		if len(missing.items) > 0 {
			c.leftUnchecked(fmt.Sprintf("The candidate lacks %s: %s.", phrase.Count(len(missing.items), missing.one, missing.many), listNames(missing.items)))
		}
	}
	if entries := c.reference.Unreadable; len(entries) > 0 {
		c.leftUnchecked("In the reference, " + phrase.List(entries, 2) + ".")
	}
	if entries := c.candidate.Unreadable; len(entries) > 0 {
		c.warn("In the candidate, " + phrase.List(entries, 2) + ".")
	}
	extra = slices.DeleteFunc(slices.Clone(c.candidate.names), func(name string) bool { return used[name] })
	if len(extra) > 0 {
		c.warn(fmt.Sprintf("Only the candidate has %s: %s.", phrase.Count(len(extra), "tensor", "tensors"), listNames(extra)))
	}
	if more := len(c.candidate.steps) - len(c.reference.steps) + len(steps); more > 0 {
		c.warn(fmt.Sprintf("The candidate has %s that the reference lacks.", phrase.Count(more, "step", "steps")))
	}
}
