package cause

import (
	"fmt"

	"gpudiag/analysis"
)

var staleStep = hypothesis{id: "stale_step", anyShape: true, test: func(s *survey) fit {
	earlier := s.Earlier
	switch {
	case len(earlier) == 0:
		return fit{notRun: "there is no earlier step"}
	case len(s.points) < minTelling: // so few values would equal some step's by chance
		earlier = earlier[:1]
	case !s.varies():
		return fit{}
	}
	for _, before := range earlier {
		if left := s.leftByOther(before.Tensor); s.explains(left) {
			return fit{
				holds: true, left: left, undoing: "Comparing it with that step", stage: Runtime,
				explanation: fmt.Sprintf("still holds this tensor's values of step %d", before.Step),
				fix:         "Synchronise the stream after the input copy and before the output is read, and check that this step's buffer is the one bound.",
				evidence:    []analysis.Evidence{measured("equal_step", float64(before.Step))},
			}
		}
	}
	return s.unlessSkipped(fit{})
}}
