package cause

import (
	"math"

	"gpudiag/analysis/internal/tensors/tensor"
)

const (
	// noiseSlack allows for the scatter of rounding noise around its estimate.
	noiseSlack = 3
	// looseShare is what a hypothesis may leave beyond the noise, since undumped layers add noise that we cannot see.
	looseShare = 0.05
	// maxShare is the most that it may ever leave: three quarters of the squared error have to go.
	maxShare = 0.5
	// clearShare is the most that it may leave for high confidence.
	clearShare = 0.1
	// minTelling is the fewest values that cannot agree by chance.
	minTelling = 4
	// maxOthersRead bounds the tensors that are read in full because they start as the candidate does.
	maxOthersRead = 32
)

// explains reports whether what is left is small enough for a hypothesis to hold. NaN is not.
func (s *survey) explains(left float64) bool {
	if s.error == 0 { // only what is finite differs
		return left <= noiseSlack*s.noise
	}
	return left <= max(noiseSlack*s.noise, looseShare*s.error) && left <= maxShare*s.error
}

// distance is 0 between equal infinities and between NaNs, and infinite between one of those and anything else.
func distance(a, b float64) float64 {
	switch d := math.Abs(a - b); {
	case isFinite(d):
		return d
	case a == b, math.IsNaN(a) && math.IsNaN(b):
		return 0
	}
	return math.Inf(1)
}

func rootMean(squares float64, count int) float64 { return math.Sqrt(squares / float64(max(count, 1))) }

// leftBy is the RMS distance of the candidate from a prediction, over the finite points.
func (s *survey) leftBy(predict func(point) float64) float64 {
	var squares float64
	for _, p := range s.finite {
		d := p.candidate - predict(p)
		squares += d * d
	}
	return rootMean(squares, len(s.finite))
}

// A move gives the index in the reference that an element of the candidate came from, or -1 if it came from outside.
type move func(index int64) int64

// leftByMove is the RMS error after a move. It is infinite if the move says nothing of too many points, or if the probes already refute it.
func (s *survey) leftByMove(from move) float64 {
	// A probe is at least half the RMS error off. No move that leaves two of the first few as wrong as they were can hold.
	const firstProbes, maxMisses = 8, 2
	misses := 0
	tried := 0
	for _, p := range s.probes {
		if source := from(p.index); source >= 0 {
			if distance(s.reference.At(source), p.candidate) > min(distance(p.reference, p.candidate), math.MaxFloat64)*0.75 {
				misses++
			}
			tried++
			if misses > maxMisses || tried == firstProbes {
				break
			}
		}
	}
	if misses > maxMisses || (tried == 0 && len(s.probes) > 0) {
		return math.Inf(1)
	}
	for _, points := range [][]point{s.probes, s.points} {
		var left, before float64
		covered := 0
		for _, p := range points {
			if source := from(p.index); source >= 0 {
				d := distance(s.reference.At(source), p.candidate)
				was := distance(p.reference, p.candidate)
				left = left + d*d
				before = before + was*was
				covered = covered + 1
			}
		}
		switch {
		case left > maxShare*maxShare*before && len(s.probes) > 0, math.IsInf(left, 1):
			return math.Inf(1)
		case len(points) == len(s.points) && (2*covered >= len(points) || (4*covered >= len(points) && covered >= maxProbes)):
			return rootMean(left, covered)
		}
	}
	return math.Inf(1)
}

// leftByOther is the RMS distance of the candidate from another tensor of its size.
func (s *survey) leftByOther(other *tensor.Tensor) float64 {
	count := s.Candidate.Shape.Count()
	if other.Shape.Count() != count || count == 0 || s.failure != nil {
		return math.Inf(1)
	}
	// Its first values rule nearly every tensor out, at the price of one short read.
	// They may be noisier than the whole is.
	const glance, scatter = 256, 1.5
	var near bool
	s.failure = other.EachBlock(s.ctx, 0, min(count, glance), glance, func(_ int64, raw []byte) error {
		var squares float64
		for i, value := range tensor.Decode(other.DType, raw, new([]float64)) {
			d := distance(value, s.candidate.At(int64(i)))
			squares += d * d
		}
		near = s.explains(rootMean(squares, len(raw)/other.DType.Width()) / scatter)
		return nil
	})
	if !near || s.othersRead == maxOthersRead {
		s.othersSkipped = s.othersSkipped || near
		return math.Inf(1)
	}
	s.othersRead++
	values := other.Values(s.ctx)
	squares := 0.0
	for _, p := range s.points {
		d := distance(values.At(p.index), p.candidate)
		squares += d * d
	}
	s.failure = values.Close()
	return rootMean(squares, len(s.points))
}

// An axis picks one coordinate out of an index.
type axis struct {
	number       int
	size, stride int64
}

func (a axis) of(index int64) int64 { return index / a.stride % a.size }

// axesOf lists the axes with more than one element.
func axesOf(shape tensor.Shape) (axes []axis) {
	for number, stride := range shape.Strides() {
		if shape[number] > 1 {
			axes = append(axes, axis{number, shape[number], stride})
		}
	}
	return axes
}

// varies reports whether the candidate holds more than one finite value.
func (s *survey) varies() bool { return s.lowest < s.highest }

// correlation is Pearson's, and NaN if a side is constant.
func correlation(a, b []float64) float64 {
	meanA := mean(a)
	meanB := mean(b)
	var products, squaresA, squaresB float64
	for i := range a {
		x := a[i] - meanA
		y := b[i] - meanB
		products = products + x*y
		squaresA = squaresA + x*x
		squaresB = squaresB + y*y
	}
	return products / math.Sqrt(squaresA*squaresB)
}

func mean(values []float64) (sum float64) {
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}

// norm is the Euclidean length.
func norm(values ...float64) (squares float64) {
	for _, value := range values {
		squares += value * value
	}
	return math.Sqrt(squares)
}

// deviation is the RMS distance from the mean.
func deviation(values []float64) (squares float64) {
	centre := mean(values)
	for _, value := range values {
		squares += (value - centre) * (value - centre)
	}
	return rootMean(squares, len(values))
}

// rowsOf gives the first index of up to most different rows of that size that the points lie in.
func rowsOf(points []point, size int64, most int) (starts []int64) {
	for _, p := range points {
		if start := p.index / size * size; len(starts) == 0 || starts[len(starts)-1] != start {
			starts = append(starts, start)
		}
	}
	return spread(starts, most)
}
