package cause

import (
	"fmt"
	"strings"
)

const (
	// maxShift is the furthest that one axis, or the whole buffer, is tried.
	maxShift = 32
	// maxDiagonalShift is the same for two neighbouring axes at once: the padding of a 7x7 filter.
	maxDiagonalShift = 3
)

// A step is a distance along one axis.
type step struct {
	axis
	by int64
}

var shift = hypothesis{id: "shift", test: func(s *survey) (best fit) {
	if len(s.probes) < 2 || !s.varies() {
		return fit{}
	}
	try := func(steps ...step) {
		if left := s.leftByMove(shifted(steps)); s.explains(left) && (!best.holds || left < best.left) {
			best = fit{
				holds: true, left: left, undoing: "Moving it back", explanation: "is the reference moved by " + describeSteps(steps),
				fix: "Check the padding on each side (pads, auto_pad), and the start of any slice, crop or cache index before this tensor.",
			}
		}
	}
	axes := axesOf(s.Reference.Shape)
	for i, a := range axes {
		for by := range distances(min(a.size/2, maxShift)) {
			try(step{a, by})
		}
		for by := range distances(min(a.size/2, maxDiagonalShift)) {
			for _, next := range axes[i+1 : min(i+2, len(axes))] {
				for nextBy := range distances(min(next.size/2, maxDiagonalShift)) {
					try(step{a, by}, step{next, nextBy})
				}
			}
		}
	}
	if !best.holds && len(axes) > 1 {
		for by := range distances(min(s.Stats.Count/2, maxShift)) {
			try(step{axis{-1, s.Stats.Count, 1}, by})
		}
	}
	// A ramp, such as positions, is the same moved or with a constant added, and adding explains its ends too.
	best.yieldsTo = offset.id
	return best
}}

// distances yields 1, -1, 2, -2 and so on up to most.
func distances(most int64) func(func(int64) bool) {
	return func(yield func(int64) bool) {
		for by := int64(1); by <= most && yield(by) && yield(-by); by++ {
			continue
		}
	}
}

func shifted(steps []step) move {
	return func(index int64) int64 {
		source := index
		for _, s := range steps {
			if from := s.of(index) - s.by; from < 0 || from >= s.size {
				return -1
			}
			source -= s.by * s.stride
		}
		return source
	}
}

func describeSteps(steps []step) string {
	var parts []string
	for _, s := range steps {
		if s.number < 0 {
			return fmt.Sprintf("%+d elements within its buffer", s.by)
		}
		parts = append(parts, fmt.Sprintf("%+d along axis %d", s.by, s.number))
	}
	return strings.Join(parts, " and ")
}
