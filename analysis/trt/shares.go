package trt

import (
	"cmp"
	"fmt"
	"slices"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
)

// isTimed reports whether there are layer times to take shares of.
func (b *build) isTimed() bool { return b.sumMs > 0 }

func (b *build) isDetailed() bool { return b.engine != nil && b.engine.Detailed }

// where lists the working layers that match, slowest first.
func (b *build) where(matches func(*trtdata.Layer) bool) (found []*trtdata.Layer) {
	for _, layer := range b.working {
		if matches(layer) {
			found = append(found, layer)
		}
	}
	return slowestFirst(found)
}

func (b *build) withOp(ops ...trtdata.Op) []*trtdata.Layer {
	return b.where(func(layer *trtdata.Layer) bool { return slices.Contains(ops, layer.Op) })
}

// sharePct is the layers' share of the time. Without times it is their share of the working layers.
func (b *build) sharePct(layers ...*trtdata.Layer) float64 {
	if b.isTimed() {
		return 100 * msOf(layers...) / b.sumMs
	}
	return 100 * float64(len(layers)) / float64(max(len(b.working), 1))
}

// sharePhrase is sharePct for a sentence, as in "12 reformats take 25.4% of the layer time".
func (b *build) sharePhrase(layers []*trtdata.Layer, one, many string) string {
	if !b.isTimed() {
		return fmt.Sprintf("%d of the %d working layers %s", len(layers), len(b.working), pick(len(layers) == 1, "is a "+one, "are "+many))
	}
	return fmt.Sprintf("%s %s %s of the layer time", phrase.Count(len(layers), one, many), pick(len(layers) == 1, "takes", "take"), phrase.Percent(b.sharePct(layers...)))
}

func msOf(layers ...*trtdata.Layer) (sum float64) {
	for _, layer := range layers {
		if layer.Time != nil {
			sum += layer.Time.AverageMs
		}
	}
	return sum
}

func slowestFirst(layers []*trtdata.Layer) []*trtdata.Layer {
	slices.SortFunc(layers, func(a, b *trtdata.Layer) int { return cmp.Or(compareTimes(b, a), a.ID-b.ID) })
	return layers
}

func compareTimes(a, b *trtdata.Layer) int { return cmp.Compare(msOf(a), msOf(b)) }
