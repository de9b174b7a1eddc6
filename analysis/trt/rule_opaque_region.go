package trt

import (
	"fmt"
	"slices"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
)

const (
	// minOpaquePct is where what a region hides could change the diagnosis.
	minOpaquePct = 10
	// opaqueWorth ranks finding out beside the fixes: nothing is known to be wrong inside.
	opaqueWorth = 0.5
)

var opaqueRegion = rule{id: "opaque_region", effort: analysis.LowEffort, measured: hasLayers, check: checkOpaque, layers: hiddenWork}

func regions(b *build) []*trtdata.Layer { return b.withOp(trtdata.Opaque) }

// hiddenWork is the regions, and the rows that their time is booked to.
func hiddenWork(b *build) []*trtdata.Layer {
	return slowestFirst(slices.Concat(regions(b), b.dlaWaits()))
}

// hidesMuch reports whether regions hold enough of the engine that the open layers do not speak for it. Without times, any may.
func (b *build) hidesMuch() bool {
	hidden := hiddenWork(b)
	return len(hidden) > 0 && (!b.isTimed() || b.sharePct(hidden...) >= minOpaquePct)
}

func checkOpaque(b *build) *lead {
	if !b.hidesMuch() {
		return nil
	}
	found := b.leadOn(hiddenWork(b), 0, opaqueWorth)
	found.title = b.sharePhrase(found.concerned, "compiled region", "compiled regions") + ", and the files cannot show what is inside"
	found.confidence = analysis.High
	if len(b.dlaWaits()) > 0 {
		found.title = fmt.Sprintf("the DLA, with the copies that wait for it, takes %s of the layer time, and the files cannot show what is inside", phrase.Percent(b.sharePct(found.concerned...)))
	} else if first, last, ok := found.concerned[0].RegionEnds(); ok && b.isTimed() {
		found.title += fmt.Sprintf("; the largest (%s) runs from %s to %s", phrase.Percent(b.sharePct(found.concerned[0])), phrase.Abridge(first, shortName), phrase.Abridge(last, shortName))
	}
	found.action = "Do not tune it as one layer: it is many kernels, and its name gives only its end nodes. See them with profile_nsys on trtexec"
	switch {
	case b.usesDLA():
		found.action = "These are subgraphs on the DLA, or compiled regions on the GPU. Each DLA subgraph costs copies and a hand-over: replace the nodes between them that the DLA lacks, so that they merge, and compare with a build without --useDLACore."
	case b.version.AtLeast(10):
		found.action += ", or rebuild with --profilingVerbosity=detailed and export both files again."
	default:
		found.action += ", or rebuild with TensorRT 10 or later and --profilingVerbosity=detailed, which lists them one by one."
	}
	if !b.usesDLA() && !b.isDetailed() && b.setup.Model == "" {
		found.action += " If the engine was built for the DLA, these may be its subgraphs, which neither step opens."
	}
	return found
}
