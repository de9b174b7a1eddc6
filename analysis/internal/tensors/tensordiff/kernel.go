package tensordiff

import (
	"math"

	"gpudiag/analysis/internal/tensors/tensor"
)

// A finiteKernel compares two blocks on the assumption that every value is finite.
type finiteKernel[F float32 | float64] func(reference, candidate []F, tolerance Tolerance) Stats

// measure compares two blocks, and may overwrite them. It tries the kernel first: the sums show if that was wrong.
func measure[F float32 | float64](reference, candidate []F, tolerance Tolerance, kernel finiteKernel[F]) Stats {
	stats := kernel(reference, candidate, tolerance)
	if isFinite(stats.ReferenceSquares + stats.CandidateSquares) {
		return stats
	}
	stats = Stats{}
	finite := 0 // the finite pairs move to the front
	for i, r := range reference {
		c := candidate[i]
		switch {
		case isFinite(r) && isFinite(c):
			reference[finite] = r
			candidate[finite] = c
			finite++
		case isFinite(r):
			stats.NewNonFinite++
		case math.IsNaN(float64(r)) && math.IsNaN(float64(c)):
			stats.BothNaN++
		case r != c:
			stats.OtherNonFinite++
		}
	}
	stats.merge(kernel(reference[:finite], candidate[:finite], tolerance))
	return stats
}

func isFinite[F float32 | float64](value F) bool { return math.Abs(float64(value)) <= math.MaxFloat64 }

// measureFloat32 is measureFinite, on vectors where the processor has them. That is faster than the files can be read.
func measureFloat32(reference, candidate []float32, tolerance Tolerance) Stats {
	stats := measureVectors(reference, candidate, tolerance)
	stats.merge(measureFinite(reference[stats.Finite:], candidate[stats.Finite:], tolerance))
	return stats
}

// measureFinite is where a comparison spends its time. Its branches are rarely taken, whatever the data.
func measureFinite[F float32 | float64](reference, candidate []F, tolerance Tolerance) Stats {
	var referenceSquares, candidateSquares, products, errorSquares, maxError, maxReference, worst float64
	var outside int64
	candidate = candidate[:len(reference)]
	for i, value := range reference {
		r := float64(value)
		c := float64(candidate[i])
		size := math.Abs(r)
		difference := math.Abs(c - r)
		referenceSquares += r * r
		candidateSquares += c * c
		products += r * c
		errorSquares += difference * difference
		allowed := tolerance.Allowed(size)
		outside += oneIf(difference > allowed)
		if difference > worst*allowed {
			worst = difference / allowed
		}
		if difference > maxError {
			maxError = difference
		}
		if size > maxReference {
			maxReference = size
		}
	}
	return Stats{
		Finite:           int64(len(reference)),
		Outside:          outside,
		ReferenceSquares: referenceSquares,
		CandidateSquares: candidateSquares,
		Products:         products,
		ErrorSquares:     errorSquares,
		MaxError:         maxError,
		MaxReference:     maxReference,
		WorstRatio:       worst,
	}
}

// oneIf compiles without a branch.
func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

// countUnequal compares integers exactly, which float64 cannot above 2^53.
func countUnequal(a, b tensor.DType, rawA, rawB []byte) (unequal int64) {
	for len(rawA) > 0 {
		unequal += oneIf(a.ExactInt(rawA) != b.ExactInt(rawB))
		rawA = rawA[a.Width():]
		rawB = rawB[b.Width():]
	}
	return unequal
}
