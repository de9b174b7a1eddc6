package cause

import (
	"fmt"

	"gpudiag/analysis"
)

var wrongShape = hypothesis{id: Shape, anyShape: true, test: testShape}

func testShape(s *sample) fit {
	if !s.Stats.ShapesDiffer {
		return fit{}
	}
	result := fit{
		holds:       true,
		explanation: fmt.Sprintf("has shape %v, but the reference has %v", s.Candidate.Shape, s.Reference.Shape),
		fix: "Check the padding, stride and rounding mode of this operation, " +
			"and the input shapes that the engine was built for and run with.",
		evidence: []analysis.Evidence{
			counted("reference_size", s.Reference.Shape.Count()),
			counted("candidate_size", s.Candidate.Shape.Count()),
		},
	}
	if s.agreesInFlatOrder() {
		result.explanation += fmt.Sprintf(", and the flattened values agree (RMS error %.2g)", s.rmsError)
		result.fix = "Reshape or squeeze one side before dumping it, so that the shapes are equal."
	}
	return result
}
