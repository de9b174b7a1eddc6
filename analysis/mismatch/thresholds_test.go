package mismatch

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"gpudiag/analysis"
	fixture "gpudiag/internal/tensorfixture"
)

// vectors is that many small tensors, named by a format with one number.
func vectors(format string, count int) []array {
	arrays := make([]array, count)
	for i := range arrays {
		arrays[i] = fixture.Random(fmt.Sprintf(format, i), uint64(i), 5)
	}
	return arrays
}

// withLast is the arrays with other values in the last one.
func withLast(arrays []array, values array) []array {
	arrays = slices.Clone(arrays)
	arrays[len(arrays)-1].Values = values.Values
	return arrays
}

func warns(answer Diagnosis, text string) bool {
	return strings.Contains(strings.Join(answer.Warnings, " "), text)
}

func TestThresholdOfGuessesWithoutAModel(t *testing.T) {
	fixture.CheckThresholds(t, []fixture.Threshold{
		{
			Name:   "4 sorted names are not execution order",
			Inside: 4, Outside: 3,
			Holds: func(t *testing.T, count float64) bool {
				sorted := renamed(vectors("%d", int(count)), func(i int, _ string) string {
					return string(rune('a' + i))
				})
				return bisect(t, sorted, sorted, Request{}).Order == naturalOrder
			},
		},
		{
			Name:   "up to 4 tensors are only outputs",
			Inside: 4, Outside: 5,
			Holds: func(t *testing.T, count float64) bool {
				reference := vectors("t%d", int(count))
				answer := bisect(t, reference, withLast(reference, doubled(reference[0], nil)), Request{})
				return strings.Contains(answer.Summary, "anywhere before it")
			},
		},
		{
			Name:   "over 16 include intermediate ones",
			Inside: 17, Outside: 16,
			Holds: func(t *testing.T, count float64) bool {
				reference := vectors("t%d", int(count))
				return warns(bisect(t, reference, reference, Request{Atol: new(0.0)}), "intermediate tensors")
			},
		},
	})
}

func TestThresholdOfSearches(t *testing.T) {
	fixture.CheckThresholds(t, []fixture.Threshold{
		{
			Name:   "a stale value is looked for 64 steps back",
			Inside: 64, Outside: 65,
			Holds: func(t *testing.T, back float64) bool {
				steps := vectors("step_%d/x", int(back)+1)
				return bisect(t, steps, withLast(steps, steps[0]), Request{}).Cause.ID == "stale_step"
			},
		},
		{
			Name:   "a copy is looked for among 2,048 tensors",
			Inside: 2048, Outside: 2049,
			Holds: func(t *testing.T, peers float64) bool {
				reference := vectors("t%d", int(peers)+1)
				// The candidate has only the last, which spares comparing the rest.
				candidate := withLast(reference, reference[0])[int(peers):]
				return bisect(t, reference, candidate, Request{}).Cause.ID == "swapped_outputs"
			},
		},
		{
			Name:   "an input is looked for 8 tensors back",
			Inside: 8, Outside: 9,
			Holds: func(t *testing.T, back float64) bool {
				x := fixture.Random("x", 1, 9, 8)
				rotated := fixture.Rotate(x, false)
				rotated.Name = "rope"
				reference := slices.Concat([]array{x}, vectors("t%d", int(back)-1), []array{rotated})
				answer := bisect(t, reference, withLast(reference, fixture.Rotate(x, true)), Request{})
				return answer.Cause.ID == "rope_interleave" && answer.Cause.Confidence == analysis.High
			},
		},
	})
}

func TestThresholdOfInspection(t *testing.T) {
	fixture.CheckThresholds(t, []fixture.Threshold{
		{
			Name:   "tensors of up to 1,024 values are all read at once",
			Inside: 1024, Outside: 1025,
			Holds: func(t *testing.T, values float64) bool {
				file := &lazyDump{path: fixture.SaveNpz(t, fixture.Random("x", 1, int(values)))}
				defer file.close()
				listed, err := file.inventoryIfCheap(t.Context())
				return err == nil && listed != nil
			},
		},
	})
}

// judgesRows reports whether a threshold over rows is applied to logits of that shape. Otherwise nothing may match.
func judgesRows(t *testing.T, rows, columns int) bool {
	logits := array{Name: "logits", Shape: []int{rows, columns}, Values: make([]float64, rows*columns)}
	path := fixture.SaveNpz(t, logits)
	gate := gateFile(t, `{"atol": 0, "token_agreement_rate": 1}`)
	answer := mustBisect(t.Context(), t, Request{Reference: path, Candidate: path, Gate: gate})
	if answer.Verdict != Match {
		assert.Equal(t, PartialMatch, answer.Verdict)
		assert.Contains(t, fmt.Sprint(answer.NotChecked), "token_agreement_rate")
	}
	return answer.Verdict == Match
}

func TestThresholdOfLogitRows(t *testing.T) {
	fixture.CheckThresholds(t, []fixture.Threshold{
		{
			Name:   "1,048,576 rows are judged",
			Inside: 1_048_576, Outside: 1_048_577,
			Holds: func(t *testing.T, rows float64) bool { return judgesRows(t, int(rows), 2) },
		},
		{
			Name:   "of up to 1,048,576 tokens",
			Inside: 1_048_576, Outside: 1_048_577,
			Holds: func(t *testing.T, tokens float64) bool { return judgesRows(t, 1, int(tokens)) },
		},
		{
			Name:   "and at least 2",
			Inside: 2, Outside: 1,
			Holds: func(t *testing.T, tokens float64) bool { return judgesRows(t, 3, int(tokens)) },
		},
	})
}

func TestThresholdOfVacuousGates(t *testing.T) {
	fixture.CheckThresholds(t, []fixture.Threshold{
		{
			Name:   "over half of the tensors would pass as zeros",
			Inside: 6, Outside: 5,
			Holds: func(t *testing.T, tiny float64) bool {
				reference := vectors("t%d", 10)
				for i := range int(tiny) {
					reference[i] = reference[i].Map(func(_ int, v float64) float64 { return v / 1000 })
				}
				return warns(bisect(t, reference, reference, Request{Atol: new(0.01)}), "all zeros would pass")
			},
		},
	})
}

func TestThresholdOfTrends(t *testing.T) {
	fixture.CheckThresholds(t, []fixture.Threshold{
		{
			Name:   "an error that triples is growing",
			Inside: 3.2, Outside: 2.8,
			Holds: func(_ *testing.T, last float64) bool {
				return trendOf([]float64{1, 2, last}, 0) == "growing"
			},
		},
		{
			Name:   "one that falls to a third is shrinking",
			Inside: 3.2, Outside: 2.8,
			Holds: func(_ *testing.T, first float64) bool {
				return trendOf([]float64{first, 2, 1}, 0) == "shrinking"
			},
		},
		{
			Name:   "10 times all before is a jump",
			Inside: 10.5, Outside: 9.5,
			Holds: func(_ *testing.T, last float64) bool {
				return trendOf([]float64{1, 1, last}, 0) == "jumps"
			},
		},
		{
			Name:   "and a spike if the error then falls to a tenth",
			Inside: 9.5, Outside: 10.5,
			Holds: func(_ *testing.T, last float64) bool {
				return trendOf([]float64{1, 100, last}, 0) == "spikes"
			},
		},
		{
			Name:   "up to 16 rows each have a point of the trend",
			Inside: 16, Outside: 17,
			Holds: func(t *testing.T, rows float64) bool {
				logits := []array{fixture.Random("logits", 1, int(rows), 4)}
				return len(bisect(t, logits, logits, Request{}).Logits.RelativeL2) == int(rows)
			},
		},
	})
}

// precisionOf is the type that a candidate with these values is taken to be computed in.
func precisionOf(t *testing.T, candidate array) string {
	return bisect(t, []array{doubled(candidate, nil)}, []array{candidate}, Request{}).Origin.CandidatePrecision
}

func TestThresholdOfPrecision(t *testing.T) {
	fixture.CheckThresholds(t, []fixture.Threshold{
		{
			Name:   "8 fractions that fit fp16 prove it",
			Inside: 8, Outside: 7,
			Holds: func(t *testing.T, count float64) bool {
				return precisionOf(t, inFP16(fixture.Random("x", 1, int(count)))) == "float16"
			},
		},
		{
			Name:   "among the first 256 values",
			Inside: 256, Outside: 255,
			Holds: func(t *testing.T, firstWider float64) bool {
				x := inFP16(fixture.Random("x", 1, 401))
				x.Values[int(firstWider)] = 0.1
				return precisionOf(t, x) == "float16"
			},
		},
		{
			Name:   "six printed digits are off by up to 5e-6",
			Inside: 4.5e-6, Outside: 5.5e-6,
			Holds: func(t *testing.T, atol float64) bool {
				const printed = `[{"name": "x", "dimensions": "1", "values": [1.23457]}]`
				request := Request{
					Reference: fixture.SaveNpz(t, fixture.Vector("x", 1.2346)),
					Candidate: fixture.Save(t, "out.json", []byte(printed)),
					Atol:      &atol,
				}
				return warns(mustBisect(t.Context(), t, request), "too tight")
			},
		},
	})
}
