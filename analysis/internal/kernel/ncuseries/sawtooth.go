package ncuseries

const (
	// A tooth falls from toothTop of the plateau to toothBottom. The gap keeps jitter around one level from counting.
	toothTop    = 0.7
	toothBottom = 0.35
	// minTeeth tells a repeating pattern from a kernel with two or three phases.
	minTeeth = 3
	// minToothShare of the samples has to lie at each level, so that a few dropouts are no sawtooth.
	minToothShare = 0.2
)

func findSawtooth(series Series) (Reading, bool) {
	plateau := plateauOf(series.Values)
	var teeth, highs, lows int
	wasHigh := false
	for _, value := range series.Values {
		switch {
		case value >= plateau*toothTop:
			highs++
			wasHigh = true
		case value <= plateau*toothBottom:
			lows++
			if wasHigh {
				teeth++
			}
			wasHigh = false
		}
	}
	count := float64(len(series.Values))
	if teeth < minTeeth || float64(min(highs, lows)) < count*minToothShare {
		return Reading{}, false
	}
	return Reading{
		Shape:   Sawtooth,
		Series:  series,
		Teeth:   teeth,
		LowPct:  100 * float64(lows) / count,
		LostPct: 100 * max(1-Mean(series.Values)/plateau, 0),
	}, true
}
