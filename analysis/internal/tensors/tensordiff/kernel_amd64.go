package tensordiff

import "golang.org/x/sys/cpu"

// lanes holds measureFinite's figures for each of four interleaved runs of elements. The assembly relies on its layout.
type lanes struct {
	referenceSquares, candidateSquares, products, errorSquares, maxError, maxReference, worst [4]float64
	outside                                                                                   [4]int64
}

//go:noescape
func measureAVX2(reference, candidate *float32, groups int, atol, rtol float64, result *lanes)

// measureVectors is measureFinite for as many leading elements as the processor can take four at a time. Finite says how many.
func measureVectors(reference, candidate []float32, tolerance Tolerance) (stats Stats) {
	groups := min(len(reference), len(candidate)) / 4
	if !cpu.X86.HasAVX2 || groups == 0 {
		return stats
	}
	var l lanes
	measureAVX2(&reference[0], &candidate[0], groups, tolerance.Atol, tolerance.Rtol, &l)
	for i := range 4 {
		stats.merge(Stats{
			Finite: int64(groups), Outside: l.outside[i], MaxError: l.maxError[i], MaxReference: l.maxReference[i], WorstRatio: l.worst[i],
			ReferenceSquares: l.referenceSquares[i], CandidateSquares: l.candidateSquares[i], Products: l.products[i], ErrorSquares: l.errorSquares[i],
		})
	}
	return stats
}
