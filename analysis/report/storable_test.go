package report

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"gpudiag/analysis"
	"gpudiag/analysis/ncu"
)

func TestNumbersThatJSONCannotHoldAreLeftOut(t *testing.T) {
	stored := storableCopy(&analysis.Finding{
		ImpactPct: new(math.Inf(1)),
		Evidence:  []analysis.Evidence{{Name: "a", Value: math.NaN()}, {Name: "b"}},
	})
	assert.Nil(t, stored.ImpactPct)
	assert.Equal(t, []analysis.Evidence{{Name: "b"}}, stored.Evidence)
}

func TestTheRecordSharesNoMemoryWithTheAnalysis(t *testing.T) {
	analyze := func() *ncuRecord {
		r := &ncuRecord{provenance: provenance{Command: newCommand("analyze_ncu")}}
		r.Series = []ncu.SampledSeries{{IntervalUS: new(2.0), Values: []float64{math.Inf(1), 1}}}
		r.Findings = []analysis.Finding{{ImpactPct: new(math.Inf(1)), Location: &analysis.Location{Line: 5}}}
		return r
	}
	original := analyze()
	stored := storableCopy(original)
	assert.Equal(t, []float64{1}, stored.Series[0].Values)
	assert.NotNil(t, stored.Findings[0].Evidence, "JSON gets an empty list, not null")

	stored.Command[0] = "changed"
	stored.Series[0].Values[0] = 7
	*stored.Series[0].IntervalUS = 7
	stored.Findings[0].Location.Line = 7
	assert.Equal(t, analyze(), original)
}
