package cause

import (
	"math"
	"strings"
	"testing"

	fixture "gpudiag/internal/tensorfixture"
)

// These are the thresholds of the patterns that describe an unknown cause.

func mentions(t *testing.T, text string, c Case, reference, candidate array) bool {
	return strings.Contains(sampleOf(t, c, reference, candidate).describeUnknown().explanation, text)
}

// isFunctionOfValue tests 256 points, where that share of the squared error is a smooth function of the value.
// An eighth is taken off for chance.
func isFunctionOfValue(t *testing.T, c Case, share float64) bool {
	x := filled(func(i int) float64 { return (float64(i) - 127.5) / 128 }, 256)
	candidate := x.Map(func(i int, v float64) float64 {
		smooth := math.Sqrt2 * math.Cos(math.Pi*v)
		rough := alternating(i / 2) // neighbours are uncorrelated
		return v + math.Sqrt(share)*smooth + math.Sqrt(1-share)*rough
	})
	return mentions(t, "function of the value", c, x, candidate)
}

// followsSlope tests a vector whose error has that correlation with the slope, scaled by the distance from the centre.
func followsSlope(t *testing.T, count int, correlation float64) bool {
	x := normal(count)
	slopes := x.Map(func(i int, _ float64) float64 {
		slope := x.Values[min(i+1, count-1)] - x.Values[max(i-1, 0)]
		return slope * (float64(i) - float64(count-1)/2)
	})
	errors := correlatedWith(linear(slopes, 1/standardDeviation(slopes.Values), 0), correlation)
	candidate := x.Map(func(i int, v float64) float64 { return v + errors.Values[i] })
	return mentions(t, "follows the slope", Case{}, x, candidate)
}

// repeating has that many different values.
func repeating(values float64, count int) array {
	return filled(func(i int) float64 { return float64(i % int(values)) }, count)
}

func TestThresholdOfPatternsInValues(t *testing.T) {
	fixture.CheckThresholds(t, []fixture.Threshold{
		{
			Name:   "a quarter of the error is a function of the value",
			Inside: 0.395, Outside: 0.355,
			Holds: func(t *testing.T, share float64) bool {
				return isFunctionOfValue(t, Case{}, share)
			},
		},
		{
			Name:   "or half, after undumped tensors",
			Inside: 0.66, Outside: 0.59,
			Holds: func(t *testing.T, share float64) bool {
				return isFunctionOfValue(t, Case{UndumpedBefore: true}, share)
			},
		},
		{
			Name:   "over 16 different values",
			Inside: 16, Outside: 15,
			Holds: func(t *testing.T, values float64) bool {
				x := filled(func(i int) float64 { return float64(i) - values/2 }, int(values))
				bent := x.Map(func(_ int, v float64) float64 { return v + math.Cos(v/8) })
				return mentions(t, "function of the value", Case{}, x, bent)
			},
		},
		{
			Name:   "the error has a correlation of 0.5 with the slope",
			Inside: 0.55, Outside: 0.45,
			Holds: func(t *testing.T, correlation float64) bool {
				return followsSlope(t, 1021, correlation)
			},
		},
		{
			Name:   "over 64 inner points",
			Inside: 66, Outside: 65,
			Holds: func(t *testing.T, points float64) bool {
				return followsSlope(t, int(points), 1)
			},
		},
		{
			Name:   "a quantised tensor has up to 256 values",
			Inside: 256, Outside: 257,
			Holds: func(t *testing.T, values float64) bool {
				return mentions(t, "distinct values", Case{}, normal(1301), repeating(values, 1301))
			},
		},
		{
			Name:   "where the reference has 4 times as many",
			Inside: 40, Outside: 39,
			Holds: func(t *testing.T, values float64) bool {
				return mentions(t, "distinct values", Case{}, repeating(values, 101), repeating(10, 101))
			},
		},
	})
}

func TestThresholdOfPatternsInPlaces(t *testing.T) {
	fixture.CheckThresholds(t, []fixture.Threshold{
		{
			Name:   "an error in under a quarter of the elements is local",
			Inside: 24, Outside: 25,
			Holds: func(t *testing.T, wrong float64) bool {
				x := normal(100)
				return mentions(t, "the first at", Case{}, x, plus(x, 1, 0, int(wrong)))
			},
		},
		{
			Name:   "one slice holds 95% of the squared error",
			Inside: 0.96, Outside: 0.94,
			Holds: func(t *testing.T, share float64) bool {
				x := normal(4, 16)
				elsewhere := math.Sqrt(16/share - 16)
				return mentions(t, "at index 1 of axis 0", Case{}, x, plus(plus(x, 1, 16, 32), elsewhere, 40, 41))
			},
		},
		{
			Name:   "in 8 elements",
			Inside: 8, Outside: 7,
			Holds: func(t *testing.T, width float64) bool {
				x := normal(4, int(width))
				return mentions(t, "at index 0 of axis 0", Case{}, x, plus(x, 1, 0, int(width)))
			},
		},
		{
			Name:   "of an axis of 3",
			Inside: 3, Outside: 2,
			Holds: func(t *testing.T, rows float64) bool {
				x := normal(int(rows), 16)
				return mentions(t, "at index 0 of axis 0", Case{}, x, plus(x, 1, 0, 16))
			},
		},
		{
			Name:   "or both ends of an axis of 5 do",
			Inside: 5, Outside: 4,
			Holds: func(t *testing.T, rows float64) bool {
				x := normal(int(rows), 16)
				count := len(x.Values)
				return mentions(t, "both ends of axis 0", Case{}, x, plus(plus(x, 1, 0, 16), 1, count-16, count))
			},
		},
	})
}
