package gate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"gpudiag/analysis/internal/tensors/tensordiff"
	fixture "gpudiag/internal/tensorfixture"
)

func readText(t *testing.T, text string) (*Gate, error) {
	return Read(t.Context(), fixture.Save(t, "gate.json", []byte(text)))
}

func gateOf(t *testing.T, text string) *Gate {
	g, err := readText(t, text)
	require.NoError(t, err)
	return g
}

// rampRows is 101 rows whose cosine and relative error both run from 0 to 1, so that each quantile is its own value.
func rampRows() []tensordiff.Row {
	rows := make([]tensordiff.Row, 101)
	for i := range rows {
		rows[i] = tensordiff.Row{Cosine: float64(i) / 100, RelativeL2: float64(i) / 100}
	}
	return rows
}

// classPasses judges a CLS embedding with that norm and cosine, under a gate that asks for next to nothing.
func classPasses(t *testing.T, norm, cosine float64) bool {
	stats := tensordiff.Stats{
		MaxError:         norm,
		ReferenceSquares: norm * norm,
		CandidateSquares: norm * norm,
		Products:         cosine * norm * norm,
	}
	return gateOf(t, `{"cls_embedding_cosine": 0.1}`).Judge(&stats, ClassEmbedding).Failure == ""
}

func TestThresholdOfDefinitions(t *testing.T) {
	fixture.CheckThresholds(t, []fixture.Threshold{
		{
			Name:   "logit_cosine_p5 is the 5th percentile",
			Inside: 0.046, Outside: 0.054,
			Holds: func(t *testing.T, limit float64) bool {
				return gateOf(t, fmt.Sprintf(`{"logit_cosine_p5": %v}`, limit)).JudgeLogits(rampRows()).Failure == ""
			},
		},
		{
			Name:   "logit_rel_l2_p95 is the 95th",
			Inside: 0.96, Outside: 0.94,
			Holds: func(t *testing.T, limit float64) bool {
				return gateOf(t, fmt.Sprintf(`{"logit_rel_l2_p95": %v}`, limit)).JudgeLogits(rampRows()).Failure == ""
			},
		},
		{
			Name:   "an unstable step hits within the top 5",
			Inside: 5, Outside: 6,
			Holds: func(t *testing.T, place float64) bool {
				g := gateOf(t, `{"stable_margin": 1, "unstable_topk_hit_rate": 1}`)
				return g.JudgeLogits([]tensordiff.Row{{CandidateTop: 1, Rank: int(place) - 1}}).Failure == ""
			},
		},
		{
			Name:   "a CLS embedding needs a cosine of 0.8",
			Inside: 0.81, Outside: 0.79,
			Holds: func(t *testing.T, cosine float64) bool {
				return classPasses(t, 1, cosine)
			},
		},
		{
			Name:   "and a norm of 1e-12",
			Inside: 1.1e-12, Outside: 0.9e-12,
			Holds: func(t *testing.T, norm float64) bool {
				return classPasses(t, norm, 1)
			},
		},
	})
}

func TestThresholdOfDoubtfulGates(t *testing.T) {
	fixture.CheckThresholds(t, []fixture.Threshold{
		{
			Name:   "a relative error under a third of the roundoff is too tight",
			Inside: 0.31e-3, Outside: 0.36e-3,
			Holds: func(t *testing.T, limit float64) bool {
				stats := tensordiff.Stats{
					MaxReference:       1,
					ReferenceSquares:   1,
					CandidatePrecision: tensordiff.Precision{Roundoff: 1e-3},
				}
				return gateOf(t, fmt.Sprintf(`{"relative_l2": %v}`, limit)).TighterThanRounding(&stats, Output) != ""
			},
		},
		{
			Name:   "a relative error of 1 is vacuous",
			Inside: 1, Outside: 0.99,
			Holds: func(t *testing.T, limit float64) bool {
				return gateOf(t, fmt.Sprintf(`{"relative_l2": %v}`, limit)).Thresholds[0].Vacuous()
			},
		},
		{
			Name:   "and so is a cosine of 0",
			Inside: 0, Outside: 0.01,
			Holds: func(t *testing.T, limit float64) bool {
				return gateOf(t, fmt.Sprintf(`{"cosine": %v}`, limit)).Thresholds[0].Vacuous()
			},
		},
	})
}

func TestThresholdOfFileSize(t *testing.T) {
	fixture.CheckThresholds(t, []fixture.Threshold{
		{
			Name:   "a gate has up to 1,000 thresholds",
			Inside: 1000, Outside: 1001,
			Holds: func(t *testing.T, count float64) bool {
				keys := []string{`"atol": 1`}
				for i := 1; i < int(count); i++ {
					keys = append(keys, fmt.Sprintf(`"key%d": 1`, i))
				}
				_, err := readText(t, "{"+strings.Join(keys, ",")+"}")
				return err == nil
			},
		},
		{
			Name:   "and up to 4 MiB",
			Inside: 4 << 20, Outside: 4<<20 + 1,
			Holds: func(t *testing.T, bytes float64) bool {
				const text = `{"atol": 1}`
				_, err := readText(t, text+strings.Repeat(" ", int(bytes)-len(text)))
				return err == nil
			},
		},
	})
}
