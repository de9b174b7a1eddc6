package cause

import (
	"fmt"
	"slices"

	"gpudiag/analysis"
)

var swappedOutputs = hypothesis{id: "swapped_outputs", anyShape: true, test: func(s *survey) (best fit) {
	if len(s.Peers) == 0 {
		return fit{notRun: "the reference has no other tensor of this size"}
	}
	wrongFirst := func(a, b Other) int { return one(b.Wrong) - one(a.Wrong) }
	for _, peer := range slices.SortedStableFunc(slices.Values(s.Peers), wrongFirst) {
		// One value, or a few, can equal another tensor's by chance. Then only an exchange counts.
		if telling := s.varies() && len(s.points) >= minTelling; !telling && (!peer.Wrong || !s.fills(peer)) {
			continue
		}
		left := s.leftByOther(peer.Tensor)
		if !s.explains(left) {
			continue
		}
		found := fit{
			holds: true, left: left, undoing: "Comparing it with that tensor", stage: Runtime,
			explanation: "holds the reference's values of " + quoted(peer.Name),
			fix:         "Bind buffers by name (setTensorAddress) and not by position: an engine's I/O order need not be the ONNX file's.",
		}
		if peer.Wrong {
			found.explanation += ", which is wrong too"
			return found
		}
		// A skipped operation also leaves an earlier tensor's values, and then a scale or a clip says more.
		found.ceiling = analysis.Medium
		if peer.Before {
			found.yieldsTo = everyOther
			found.stage = ""
			found.explanation += ", which is computed before it"
			found.fix = fmt.Sprintf("Check whether the operations after %s were dropped from the network, or whether the two share a buffer.", quoted(peer.Name))
		}
		if !best.holds || (best.yieldsTo != "" && found.yieldsTo == "") {
			best = found
		}
	}
	return s.unlessSkipped(best)
}}

// fills reports whether the peer's candidate holds this tensor's reference values.
func (s *survey) fills(peer Other) bool {
	count := s.Reference.Shape.Count()
	if peer.Candidate.Shape.Count() != count || s.failure != nil {
		return false
	}
	values := peer.Candidate.Values(s.ctx)
	same := true
	for i := int64(0); i < min(count, maxProbes) && same; i++ {
		p := point{i, s.reference.At(i), values.At(i)}
		same = !s.isWrong(p, s.Stats.RMSReference())
	}
	s.failure = values.Close()
	return same
}

// unlessSkipped keeps a search that was cut short from ruling anything out, and gives the next search its own allowance.
func (s *survey) unlessSkipped(found fit) fit {
	if !found.holds && s.othersSkipped {
		found.notRun = "too many tensors start with the same values"
	}
	s.othersRead = 0
	s.othersSkipped = false
	return found
}
