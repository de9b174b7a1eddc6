package cause

import (
	"fmt"
	"iter"
	"slices"

	"gpudiag/analysis/internal/tensors/tensor"
)

// maxPermutedAxes keeps the search to 720 orders.
const maxPermutedAxes = 6

const layoutFix = "Make the buffer contiguous in the order that the other side expects (np.ascontiguousarray or .contiguous() after the transpose), and check the binding's format."

var layoutPermutation = hypothesis{id: "layout_permutation", anyShape: true, test: func(s *survey) (best fit) {
	shape := s.Reference.Shape
	axes := axesOf(shape)
	switch {
	case !s.sameCount || len(axes) < 2 || !s.varies():
		return fit{}
	case len(axes) > maxPermutedAxes:
		return fit{notRun: fmt.Sprintf("the tensor has more than %d axes", maxPermutedAxes)}
	case s.Stats.ShapesDiffer && s.sameInFlatOrder():
		return s.relabelledAxes()
	}
	try := func(from move, explanation string) {
		if left := s.leftByMove(from); s.explains(left) && (!best.holds || left < best.left) {
			best = fit{holds: true, left: left, undoing: "Undoing that", explanation: explanation, fix: layoutFix}
		}
	}
	for order := range permutations(axes) {
		// permuted is the same axes as they lie in a buffer of that order.
		permuted := slices.Clone(order)
		stride := int64(1)
		for i := len(order) - 1; i >= 0; i-- {
			permuted[i].stride, stride = stride, stride*order[i].size
		}
		numbers := axisNumbers(shape, order)
		explanation := fmt.Sprintf("holds the reference transposed to the axis order %v", numbers)
		if !s.Stats.ShapesDiffer {
			explanation += ", under the unchanged shape"
		}
		try(between(permuted, order), explanation)
		try(between(order, permuted), fmt.Sprintf("is the reference's buffer, read as if it were stored in the axis order %v", numbers))
	}
	return best
}}

// between moves each coordinate from its place in one layout to its place in another.
func between(candidate, reference []axis) move {
	return func(index int64) (source int64) {
		for i, a := range candidate {
			source += a.of(index) * reference[i].stride
		}
		return source
	}
}

// sameInFlatOrder reports whether the buffers agree although the shapes do not.
func (s *survey) sameInFlatOrder() bool {
	var squares float64
	for _, p := range s.finite {
		squares += p.reference * p.reference
	}
	return s.sameCount && s.error <= max(noiseSlack*s.noise, looseShare*rootMean(squares, len(s.finite)))
}

// relabelledAxes holds if the candidate's shape lists the same sizes in another order.
func (s *survey) relabelledAxes() fit {
	sizes := func(shape tensor.Shape) []int64 {
		return slices.DeleteFunc(slices.Clone(shape), func(size int64) bool { return size == 1 })
	}
	reference := sizes(s.Reference.Shape)
	candidate := sizes(s.Candidate.Shape)
	if slices.Equal(reference, candidate) || !slices.Equal(slices.Sorted(slices.Values(reference)), slices.Sorted(slices.Values(candidate))) {
		return fit{}
	}
	return fit{
		holds: true, explanation: fmt.Sprintf("has the reference's buffer, but labels its axes %v in place of %v", s.Candidate.Shape, s.Reference.Shape),
		fix: "Reshape the buffer to the shape that the engine reports. If the other order is wanted, transpose after that.",
	}
}

// axisNumbers writes an order of the longer axes as an argument for numpy.transpose.
func axisNumbers(shape tensor.Shape, order []axis) tensor.Shape {
	numbers := make(tensor.Shape, len(shape))
	for i, size := range shape {
		numbers[i] = int64(i)
		if size > 1 {
			numbers[i] = int64(order[0].number)
			order = order[1:]
		}
	}
	return numbers
}

// permutations yields every order but the given one.
func permutations(axes []axis) iter.Seq[[]axis] {
	return func(yield func([]axis) bool) {
		var extend func(order, rest []axis) bool
		extend = func(order, rest []axis) bool {
			if len(rest) == 0 {
				return slices.Equal(order, axes) || yield(order)
			}
			for i, next := range rest {
				if !extend(append(slices.Clip(order), next), slices.Concat(rest[:i], rest[i+1:])) {
					return false
				}
			}
			return true
		}
		extend(nil, axes)
	}
}
