package cause

import (
	"testing"

	fixture "gpudiag/internal/tensorfixture"
)

// findsReversal reverses four channels, of which the first and the last differ in one row only.
func findsReversal(t *testing.T, rows, differingRow int) bool {
	x := normal(rows, 4)
	for row := range rows {
		x.Values[4*row+3] = x.Values[4*row]
	}
	x.Values[4*differingRow] += 10
	reversed := x.Map(func(i int, _ float64) float64 { return x.Values[i^3] })
	return fitOf(t, channelOrder, Case{}, x, reversed).holds
}

func TestThresholdOfSampleSizes(t *testing.T) {
	fixture.CheckThresholds(t, []fixture.Threshold{
		{
			Name:   "each of up to 128 wrong elements is a probe",
			Inside: 128, Outside: 129,
			Holds: func(t *testing.T, wrong float64) bool {
				// All are in the first row, except for the last and largest.
				x := normal(4, 200)
				candidate := plus(plus(x, 1, 0, int(wrong)-1), 10, 799, 800)
				return sampleOf(t, Case{}, x, candidate).describeWorstSlice() == ""
			},
		},
		{
			Name:   "any of up to 24 rows tells two channels apart",
			Inside: 24, Outside: 25,
			Holds: func(t *testing.T, rows float64) bool {
				for row := range int(rows) {
					if !findsReversal(t, int(rows), row) {
						return false
					}
				}
				return true
			},
		},
		{
			Name:   "32,768 channels are fitted",
			Inside: 32_768, Outside: 32_769,
			Holds: func(t *testing.T, channels float64) bool {
				x := normal(16, int(channels))
				biases := unrelated(x).Values[:int(channels)]
				biased := x.Map(func(i int, v float64) float64 { return v + biases[i%len(biases)] })
				return fitOf(t, affinePerChannel, Case{}, x, biased).holds
			},
		},
		{
			Name:   "an exchange of two constants shows in the first 128 elements",
			Inside: 128, Outside: 127,
			Holds: func(t *testing.T, firstOther float64) bool {
				ones := linear(normal(200), 0, 1)
				twos := linear(ones, 2, 0)
				exchanged := plus(ones, 5, int(firstOther), 200)
				peer := Other{Tensor: tensorOf(twos), Candidate: tensorOf(exchanged), Wrong: true}
				return fitOf(t, swappedOutputs, Case{Peers: []Other{peer}}, ones, twos).holds
			},
		},
	})
}
