package tensordiff

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheVectorKernelEqualsThePlainOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	odd := []float32{
		0, 0, 1, 1.5, math.MaxFloat32, math.SmallestNonzeroFloat32,
		float32(math.NaN()), float32(math.Inf(1)), float32(math.Inf(-1)),
	}
	for trial := range 2000 {
		reference := make([]float32, trial%41)
		candidate := make([]float32, trial%41)
		for i := range reference {
			reference[i] = float32(random.NormFloat64())
			candidate[i] = reference[i] + float32(random.NormFloat64()*float64(random.IntN(2))/4)
			if random.IntN(4) == 0 {
				kinds := 1 + trial%len(odd)
				reference[i] = odd[random.IntN(kinds)]
				candidate[i] = odd[random.IntN(kinds)]
			}
		}
		tolerance := Tolerance{Atol: float64(random.IntN(3)) / 4, Rtol: float64(random.IntN(3)) / 4}
		want := measure(slices.Clone(reference), slices.Clone(candidate), tolerance, measureFinite)
		got := measure(reference, candidate, tolerance, measureFloat32)
		sums := func(s *Stats) []*float64 {
			return []*float64{&s.ReferenceSquares, &s.CandidateSquares, &s.ErrorSquares, &s.Products}
		}
		scale := want.ReferenceSquares + want.CandidateSquares
		for i, sum := range sums(&got) { // they are added in another order
			require.InDelta(t, *sums(&want)[i], *sum, 1e-14*scale)
			*sum = *sums(&want)[i]
		}
		require.Equal(t, want, got)
	}
}
