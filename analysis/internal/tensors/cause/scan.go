package cause

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync/atomic"

	"gpudiag/analysis/internal/tensors/tensor"
	"gpudiag/analysis/internal/tensors/tensordiff"
)

// A large tensor is scanned in up to maxScanParts parts side by side. What is found does not depend on their number.
const maxScanParts, minScanPart = 64, 4 * tensor.BlockElements

// A tally is what is known of every element, and not only of the sample.
type tally struct {
	firstWrong, wrong          int64
	lowest, highest            float64 // of the candidate's finite values
	pastFP16, overflowed, infs int64
}

var emptyTally = tally{firstWrong: -1, lowest: math.Inf(1), highest: math.Inf(-1)}

// finds is the scan of one part.
type finds struct {
	tally
	// even has one point of each stretch, and extra the wrong points whose scrambled index is at most keepUpTo.
	even, extra []point
	keepUpTo    uint64
}

// scan fills in the tally and the points.
func (s *survey) scan(ctx context.Context, count int64) error {
	other := s.Reference
	if !s.sameCount {
		other = s.Candidate // only the candidate's values are of use
	}
	if count == 0 {
		return nil
	}
	stride := (count + evenPoints - 1) / evenPoints
	size := count
	if other.Seekable() && s.Candidate.Seekable() {
		size = max(count/maxScanParts+1, minScanPart)
	}
	parts := make([]finds, (count+size-1)/size)
	pass := &pass{survey: s, other: other, stride: stride}
	scanPart := scanPartAs[float64]
	if other.DType.FitsFloat32() && s.Candidate.DType.FitsFloat32() {
		scanPart = scanPartAs[float32] // which needs no conversion
	}
	err := tensordiff.EachJob(ctx, len(parts), func(job int) (err error) {
		parts[job], err = scanPart(ctx, pass, int64(job)*size, min(int64(job+1)*size, count))
		return err
	})
	if err != nil {
		return err
	}
	all := finds{keepUpTo: math.MaxUint64}
	for _, part := range parts {
		s.add(part.tally)
		s.points = append(s.points, part.even...)
		all.extra = append(all.extra, part.extra...)
		all.keepUpTo = min(all.keepUpTo, part.keepUpTo)
		all.thin()
	}
	if pass.wantsExtra() {
		s.points = append(s.points, all.extra...)
		slices.SortFunc(s.points, func(a, b point) int { return cmp.Compare(a.index, b.index) })
		s.points = slices.CompactFunc(s.points, func(a, b point) bool { return a.index == b.index })
	}
	return nil
}

// A pass is what the parts of one scan share.
type pass struct {
	*survey
	other      *tensor.Tensor
	stride     int64
	wrongSoFar atomic.Int64
}

// wantsExtra is false once so much is wrong that the even points show it, and without bias.
func (p *pass) wantsExtra() bool { return p.wrongSoFar.Load()/p.stride < wrongPoints }

func scanPartAs[F float32 | float64](ctx context.Context, p *pass, from, to int64) (finds, error) {
	var buffers [2][]F
	found := finds{tally: emptyTally, keepUpTo: math.MaxUint64}
	err := tensor.EachBlockPair(ctx, p.other, p.Candidate, from, to, tensor.BlockElements, func(at int64, rawA, rawB []byte) {
		references := tensor.Decode(p.other.DType, rawA, &buffers[0])
		candidates := tensor.Decode(p.Candidate.DType, rawB, &buffers[1])
		for i := 0; !p.sameCount && i < len(references); i++ {
			references[i] = F(math.NaN())
		}
		scanBlock(p, &found, at, references, candidates)
	})
	return found, err
}

func scanBlock[F float32 | float64](s *pass, found *finds, at int64, references, candidates []F) {
	pointAt := func(index int64) point {
		return point{index, float64(references[index-at]), float64(candidates[index-at])}
	}
	stride := s.stride
	end := at + int64(len(references))
	typical := s.Stats.RMSReference()
	for stretch := at / stride; stretch*stride < end; stretch++ { // at a place in it that no axis shares
		if index := stretch*stride + int64(scramble(stretch)%uint64(stride)); index >= at && index < end {
			found.even = append(found.even, pointAt(index))
		}
	}
	block := tallyBlock(s.survey, references, candidates, typical)
	s.wrongSoFar.Add(block.wrong)
	for index := at; block.wrong > 0 && found.firstWrong < 0; index++ {
		if s.isWrong(pointAt(index), typical) {
			found.firstWrong = index
		}
	}
	for index, wanted := at, block.wrong > 0 && s.wantsExtra(); wanted && index < end; index++ {
		if scramble(index) <= found.keepUpTo && s.isWrong(pointAt(index), typical) {
			found.extra = append(found.extra, pointAt(index))
			if len(found.extra) > wrongPoints {
				found.thin()
			}
		}
	}
	found.add(block)
}

// tallyBlock is where a scan spends its time. It leaves firstWrong unset.
func tallyBlock[F float32 | float64](s *survey, references, candidates []F, typical float64) tally {
	t := emptyTally
	sigmas := wrongSigmas * s.Noise
	wrong := 0
	lowest := t.lowest
	highest := t.highest
	candidates = candidates[:len(references)]
	for i := range references {
		reference := float64(references[i])
		candidate := float64(candidates[i])
		size := math.Abs(reference)
		d := math.Abs(candidate - reference)
		if d <= math.MaxFloat64 && size <= fp16Max {
			wrong += one(d > sigmas*(typical+size))
		} else if wrong += one(s.isWrong(point{0, reference, candidate}, typical)); isFinite(size) {
			t.infs += int64(one(math.IsInf(candidate, 0)))
			t.pastFP16 += int64(one(size > fp16Max))
			t.overflowed += int64(one(size > fp16Max && !isFinite(candidate)))
		}
		if candidate < lowest && isFinite(candidate) {
			lowest = candidate
		}
		if candidate > highest && isFinite(candidate) {
			highest = candidate
		}
	}
	t.wrong = int64(wrong)
	t.lowest = lowest
	t.highest = highest
	return t
}

// add takes in what comes later in the tensor.
func (t *tally) add(later tally) {
	if t.firstWrong < 0 {
		t.firstWrong = later.firstWrong
	}
	t.wrong = t.wrong + later.wrong
	t.lowest = min(t.lowest, later.lowest)
	t.highest = max(t.highest, later.highest)
	t.pastFP16 = t.pastFP16 + later.pastFP16
	t.overflowed = t.overflowed + later.overflowed
	t.infs = t.infs + later.infs
}

// thin halves the share of the wrong points that is kept, until they are few enough.
func (f *finds) thin() {
	for {
		f.extra = slices.DeleteFunc(f.extra, func(p point) bool { return scramble(p.index) > f.keepUpTo })
		if len(f.extra) <= wrongPoints {
			return
		}
		f.keepUpTo /= 2
	}
}
