package trt

import (
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/engine/trtdata"
)

const (
	minShapePct   = 5
	shapeWinnable = 0.5
)

// shapeOverhead counts only layers that do nothing but move data. A region whose last node is a slice is not one.
var shapeOverhead = rule{id: "shape_overhead", effort: analysis.MediumEffort, measured: hasTimes, check: checkShapes, layers: movingLayers}

func movingLayers(b *build) []*trtdata.Layer {
	return b.where(func(layer *trtdata.Layer) bool { return layer.Op == trtdata.Movement && !layer.IsQDQ() })
}

func checkShapes(b *build) *lead {
	found := b.leadOn(movingLayers(b), minShapePct, shapeWinnable)
	if found == nil {
		return nil
	}
	found.title = b.sharePhrase(found.concerned, "layer that only moves data", "layers that only move data") + " (transposes, slices, pads, casts, shape arithmetic)"
	found.hypothesis = "The exported graph changes layout or type more often than the model needs."
	found.isEstimate = true
	found.action = "Fold constants (polygraphy surgeon sanitize --fold-constants), and remove or merge the slowest of these nodes in the model."
	if slices.ContainsFunc(b.ports(), isDynamic) {
		found.action += " Fix the dimensions that do not vary in use."
	}
	if !b.isDetailed() {
		found.confidence = analysis.Low
	}
	return found
}
