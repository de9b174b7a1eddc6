package cause

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"gpudiag/analysis"
)

func TestEvenASmallCaseCanBeCancelled(t *testing.T) {
	x := normal(4)
	c := withSides(t, Case{}, x, linear(x, 2, 0))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Explain(ctx, c)
	assert.Equal(t, analysis.Cancelled, analysis.Coded(err).Code)
}
