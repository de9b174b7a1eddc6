package phrase

import "gpudiag/analysis"

// Fact is a derived figure as evidence. Its name is in snake case, and its unit is singular.
func Fact[Number ~int | ~int32 | ~int64 | ~float64](name string, value Number, unit string) analysis.Evidence {
	return analysis.Evidence{Name: name, Value: Round(float64(value)), Unit: unit}
}

// HighIf is the confidence in a finding that holds, by whether its numbers are far from the threshold.
func HighIf(isClear bool) analysis.Confidence {
	if isClear {
		return analysis.High
	}
	return analysis.Medium
}
