package cause

import (
	"fmt"

	"gpudiag/analysis"
)

var wrongShape = hypothesis{id: "shape", anyShape: true, test: func(s *survey) fit {
	if !s.Stats.ShapesDiffer {
		return fit{}
	}
	found := fit{
		holds: true, explanation: fmt.Sprintf("has the shape %v where the reference has %v", s.Candidate.Shape, s.Reference.Shape),
		fix:      "Check the padding, stride and rounding mode of this operation, and the input shapes that the engine was built for and run with.",
		evidence: []analysis.Evidence{counted("reference_size", s.Reference.Shape.Count()), counted("candidate_size", s.Candidate.Shape.Count())},
	}
	if s.sameInFlatOrder() {
		found.explanation += fmt.Sprintf("; in flat order the values agree to an RMS error of %.2g", s.error)
		found.fix = "Give both sides the same shape where they are dumped, with a reshape or a squeeze, and compare again."
	}
	return found
}}
