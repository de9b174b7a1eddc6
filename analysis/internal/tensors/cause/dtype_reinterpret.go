package cause

import (
	"fmt"
	"math"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/tensors/tensor"
)

const (
	// reinterpretTolerance allows for the writer's rounding noise, which reading in another type magnifies.
	reinterpretTolerance = 0.05
	// minReinterpretShare leaves room for the values that such noise turns into something else altogether.
	minReinterpretShare = 0.9
	// reinterpretPoints is enough to tell a share that high from chance.
	reinterpretPoints = 512
)

// bufferTypes are the types that a binding is commonly written or read in.
var bufferTypes = []tensor.DType{tensor.Int64, tensor.Int32, tensor.Float32, tensor.Float16, tensor.BFloat16, tensor.Float64, tensor.Uint8, tensor.Int8}

var dtypeReinterpret = hypothesis{id: "dtype_reinterpret", anyShape: true, test: func(s *survey) fit {
	// The sides' own types go first, so that of two readings that fit, the likelier is named.
	preferring := func(own tensor.DType) []tensor.DType {
		if slices.Contains(bufferTypes, own) {
			return slices.Concat([]tensor.DType{own}, bufferTypes)
		}
		return bufferTypes
	}
	for _, written := range preferring(s.Reference.DType) {
		for _, read := range preferring(s.Candidate.DType) {
			if written == read || (written.Integer() && !s.Reference.DType.Integer()) {
				continue
			}
			if share := s.shareReadAs(written, read); share >= minReinterpretShare {
				// Of a float read in halves only every other value is tested, and a transposed pair of rows has those too.
				yieldsTo := ""
				if !written.Integer() && read.Width() < written.Width() {
					yieldsTo = layoutPermutation.id
				}
				return fit{
					holds: true, yieldsTo: yieldsTo, stage: Runtime, evidence: []analysis.Evidence{percent("elements_explained_pct", share)},
					explanation: fmt.Sprintf("is the reference's bytes, written as %v and read as %v; that gives %.0f%% of the values that it predicts", written, read, 100*share),
					fix:         "Convert the buffer to the type that the engine reports for this binding (getTensorDataType), and size it by that type.",
				}
			}
		}
	}
	return fit{}
}}

// shareReadAs is the share of the candidate's values that such a reading gives. It is 0 unless that explains values that are wrong.
func (s *survey) shareReadAs(written, read tensor.DType) float64 {
	const giveUpAfter = 16
	writtenWidth := int64(written.Width())
	readWidth := int64(read.Width())
	var compared, agreeing, nonZero, mended, stillWrong int
	var raw []byte
	points := spread(s.points, reinterpretPoints)
	if len(points) < len(s.points) { // a few wrong values count too, but none twice
		points = slices.Concat(spread(s.probes, giveUpAfter), points)
	}
	for _, p := range points {
		first := p.index * readWidth / writtenWidth
		last := ((p.index+1)*readWidth - 1) / writtenWidth
		// What lies past the written bytes is anything, and the low part of a float is rounding noise.
		if last >= s.Reference.Shape.Count() || (!written.Integer() && (p.index+1)*readWidth%writtenWidth != 0) {
			continue
		}
		raw = raw[:0]
		for i := first; i <= last; i++ {
			raw = written.Append(raw, s.reference.At(i))
		}
		predicted := read.Value(raw[p.index*readWidth-first*writtenWidth:])
		agrees := isClose(predicted, p.candidate, read.Integer() && written.Integer())
		if s.Candidate.DType == tensor.Float16 { // it may have been cast after the reading
			agrees = agrees || isClose(tensor.Float16.Round(predicted), p.candidate, false)
		}
		if !agrees && readWidth > writtenWidth && !written.Integer() && read == s.Candidate.DType {
			// Noise in a narrow fraction lands in the wide exponent, so compare the leading bytes as what they were.
			leading := written.Value(read.Append(nil, p.candidate)[readWidth-writtenWidth:])
			agrees = distance(leading, s.reference.At(last)) <= reinterpretTolerance*math.Abs(s.reference.At(last))+noiseSlack*min(s.Noise, maxDrift)*s.Stats.RMSReference()
		}
		wasWrong := !isClose(p.reference, p.candidate, s.Stats.Integer)
		compared, agreeing, nonZero = compared+1, agreeing+one(agrees), nonZero+one(agrees && predicted != 0 && isFinite(predicted) && p.candidate != 0)
		mended, stillWrong = mended+one(wasWrong && agrees), stillWrong+one(wasWrong && !agrees)
		if compared-agreeing >= giveUpAfter && 2*agreeing < compared {
			return 0
		}
	}
	fewest := minTelling
	if written.Integer() && read.Integer() { // these agree exactly, which is less often chance
		fewest = 2
	}
	if nonZero < fewest || mended < fewest || float64(mended) < minReinterpretShare*float64(mended+stillWrong) {
		return 0
	}
	return float64(agreeing) / float64(compared)
}

func isClose(a, b float64, exactly bool) bool {
	d := distance(a, b)
	return d == 0 || (!exactly && isFinite(d) && d <= reinterpretTolerance*math.Abs(a))
}

func one(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
