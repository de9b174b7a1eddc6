package trt

import (
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/rules"
	"gpudiag/analysis/internal/engine/trtdata"
)

const (
	// minShapePct is above what the few transposes of a well-exported model cost.
	minShapePct = 5
	// shapeSavable allows for the layout changes that the model needs.
	shapeSavable = 0.5
)

// shapeOverhead counts only layers that do nothing but move data. A region whose last node is a slice is not one.
var shapeOverhead = rule{
	ID:       "shape_overhead",
	Effort:   analysis.MediumEffort,
	Measured: (*build).isTimed,
	Check:    checkShapes,
	Size:     timeIn((*build).dataMovementLayers),
}

func (b *build) dataMovementLayers() []*trtdata.Layer {
	return b.where(func(layer *trtdata.Layer) bool { return layer.Op == trtdata.Movement && !layer.IsQDQ() })
}

func checkShapes(b *build) *rules.Result {
	layers := b.dataMovementLayers()
	if !b.isSignificant(layers, minShapePct) {
		return nil
	}
	result := b.resultFor(layers, shapeSavable)
	result.Title = b.countWithShare(layers, "layer only moves data", "layers only move data") +
		": transposes, slices, pads, casts or shape arithmetic"
	result.Hypothesis = "The exported graph changes layout or type more often than the model needs."
	result.Action = "Fold constants (polygraphy surgeon sanitize --fold-constants), " +
		"and remove or merge the slowest of these nodes in the model."
	result.IsEstimate = true
	if slices.ContainsFunc(b.ports(), isDynamic) {
		result.Action += " Make dimensions static if they never vary."
	}
	if !b.isDetailed() {
		result.Confidence = analysis.Low
	}
	return result
}
