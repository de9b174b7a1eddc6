package cause

const (
	// noiseSlack allows for the scatter of rounding noise around its estimate.
	noiseSlack = 3
	// looseResidualShare of the error may remain beyond the noise, since undumped layers add noise that is not seen.
	looseResidualShare = 0.05
	// maxResidualShare is the most that may ever remain: three quarters of the squared error have to go.
	maxResidualShare = 0.5
	// clearResidualShare is the most that may remain for high confidence.
	clearResidualShare = 0.1
	// minValues is the fewest values that do not agree by chance.
	minValues = 4

	// minSpareValues is how many values beyond its parameters a fit needs, for it to leave more than noise.
	minSpareValues = 3
	// ampleSpareValues is from how many a fit does not halve an error by chance.
	ampleSpareValues = 32
	// maxUnexplainedShare of the candidate itself may remain after a linear fit.
	// Without it, small unrelated values would be the reference times nearly nothing.
	maxUnexplainedShare = 0.25
)

// explains reports whether a residual is small enough for a hypothesis to hold. NaN is not.
func (s *sample) explains(residual float64) bool {
	if s.rmsError == 0 { // the sides differ only in what is finite
		return residual <= noiseSlack*s.noise
	}
	return residual <= s.residualLimit() && residual <= maxResidualShare*s.rmsError
}

// residualLimit is what noise, seen or not, can account for.
func (s *sample) residualLimit() float64 {
	return max(noiseSlack*s.noise, looseResidualShare*s.rmsError)
}

// fitExplains is explains for a fit with free parameters. spare counts the values beyond those.
func (s *sample) fitExplains(residual float64, spare int) bool {
	switch {
	case !s.explains(residual):
		return false
	case spare < minSpareValues && residual > noiseSlack*s.noise:
		return false
	}
	return spare >= ampleSpareValues || residual <= clearResidualShare*s.rmsError
}

// residualOf is the RMS distance of the candidate from a prediction, over the finite points.
func (s *sample) residualOf(predict func(point) float64) float64 {
	var squares float64
	for _, p := range s.finite {
		squares += square(p.candidate - predict(p))
	}
	return rootMean(squares, len(s.finite))
}
