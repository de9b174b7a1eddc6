package cause

import (
	"math"
	"slices"
	"testing"

	"gpudiag/analysis"
	fixture "gpudiag/internal/tensorfixture"
)

// These are the thresholds of the causes that depend on where a value is.

// rolled takes each element from that many rows and columns further on, wrapping around.
func rolled(x array, rows, columns int) array {
	height := x.Shape[0]
	width := x.Shape[1]
	return x.Map(func(i int, _ float64) float64 { return x.Values[(i/width+rows)%height*width+(i+columns)%width] })
}

func TestThresholdOfOrdersAndShifts(t *testing.T) {
	fixture.CheckThresholds(t, []fixture.Threshold{
		{
			Name:   "a rotation of up to 4 channels is an order",
			Inside: 4, Outside: 5,
			Holds: func(t *testing.T, channels float64) bool {
				x := normal(20, int(channels))
				return findingOf(t, Case{}, x, rolled(x, 0, 1)).ID == "channel_order"
			},
		},
		{
			Name:   "a rotation by up to 32 is a shift",
			Inside: 32, Outside: 33,
			Holds: func(t *testing.T, by float64) bool {
				x := normal(6, 101)
				return findingOf(t, Case{}, x, rolled(x, 0, int(by))).ID == "shift"
			},
		},
		{
			Name:   "along two axes by up to 3",
			Inside: 3, Outside: 4,
			Holds: func(t *testing.T, by float64) bool {
				x := normal(20, 20)
				return fitOf(t, shift, Case{}, x, rolled(x, int(by), int(by))).holds
			},
		},
		{
			Name:   "a shift changes 2 elements",
			Inside: 2, Outside: 1,
			Holds: func(t *testing.T, edges float64) bool {
				flat := linear(normal(12), 0, 1)
				end := map[float64]int{1: 12, 2: 8}[edges]
				return fitOf(t, shift, Case{}, plus(flat, 4, 4, end), plus(flat, 4, 5, min(end+1, 12))).holds
			},
		},
		{
			Name:   "a moved value keeps under a quarter of its error",
			Inside: 0.23, Outside: 0.27,
			Holds: func(t *testing.T, share float64) bool {
				x := filled(alternating, 16, 2)
				swapped := linear(x, -(1+share)/(1-share), 0)
				return fitOf(t, channelOrder, Case{Noise: 1}, x, swapped).holds
			},
		},
		{
			Name:   "4,096 channels are searched",
			Inside: 4096, Outside: 4097,
			Holds: func(t *testing.T, channels float64) bool {
				x := normal(int(channels))
				return fitOf(t, channelOrder, Case{}, x, linear(x, 1, 100)).notRun == ""
			},
		},
		{
			Name:   "6 axes are permuted",
			Inside: 6, Outside: 7,
			Holds: func(t *testing.T, axes float64) bool {
				x := normal(slices.Repeat([]int{2}, int(axes))...)
				return fitOf(t, layoutPermutation, Case{}, x, unrelated(x)).notRun == ""
			},
		},
	})
}

// rotatedByOneAngle turns each pair of neighbours by half a radian.
func rotatedByOneAngle(x array) array {
	sin, cos := math.Sincos(0.5)
	return x.Map(func(i int, v float64) float64 { return v*cos - alternating(i)*x.Values[i^1]*sin })
}

// findsOtherPairing rotates an input with one pairing on each side.
func findsOtherPairing(t *testing.T, x array) bool {
	return fitOf(t, ropeInterleave, Case{Inputs: others(x)}, fixture.Rotate(x, false), fixture.Rotate(x, true)).holds
}

func TestThresholdOfRotaryEmbeddings(t *testing.T) {
	fixture.CheckThresholds(t, []fixture.Threshold{
		{
			Name:   "a head has at least 4 elements",
			Inside: 4, Outside: 2,
			Holds: func(t *testing.T, size float64) bool {
				return findsOtherPairing(t, normal(16, int(size)))
			},
		},
		{
			Name:   "and at most 512",
			Inside: 512, Outside: 514,
			Holds: func(t *testing.T, size float64) bool {
				return findsOtherPairing(t, normal(3, int(size)))
			},
		},
		{
			Name:   "without the input, norms vary by 10 times the noise",
			Inside: 11, Outside: 9,
			Holds: func(t *testing.T, ratio float64) bool {
				const spread = 0.25
				x := normal(65, 16)
				x = x.Map(func(i int, v float64) float64 {
					head := i / 16
					return v / norm(x.Values[16*head:][:16]) * (4 + spread*alternating(head))
				})
				c := Case{Noise: spread / ratio}
				return fitOf(t, ropeInterleave, c, fixture.Rotate(x, false), fixture.Rotate(x, true)).holds
			},
		},
		{
			Name:   "another angle shows in 6 pairs",
			Inside: 6, Outside: 5,
			Holds: func(t *testing.T, pairs float64) bool {
				x := normal(2 * int(pairs))
				return sampleOf(t, Case{}, x, rotatedByOneAngle(x)).rotatedHeadSize() > 0
			},
		},
		{
			Name:   "whose norms keep under a fifth of the error",
			Inside: 1.066, Outside: 1.08,
			Holds: func(t *testing.T, gain float64) bool {
				x := normal(64, 4) // those gains leave 0.18 and 0.22
				return sampleOf(t, Case{Noise: 0.1}, x, linear(rotatedByOneAngle(x), gain, 0)).rotatedHeadSize() > 0
			},
		},
	})
}

func TestThresholdOfTails(t *testing.T) {
	fixture.CheckThresholds(t, []fixture.Threshold{
		{
			Name:   "three quarters of a tail are wrong",
			Inside: 150, Outside: 149,
			Holds: func(t *testing.T, wrong float64) bool {
				x := normal(400)
				candidate := plus(plus(x, 1, 200, 201), 1, 401-int(wrong), 400)
				return fitOf(t, tailRegion, Case{}, x, candidate).holds
			},
		},
		{
			Name:   "or a quarter of a sampled tail of zeros",
			Inside: 0.26, Outside: 0.24,
			Holds: func(_ *testing.T, share float64) bool {
				return tail{points: 100, zeros: 100, informativeInHead: 100, wrongShare: share}.isWrongThroughout()
			},
		},
		{
			Name:   "its last 1% may be correct",
			Inside: 990, Outside: 989,
			Holds: func(t *testing.T, end float64) bool {
				x := normal(1000)
				return fitOf(t, tailRegion, Case{}, x, plus(x, 1, 600, int(end))).holds
			},
		},
		{
			Name:   "in the flat buffer it starts after 5%",
			Inside: 50, Outside: 49,
			Holds: func(t *testing.T, start float64) bool {
				x := normal(10, 100)
				return fitOf(t, tailRegion, Case{}, x, plus(x, 1, int(start), 1000)).holds
			},
		},
		{
			Name:   "one over half of the tensor has low confidence",
			Inside: 49, Outside: 50,
			Holds: func(t *testing.T, start float64) bool {
				x := normal(100)
				return fitOf(t, tailRegion, Case{}, x, plus(x, 1, int(start), 100)).confidence == analysis.Low
			},
		},
	})
}
