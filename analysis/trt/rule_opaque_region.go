package trt

import (
	"fmt"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/answer/rules"
	"gpudiag/analysis/internal/engine/trtdata"
)

const (
	// minOpaquePct is where what a region hides could change the diagnosis.
	minOpaquePct = 10
	// opaqueSavable ranks looking inside a region among the fixes, although nothing is known to be wrong there.
	opaqueSavable = 0.5
)

var opaqueRegion = rule{
	ID:       "opaque_region",
	Effort:   analysis.LowEffort,
	Measured: (*build).hasLayers,
	Check:    checkOpaque,
	Size:     timeIn((*build).opaqueLayers),
}

func isRegion(layer *trtdata.Layer) bool { return layer.Op == trtdata.Opaque }

func (b *build) regions() []*trtdata.Layer { return b.where(isRegion) }

// opaqueLayers are the regions, and the rows that their time is attributed to.
func (b *build) opaqueLayers() []*trtdata.Layer {
	return b.slowestFirst(slices.Concat(b.regions(), b.dlaWaits()))
}

// isLargelyOpaque reports whether regions hold so much of the engine that the other layers do not represent it.
// Without times, any region may.
func (b *build) isLargelyOpaque() bool {
	opaque := b.opaqueLayers()
	return len(opaque) > 0 && (!b.isTimed() || b.sharePct(opaque...) >= minOpaquePct)
}

func checkOpaque(b *build) *rules.Result {
	if !b.isLargelyOpaque() {
		return nil
	}
	layers := b.opaqueLayers()
	result := b.resultFor(layers, opaqueSavable)
	result.Title = b.opaqueTitle(layers)
	result.Confidence = analysis.High
	if b.usesDLA() {
		result.Action = "These are subgraphs on the DLA, or compiled regions on the GPU. Each DLA subgraph costs copies and a hand-over: replace the nodes between them that the DLA lacks, so that they merge, and compare with a build without --useDLACore."
	} else {
		result.Action = b.openRegionsAdvice()
	}
	return result
}

func (b *build) opaqueTitle(layers []*trtdata.Layer) string {
	if len(b.dlaWaits()) > 0 {
		return fmt.Sprintf("the DLA, with the copies that wait for it, takes %s of the layer time, and the files cannot show what is inside", phrase.Percent(b.sharePct(layers...)))
	}
	title := b.sharePhrase(layers, "compiled region", "compiled regions") + ", and the files cannot show what is inside"
	if first, last, ok := layers[0].RegionEnds(); ok && b.isTimed() {
		title += fmt.Sprintf("; the largest (%s) runs from %s to %s",
			phrase.Percent(b.sharePct(layers[0])), phrase.Abridge(first, shortName), phrase.Abridge(last, shortName))
	}
	return title
}

func (b *build) openRegionsAdvice() string {
	advice := "Do not tune it as one layer: it is many kernels, and its name gives only its end nodes. " +
		"See them with profile_nsys on trtexec, or rebuild with "
	if b.version.AtLeast(10) {
		advice += "--profilingVerbosity=detailed and export both files again."
	} else {
		advice += "TensorRT 10 or later and --profilingVerbosity=detailed, which lists them one by one."
	}
	if !b.isDetailed() && b.setup.Model == "" {
		advice += " If the engine was built for the DLA, these may be its subgraphs, which neither step opens."
	}
	return advice
}
