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

func (b *build) hasLayers() bool { return b.engine != nil }

// profileRow is nil for a layer without a time.
func (b *build) profileRow(layer *trtdata.Layer) *trtdata.Row {
	if b.rows == nil {
		return nil
	}
	return b.rows[layer.ID]
}

// msOf adds up the layers' average times.
func (b *build) msOf(layers ...*trtdata.Layer) (sum float64) {
	for _, layer := range layers {
		if row := b.profileRow(layer); row != nil {
			sum += row.AverageMs
		}
	}
	return sum
}

// sharePct is the layers' share of the time. Without times it is their share of the working layers.
func (b *build) sharePct(layers ...*trtdata.Layer) float64 {
	if b.isTimed() {
		return 100 * b.msOf(layers...) / b.sumMs
	}
	return 100 * float64(len(layers)) / float64(max(len(b.working), 1))
}

// shareText is sharePct for a sentence.
func (b *build) shareText(layers ...*trtdata.Layer) string {
	share := phrase.Percent(b.sharePct(layers...))
	if !b.isTimed() {
		return share + " of " + phrase.Count(len(b.working), "working layer", "working layers")
	}
	return share + " of layer time"
}

// countWithShare writes a title such as "2 layers only move data (18.4% of layer time)".
func (b *build) countWithShare(layers []*trtdata.Layer, one, many string) string {
	return fmt.Sprintf("%s (%s)", phrase.Count(len(layers), one, many), b.shareText(layers...))
}

// where lists the working layers that match, slowest first.
func (b *build) where(matches func(*trtdata.Layer) bool) []*trtdata.Layer {
	return b.slowestFirst(b.inOrderWhere(matches))
}

// inOrderWhere lists the working layers that match, in execution order.
func (b *build) inOrderWhere(matches func(*trtdata.Layer) bool) (found []*trtdata.Layer) {
	for _, layer := range b.working {
		if matches(layer) {
			found = append(found, layer)
		}
	}
	return found
}

// count is how many working layers match.
func (b *build) count(matches func(*trtdata.Layer) bool) (count int) {
	for _, layer := range b.working {
		if matches(layer) {
			count++
		}
	}
	return count
}

func (b *build) withOp(op trtdata.Op) []*trtdata.Layer {
	return b.where(func(layer *trtdata.Layer) bool { return layer.Op == op })
}

// slowestFirst sorts in place. Layers of equal time are in execution order.
func (b *build) slowestFirst(layers []*trtdata.Layer) []*trtdata.Layer {
	// Sorting the keys alone saves following two pointers for each side of each comparison.
	type sortKey struct {
		ms float64
		id int
	}
	keys := make([]sortKey, len(layers))
	for i, layer := range layers {
		keys[i] = sortKey{ms: b.msOf(layer), id: layer.ID}
	}
	slices.SortFunc(keys, func(one, other sortKey) int {
		return cmp.Or(cmp.Compare(other.ms, one.ms), cmp.Compare(one.id, other.id))
	})
	for i, key := range keys {
		layers[i] = b.engine.Layers[key.id]
	}
	return layers
}

// slowestOf gives the first of the slowest. There must be a layer.
func (b *build) slowestOf(layers []*trtdata.Layer) *trtdata.Layer {
	return slices.MaxFunc(layers, b.compareTimes)
}

func (b *build) compareTimes(one, other *trtdata.Layer) int {
	return cmp.Compare(b.msOf(one), b.msOf(other))
}

func setOf(layers []*trtdata.Layer) map[*trtdata.Layer]bool {
	set := make(map[*trtdata.Layer]bool, len(layers))
	for _, layer := range layers {
		set[layer] = true
	}
	return set
}
