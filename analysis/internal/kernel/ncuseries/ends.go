package ncuseries

import "slices"

const (
	// smoothWidth is how many averages the ends are judged on, which evens out the jitter of single samples.
	smoothWidth = 50
	// lowShare of a series' peak is where an end counts as idle; a last wave that is half full lies below it.
	lowShare = 0.6
	// minEndShare of the launch, and minEndSamples, are more than the usual start and drain take.
	minEndShare   = 0.15
	minEndSamples = 3
)

// findLowEnd finds a LongTail or a Ramp: an end at which SMs or warps are idle, or else at which every busy unit is.
// One idle unit is only a change of phase.
func findLowEnd(shape Shape, activity, busy []Series) (Reading, bool) {
	for _, series := range activity {
		if reading, found := lowEndOf(shape, series); found {
			return reading, true
		}
	}
	if len(busy) == 0 {
		return Reading{}, false
	}
	for _, other := range busy[1:] {
		if _, found := lowEndOf(shape, other); !found {
			return Reading{}, false
		}
	}
	reading, found := lowEndOf(shape, busy[0])
	reading.SMsStayActive = len(activity) > 0
	return reading, found
}

func lowEndOf(shape Shape, series Series) (Reading, bool) {
	values := slices.Clone(Downsample(series.Values, smoothWidth))
	if shape == LongTail {
		slices.Reverse(values)
	}
	peak := slices.Max(values)
	lowCount := slices.IndexFunc(values, func(value float64) bool { return value >= peak*lowShare })
	share := float64(lowCount) / float64(len(values))
	if lowCount < minEndSamples || share < minEndShare {
		return Reading{}, false
	}
	return Reading{
		Shape:   shape,
		Series:  series,
		LowPct:  100 * share,
		LostPct: 100 * share * (1 - Mean(values[:lowCount])/peak),
	}, true
}
