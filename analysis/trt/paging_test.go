package trt

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fixture "gpudiag/internal/trtfixture"
)

// withManyFindings has more than five.
func withManyFindings() *fixture.Engine {
	engine := fixture.Encoder(fixture.Blocks{})
	engine.Reformat("REFORMAT", 1, fixture.FP32)
	engine.Add("{ForeignNode[a...b]}", "Myelin", 2, fixture.FP32)
	engine.Add("/Transpose", "Shuffle", 1, fixture.FP32)
	engine.Add("/Mul", "ElementWise", 4, fixture.FP32)
	return engine
}

func TestZeroMeansTheToolsDefault(t *testing.T) {
	source := sourceOf(t, withManyFindings())
	diagnosis, err := Analyze(t.Context(), source, Extent{})
	require.NoError(t, err)
	assert.Len(t, diagnosis.Findings, 5)
	assert.Len(t, diagnosis.HotLayers, 5)

	inspection, err := Inspect(t.Context(), source, Query{Brief: true})
	require.NoError(t, err)
	assert.Len(t, inspection.Layers, 20)
	assert.Equal(t, "/Mul", inspection.Layers[0].Name, "slowest first")

	comparison, err := Compare(t.Context(), source, source, 0, 0)
	require.NoError(t, err)
	assert.Len(t, comparison.Changes, 10)

	files := map[string]string{}
	for i := range 21 {
		files[fmt.Sprintf("profile_%d.json", i)] = convolutions(1, 0.1).ProfileJSON()
	}
	validation, err := Validate(t.Context(), Source{Folder: fixture.Folder(t, files)}, 0, 0)
	require.NoError(t, err)
	assert.Len(t, validation.Pairs, 20)
}

func TestAPageIsPartOfTheWholeAnswer(t *testing.T) {
	engine := withManyFindings()
	source := sourceOf(t, engine)
	full, err := AnalyzeInFull(t.Context(), source)
	require.NoError(t, err)
	assert.Greater(t, len(full.Findings), 5)
	assert.Len(t, full.Layers, len(engine.Layers))
	assert.NotRegexp(t, "offset|max_findings", strings.Join(full.Warnings, " "))

	part, err := Analyze(t.Context(), source, Extent{Findings: 2})
	require.NoError(t, err)
	assert.Equal(t, full.Summary, part.Summary)
	assert.Equal(t, full.Findings[:2], part.Findings)
	assert.True(t, mentions(part.Warnings, "Left out: "+full.Findings[2].ID))
}

func TestCancellationIsHonoured(t *testing.T) {
	source := sourceOf(t, fixture.CNN())
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, analyzeErr := Analyze(ctx, source, Extent{})
	_, validateErr := Validate(ctx, source, 0, 0)
	_, inspectErr := Inspect(ctx, source, Query{})
	_, compareErr := Compare(ctx, source, source, 0, 0)
	_, classifyErr := Classify(ctx, source.Profile)
	for _, err := range []error{analyzeErr, validateErr, inspectErr, compareErr, classifyErr} {
		assert.ErrorContains(t, err, "cancelled: ")
	}
}
