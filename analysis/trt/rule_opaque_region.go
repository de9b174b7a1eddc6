package trt

import (
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/phrase"
	"gpudiag/analysis/internal/trtdata"
)

const (
	// minOpaquePct is where what a region hides could change the diagnosis.
	minOpaquePct = 10
	// opaqueWorth ranks finding out beside the fixes: nothing is known to be wrong inside.
	opaqueWorth = 0.5
)

var opaqueRegion = rule{id: "opaque_region", effort: analysis.LowEffort, measured: hasLayers, check: checkOpaque, layers: regions}

func regions(b *build) []*trtdata.Layer { return b.withOp(trtdata.Opaque) }

// hidesMuch reports whether regions hold enough of the engine that the open layers do not speak for it. Without times, any may.
func (b *build) hidesMuch() bool {
	hidden := regions(b)
	return len(hidden) > 0 && (!b.isTimed() || b.sharePct(hidden...) >= minOpaquePct)
}

func (b *build) usesDLA() bool {
	return b.setup.UsesDLA || slices.ContainsFunc(b.layers, func(layer *trtdata.Layer) bool { return layer.Type == "DLA" || strings.HasSuffix(layer.Name, " nvm") })
}

func checkOpaque(b *build) *lead {
	if !b.hidesMuch() {
		return nil
	}
	found := b.leadOn(regions(b), 0, opaqueWorth)
	found.title, found.confidence = b.sharePhrase(found.concerned, "compiled region", "compiled regions")+", and the files cannot show what is inside", analysis.High
	if first, last, ok := found.concerned[0].RegionEnds(); ok && b.isTimed() {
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
	return found
}
