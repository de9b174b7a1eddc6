package trt

import (
	"fmt"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
)

// splitWorthPct ranks a split model, whose cost lies between the engines and so in none of these files.
const splitWorthPct = 15

// multipleEngines never counts streams: one engine runs on several.
var multipleEngines = rule{
	id: "multiple_engines", effort: analysis.MediumEffort, measured: hasLayers, check: checkEngines,
	expectedWhen: "A pipeline of separate models, such as an encoder and a decoder.",
}

func (b *build) engineCount() int {
	subgraphs := map[string]bool{}
	for _, layer := range b.layers {
		if layer.Subgraph != "" {
			subgraphs[layer.Subgraph] = true
		}
	}
	return max(len(subgraphs), 1)
}

func checkEngines(b *build) *lead {
	count := b.engineCount()
	if count == 1 {
		return nil
	}
	return &lead{
		title: fmt.Sprintf("the model runs as %d engines", count), evidence: []analysis.Evidence{phrase.Fact("engines", float64(count), "engine")},
		hypothesis: "Nodes that TensorRT lacks split the graph. They run between the engines, where these files do not time them.",
		action:     "Find the unsupported nodes in the partitioner's log, and replace them or give them a plugin. profile_nsys shows what the gaps cost.",
		confidence: analysis.Medium, worthPct: splitWorthPct,
	}
}
