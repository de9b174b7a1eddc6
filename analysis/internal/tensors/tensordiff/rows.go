package tensordiff

import (
	"context"
	"math"

	"gpudiag/analysis/internal/tensors/tensor"
)

const (
	// MaxRowElements is several times the largest vocabularies. A row is held in memory.
	MaxRowElements = 1 << 20
	// MaxRows bounds the rows of one call, whose results are held in memory.
	MaxRows = 1 << 20
	// tinyNorm is the floor that TensorRT-Model-Connect puts under a norm that it divides by.
	tinyNorm = 1e-12
)

// Row compares one vector along the last axis, such as one position's logits. NaN and inf count as 0, as in TensorRT-Model-Connect.
type Row struct {
	Cosine, RelativeL2         float64
	ReferenceTop, CandidateTop int
	// Margin is the reference's largest value less its second largest.
	Margin float64
	// Rank counts the reference's values above the one that the candidate chose.
	Rank int
}

// Rows compares each row of pairs with equal shapes, within the limits above.
func Rows(ctx context.Context, pairs []Pair) ([][]Row, error) {
	rows := make([][]Row, len(pairs))
	var parts []part
	for i, pair := range pairs {
		count := pair.Reference.Shape.Count()
		size := max(pair.Reference.Shape.Row(), 1)
		rows[i] = make([]Row, count/size)
		parts = append(parts, partsOf(i, count, size, pair.Reference.Seekable() && pair.Candidate.Seekable())...)
	}
	return rows, eachJob(ctx, len(parts), func(w *worker, job int) error {
		p := parts[job]
		reference := pairs[p.pair].Reference
		candidate := pairs[p.pair].Candidate
		size := int(reference.Shape.Row())
		block := max(tensor.BlockElements/size, 1) * size
		return tensor.EachBlockPair(w.ctx, reference, candidate, p.from, p.to, block, func(at int64, rawA, rawB []byte) {
			r := tensor.Decode(reference.DType, rawA, &w.wide[0])
			c := tensor.Decode(candidate.DType, rawB, &w.wide[1])
			for row := at / int64(size); len(r) > 0; row, r, c = row+1, r[size:], c[size:] {
				rows[p.pair][row] = compareRow(r[:size], c[:size])
			}
		})
	})
}

func compareRow(reference, candidate []float64) Row {
	// The choice is made first, so that a masked -inf never wins over negative logits.
	row := Row{ReferenceTop: argmax(reference), CandidateTop: argmax(candidate), Margin: math.Inf(1)}
	for i, value := range reference {
		if margin := reference[row.ReferenceTop] - value; i != row.ReferenceTop && margin < row.Margin {
			row.Margin = margin
		}
		row.Rank += int(oneIf(value > reference[row.CandidateTop]))
	}
	for _, values := range [][]float64{reference, candidate} {
		for i, value := range values {
			if !isFinite(value) {
				values[i] = 0
			}
		}
	}
	stats := measureFinite(reference, candidate, Tolerance{})
	row.Cosine = stats.Cosine()
	row.RelativeL2 = math.Sqrt(stats.ErrorSquares) / max(math.Sqrt(stats.ReferenceSquares), tinyNorm)
	return row
}

func argmax(values []float64) (top int) {
	largest := math.Inf(-1)
	for i, value := range values {
		if value > largest {
			top = i
			largest = value
		}
	}
	return top
}

// IsArgmax reports whether on each side the indices are those of the largest value in each row of values.
func IsArgmax(ctx context.Context, indices, values Pair) (bool, error) {
	rows, err := Rows(ctx, []Pair{values})
	if err != nil {
		return false, err
	}
	a := indices.Reference
	b := indices.Candidate
	is := true
	err = tensor.EachBlockPair(ctx, a, b, 0, a.Shape.Count(), tensor.BlockElements, func(at int64, rawA, rawB []byte) {
		candidates := tensor.Decode(b.DType, rawB, new([]float64))
		for i, reference := range tensor.Decode(a.DType, rawA, new([]float64)) {
			row := rows[0][at+int64(i)]
			is = is && reference == float64(row.ReferenceTop) && candidates[i] == float64(row.CandidateTop)
		}
	})
	return is, err
}
