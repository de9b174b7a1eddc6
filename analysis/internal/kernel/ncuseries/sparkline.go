package ncuseries

import "math"

// Downsample averages the values into at most width buckets. Every value falls into one, so the end is never lost.
func Downsample(values []float64, width int) []float64 {
	if len(values) <= width {
		return values
	}
	buckets := make([]float64, width)
	for i := range buckets {
		buckets[i] = Mean(values[i*len(values)/width : (i+1)*len(values)/width])
	}
	return buckets
}

// Mean is 0 for no values.
func Mean(values []float64) (mean float64) {
	for _, value := range values {
		mean += value / float64(len(values))
	}
	return mean
}

// Sparkline draws the values in at most width characters, from 0 at the lowest bar to top at the highest.
func Sparkline(values []float64, width int, top float64) string {
	bars := []rune("▁▂▃▄▅▆▇█")
	var line []rune
	for _, value := range Downsample(values, width) {
		level := 0
		if top > 0 {
			level = int(math.Round(min(value/top, 1) * float64(len(bars)-1)))
		}
		line = append(line, bars[level])
	}
	return string(line)
}
