package cause

import (
	"fmt"
	"math"
	"slices"

	"gpudiag/analysis"
)

const (
	// minSpareValues is how many values beyond its parameters a fit needs, to be a test at all.
	minSpareValues = 8
	// maxFittedChannels bounds the memory of a fit. With more, a sample has under two values for each.
	maxFittedChannels = evenPoints
	// simplerWithin is how much more a simpler form may leave and still be the one named.
	simplerWithin = 1.5
)

// A line is candidate = gain * reference + bias.
type line struct{ gain, bias float64 }

// moments are one channel's sums, around its means.
type moments struct {
	count int
	// repeats counts the values that equal one of the first few. Equal batch items test a fit no more than one does.
	repeats                                      int
	first                                        []float64
	reference, candidate                         float64
	referenceSquares, candidateSquares, products float64
}

// A form is one way to fit a line to a channel.
type form struct {
	parameters int
	fit        func(moments) line
	fix        string
}

var forms = []form{
	{1, func(m moments) line { return line{1, m.candidate - m.reference} },
		"Check this layer's bias or the per-channel mean: dropped, doubled or taken from another layer."},
	{1, func(m moments) line {
		n := float64(m.count)
		return line{ratioOr1(m.products+n*m.reference*m.candidate, m.referenceSquares+n*m.reference*m.reference), 0}
	}, "Check this layer's per-channel gain: the weight of a normalisation, a standard deviation, or per-channel Q/DQ scales."},
	{2, func(m moments) line {
		gain := ratioOr1(m.products, m.referenceSquares)
		return line{gain, m.candidate - gain*m.reference}
	}, "Check this layer's per-channel constants: a normalisation's epsilon, gain (w or 1 + w) and statistics, or the input's mean and standard deviation."},
}

func ratioOr1(a, b float64) float64 {
	if b == 0 {
		return 1
	}
	return a / b
}

var affinePerChannel = hypothesis{id: "affine_per_channel", test: func(s *survey) fit {
	best := fit{notRun: "too few values for each channel"}
	for _, f := range forms {
		for _, a := range axesOf(s.Reference.Shape) {
			if a.size > maxFittedChannels || s.error == 0 {
				continue
			}
			found, ran := s.fitChannels(a, f)
			if found.holds && (!best.holds || found.left*simplerWithin < best.left) {
				best = found
			} else if ran {
				best.notRun = ""
			}
		}
	}
	return best
}}

func (s *survey) channelMoments(a axis) []moments {
	channels := make([]moments, a.size)
	for _, p := range s.finite {
		m := &channels[a.of(p.index)]
		m.count++
		if slices.Contains(m.first, p.reference) {
			m.repeats++
		} else if len(m.first) < minTelling {
			m.first = append(m.first, p.reference)
		}
		r := p.reference - m.reference
		c := p.candidate - m.candidate
		m.reference = m.reference + r/float64(m.count)
		m.candidate = m.candidate + c/float64(m.count)
		m.referenceSquares = m.referenceSquares + r*(p.reference-m.reference)
		m.candidateSquares = m.candidateSquares + c*(p.candidate-m.candidate)
		m.products += r * (p.candidate - m.candidate)
	}
	return channels
}

func (s *survey) fitChannels(a axis, f form) (found fit, ran bool) {
	channels := s.channelMoments(a)
	lines := make([]line, a.size)
	var gains, biases []float64
	var spare, different, telling int
	var within float64
	for i, m := range channels {
		different = different + m.count - m.repeats
		telling = telling + max(m.count-m.repeats-f.parameters, 0)
		lines[i] = f.fit(m)
		if m.count > f.parameters {
			spare = spare + m.count - f.parameters
			within = within + m.candidateSquares
			gains = append(gains, lines[i].gain)
			biases = append(biases, lines[i].bias)
		}
	}
	if telling < minSpareValues || 3*telling < different {
		return fit{}, false
	}
	left := s.leftBy(func(p point) float64 { return lines[a.of(p.index)].gain*p.reference + lines[a.of(p.index)].bias })
	left *= math.Sqrt(float64(len(s.finite)) / float64(spare)) // each parameter absorbs one value's error, whatever it is
	// A candidate that is constant in each channel fits a gain of 0, and follows nothing.
	if follows := within > 0 && left <= maxUnfollowedShare*rootMean(within, spare); !follows || !s.explainsWith(left, telling) {
		return fit{}, true
	}
	return fit{
		holds: true, left: left, undoing: "Undoing that", fix: f.fix,
		explanation: fmt.Sprintf("is a * reference + b for each index of axis %d, with a %s and b %s", a.number, describeRange(gains), describeRange(biases)),
		evidence: []analysis.Evidence{
			measured("gain_min", slices.Min(gains)), measured("gain_max", slices.Max(gains)), measured("bias_min", slices.Min(biases)), measured("bias_max", slices.Max(biases)),
		},
	}, true
}

func describeRange(values []float64) string {
	low := fmt.Sprintf("%.4g", slices.Min(values))
	high := fmt.Sprintf("%.4g", slices.Max(values))
	if low == high {
		return "= " + low
	}
	return "from " + low + " to " + high
}
