package cause

import (
	"math"
	"slices"
	"testing"

	"gpudiag/analysis"
	fixture "gpudiag/internal/tensorfixture"
)

func TestThresholdOfResiduals(t *testing.T) {
	fixture.CheckThresholds(t, []fixture.Threshold{
		{
			Name:   "a fit may leave 3 times the noise",
			Inside: 0.028, Outside: 0.032,
			Holds: func(t *testing.T, residual float64) bool {
				x := normal(2048)
				return fitOf(t, offset, Case{Noise: 0.01}, x, withNoise(linear(x, 1, 0.1), residual)).holds
			},
		},
		{
			Name:   "or 5% of the error",
			Inside: 0.046, Outside: 0.054,
			Holds: func(t *testing.T, residual float64) bool {
				x := normal(2048)
				return fitOf(t, offset, Case{}, x, withNoise(linear(x, 1, 1), residual)).holds
			},
		},
		{
			Name:   "but never half of the error",
			Inside: 0.47, Outside: 0.53,
			Holds: func(t *testing.T, residual float64) bool {
				x := normal(2048)
				added := math.Sqrt(1 - residual*residual) // for an error of 1
				return fitOf(t, offset, Case{Noise: 1}, x, withNoise(linear(x, 1, added), residual)).holds
			},
		},
		{
			Name:   "nor a quarter of the candidate",
			Inside: 0.23, Outside: 0.27,
			Holds: func(t *testing.T, share float64) bool {
				x := normal(2048)
				correlation := math.Sqrt(1 - share*share)
				return fitOf(t, scale, Case{}, x, linear(correlatedWith(x, correlation), 0.01, 0)).holds
			},
		},
		{
			Name:   "a fit with under 3 spare values may leave only noise",
			Inside: 4, Outside: 3,
			Holds: func(t *testing.T, values float64) bool {
				x := normal(int(values))
				return fitOf(t, scale, Case{}, x, withNoise(linear(x, 2, 0), 0.01)).holds
			},
		},
		{
			Name:   "a fit with under 32 spare values may leave only a tenth",
			Inside: 33, Outside: 32,
			Holds: func(t *testing.T, values float64) bool {
				x := normal(int(values))
				return fitOf(t, offset, Case{Noise: 1}, x, withNoise(linear(x, 1, 1), 0.2)).holds
			},
		},
	})
}

// withChannelBias adds the amount to even channels, and subtracts it from odd ones.
func withChannelBias(x array, amount float64) array {
	return x.Map(func(i int, v float64) float64 { return v + amount*alternating(i) })
}

func TestThresholdOfChoiceAndConfidence(t *testing.T) {
	fixture.CheckThresholds(t, []fixture.Threshold{
		{
			Name:   "a later fit wins if it leaves under a third",
			Inside: 3.3, Outside: 2.7,
			Holds: func(t *testing.T, ratio float64) bool {
				const laterResidual = 0.01
				x := normal(128, 16)
				biased := withChannelBias(linear(x, 1, 1), laterResidual*math.Sqrt(ratio*ratio-1))
				return findingOf(t, Case{}, x, withNoise(biased, laterResidual)).ID == "affine_per_channel"
			},
		},
		{
			Name:   "unless the earlier one leaves under 0.2%",
			Inside: 0.0018, Outside: 0.0022,
			Holds: func(t *testing.T, residual float64) bool {
				x := normal(16, 16)
				return findingOf(t, Case{}, x, withChannelBias(linear(x, 1, 1), residual)).ID == "offset"
			},
		},
		{
			Name:   "high confidence may leave 10% of the error",
			Inside: 0.093, Outside: 0.108,
			Holds: func(t *testing.T, residual float64) bool {
				x := normal(2048)
				s := sampleOf(t, Case{Noise: 0.05}, x, withNoise(linear(x, 1, 1), residual))
				return s.confidenceIn(testOffset(s)) == analysis.High
			},
		},
		{
			Name:   "and needs 4 values",
			Inside: 4, Outside: 3,
			Holds: func(t *testing.T, values float64) bool {
				x := normal(int(values))
				return findingOf(t, Case{}, x, linear(x, 2, 0)).Confidence == analysis.High
			},
		},
	})
}

func TestThresholdOfSampling(t *testing.T) {
	fixture.CheckThresholds(t, []fixture.Threshold{
		{
			Name:   "up to 32,768 elements are all used",
			Inside: 32768, Outside: 32769,
			Holds: func(t *testing.T, elements float64) bool {
				x := normal(int(elements))
				return len(sampleOf(t, Case{}, x, x).points) == int(elements)
			},
		},
		{
			Name:   "an element is wrong from 6 times its noise",
			Inside: 6.5, Outside: 5.5,
			Holds: func(t *testing.T, sigmas float64) bool {
				ones := linear(normal(8), 0, 1) // the noise is 0.01 of the RMS and of the value
				return sampleOf(t, Case{Noise: 0.01}, ones, plus(ones, 0.02*sigmas, 0, 1)).wrong == 1
			},
		},
		{
			Name:   "a probe is off by half the RMS error",
			Inside: 0.54, Outside: 0.46,
			Holds: func(t *testing.T, off float64) bool {
				x := normal(100)
				return sampleOf(t, Case{}, x, plus(plus(x, 1, 1, 100), off, 0, 1)).probes[0].index == 0
			},
		},
	})
}

// survivesMisses maps 64 wrong elements to their sources. Those at the missed places keep that share of their error.
func survivesMisses(t *testing.T, share float64, missed ...int) bool {
	reference := plus(linear(normal(128), 0, 0), 1, 64, 128)
	for _, at := range missed {
		reference.Values[64+at] -= share
	}
	s := sampleOf(t, Case{}, reference, plus(reference, 1, 0, 64))
	return isFinite(s.residualOfMap(func(index int64) int64 {
		if index >= 64 {
			return -1
		}
		return index + 64
	}))
}

// coverageSuffices maps only the first points of a reversed vector.
func coverageSuffices(t *testing.T, covered float64, points int) bool {
	x := normal(points)
	reversed := x.Map(func(i int, _ float64) float64 { return x.Values[points-1-i] })
	return isFinite(sampleOf(t, Case{}, x, reversed).residualOfMap(func(index int64) int64 {
		if index >= int64(covered) {
			return -1
		}
		return int64(points) - 1 - index
	}))
}

func TestThresholdOfIndexMaps(t *testing.T) {
	fixture.CheckThresholds(t, []fixture.Threshold{
		{
			Name:   "a map may miss 2 probes",
			Inside: 2, Outside: 3,
			Holds: func(t *testing.T, misses float64) bool {
				return survivesMisses(t, 1, []int{0, 1, 2}[:int(misses)]...)
			},
		},
		{
			Name:   "among the first 8",
			Inside: 8, Outside: 7,
			Holds: func(t *testing.T, thirdMiss float64) bool {
				return survivesMisses(t, 1, 0, 1, int(thirdMiss))
			},
		},
		{
			Name:   "a miss leaves three quarters of a probe's error",
			Inside: 0.7, Outside: 0.8,
			Holds: func(t *testing.T, share float64) bool {
				return survivesMisses(t, share, 0, 1, 2)
			},
		},
		{
			Name:   "a map covers half of the points",
			Inside: 50, Outside: 49,
			Holds: func(t *testing.T, covered float64) bool {
				return coverageSuffices(t, covered, 100)
			},
		},
		{
			Name:   "or a quarter",
			Inside: 250, Outside: 249,
			Holds: func(t *testing.T, covered float64) bool {
				return coverageSuffices(t, covered, 1000)
			},
		},
		{
			Name:   "if that is 128 points",
			Inside: 128, Outside: 127,
			Holds: func(t *testing.T, covered float64) bool {
				return coverageSuffices(t, covered, 400)
			},
		},
	})
}

func TestThresholdOfSearchesAmongOtherTensors(t *testing.T) {
	fixture.CheckThresholds(t, []fixture.Threshold{
		{
			Name:   "the first 256 values rule a tensor out",
			Inside: 256, Outside: 255,
			Holds: func(t *testing.T, spikeAt float64) bool {
				x := normal(4096)
				earlier := plus(unrelated(x), 3, int(spikeAt), int(spikeAt)+1)
				return fitOf(t, staleStep, Case{Earlier: others(earlier)}, x, unrelated(x)).holds
			},
		},
		{
			Name:   "if they leave 1.5 times what the whole may",
			Inside: 1.4, Outside: 1.6,
			Holds: func(t *testing.T, factor float64) bool {
				x := normal(2048)
				earlier := plus(unrelated(x), factor*0.05*math.Sqrt2, 0, 256)
				return fitOf(t, staleStep, Case{Earlier: others(earlier)}, x, unrelated(x)).holds
			},
		},
		{
			Name:   "32 tensors are read in full",
			Inside: 32, Outside: 33,
			Holds: func(t *testing.T, tensors float64) bool {
				x := normal(300)
				decoys := slices.Repeat(others(plus(unrelated(x), 9, 256, 300)), int(tensors)-1)
				peers := slices.Concat(decoys, others(unrelated(x)))
				return fitOf(t, swappedOutputs, Case{Peers: peers}, x, unrelated(x)).holds
			},
		},
	})
}
