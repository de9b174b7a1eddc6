package mismatch

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/input"
	"gpudiag/analysis/internal/tensors/tensor"
	"gpudiag/analysis/internal/tensors/tensorfile"
	"gpudiag/analysis/internal/tensors/tensornames"
)

// noStep is the step of a tensor that belongs to none.
const noStep = -1

// A key names one tensor of a side.
type key struct {
	name string
	step int
}

// A side is one runner's tensors.
type side struct {
	*tensorfile.Dump
	keys    []key // in the dump's order
	tensors map[key]*tensor.Tensor
	// names are in the order of their first appearance, and first gives a tensor of each.
	names []string
	first map[string]*tensor.Tensor
	steps []int // ascending, without noStep
}

func (c *comparison) chooseSides(ctx context.Context, reference, candidate *tensorfile.Dump) error {
	referenceRunners, err := runnersLike(reference, c.ReferenceRunner, "reference_runner")
	if err != nil {
		return err
	}
	candidateRunners, err := runnersLike(candidate, c.CandidateRunner, "candidate_runner")
	if err != nil {
		return err
	}
	// TensorRT is the candidate wherever it stands. Failing that, a file's first runner is the reference.
	isTRT := func(runner string) bool { return strings.HasPrefix(strings.ToLower(runner), "trt") }
	oneFile := sameFile(ctx, c.Reference, c.Candidate)
	referenceRunner := preferring(referenceRunners, func(runner string) bool { return !oneFile || !slices.Equal(candidateRunners, []string{runner}) }, func(runner string) bool { return !isTRT(runner) })
	candidateRunner := preferring(candidateRunners, func(runner string) bool { return !oneFile || runner != referenceRunner }, isTRT)
	if len(referenceRunners) > 1 || len(candidateRunners) > 1 {
		c.warn(fmt.Sprintf("Of several runners, %q was taken as the reference and %q as the candidate. reference_runner and candidate_runner choose others.", shortName(referenceRunner), shortName(candidateRunner)))
	}
	if oneFile && referenceRunner == candidateRunner {
		c.warn("The reference and the candidate are the same dump, so this comparison shows nothing.")
	}
	c.reference, err = newSide(reference, referenceRunner)
	if err != nil {
		return err
	}
	c.candidate, err = newSide(candidate, candidateRunner)
	if err != nil {
		return err
	}
	c.answer.Warnings = append(c.answer.Warnings, slices.Compact(slices.Concat(reference.Warnings, candidate.Warnings))...)
	c.reference.adoptFirstStep(c.candidate)
	c.candidate.adoptFirstStep(c.reference)
	return nil
}

func runnersLike(dump *tensorfile.Dump, start, argument string) ([]string, error) {
	runners := dump.Runners()
	if start != "" && slices.Contains(runners, start) {
		return []string{start}, nil
	}
	like := slices.DeleteFunc(slices.Clone(runners), func(runner string) bool { return !strings.HasPrefix(runner, start) })
	if len(like) == 0 {
		return nil, analysis.Errorf(analysis.InvalidArgument, "%s has no runner whose name starts with %q; it has %q. Correct %s or leave it out.", dump.Path, start, phrase.List(runners, 8), argument)
	}
	return like, nil
}

// preferring narrows the choices by each wish that some of them meet, and takes the first that is left.
func preferring(choices []string, wishes ...func(string) bool) string {
	for _, wish := range wishes {
		if met := slices.DeleteFunc(slices.Clone(choices), func(choice string) bool { return !wish(choice) }); len(met) > 0 {
			choices = met
		}
	}
	return choices[0]
}

func sameFile(ctx context.Context, a, b string) bool {
	infoA, errA := input.Stat(ctx, a)
	infoB, errB := input.Stat(ctx, b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func newSide(dump *tensorfile.Dump, runner string) (*side, error) {
	s := &side{Dump: dump, tensors: map[key]*tensor.Tensor{}, first: map[string]*tensor.Tensor{}}
	iterates := slices.ContainsFunc(dump.Tensors, func(t *tensor.Tensor) bool { return t.Runner == runner && t.Iteration > 0 })
	for _, t := range dump.Tensors {
		if t.Runner != runner {
			continue
		}
		k := key{t.Name, noStep}
		if iterates {
			k.step = t.Iteration
		} else if name, step, found := tensornames.CutStep(t.Name); found {
			k = key{name, step}
		}
		if s.tensors[k] != nil {
			return nil, analysis.Errorf(analysis.Malformed, "%s holds two tensors named %q. Remove or rename one.", dump.Path, shortName(t.Name))
		}
		s.keys = append(s.keys, k)
		s.tensors[k] = t
		if s.first[k.name] == nil {
			s.names = append(s.names, k.name)
			s.first[k.name] = t
		}
		if k.step != noStep {
			s.steps = append(s.steps, k.step)
		}
	}
	slices.Sort(s.steps)
	s.steps = slices.Compact(s.steps)
	return s, nil
}

// adoptFirstStep makes a dump without steps stand for the other's first.
func (s *side) adoptFirstStep(other *side) {
	if len(s.steps) > 0 || len(other.steps) == 0 {
		return
	}
	s.steps = other.steps[:1]
	for i, k := range s.keys {
		s.keys[i].step = s.steps[0]
		s.tensors[s.keys[i]] = s.tensors[k]
		delete(s.tensors, k)
	}
}

func (s *side) hasStep(step int) bool {
	_, found := slices.BinarySearch(s.steps, step)
	return found || step == noStep
}
