package trt

import (
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
)

// dotEscapes keep a user's name inside its quoted label.
var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// dot writes layers, and the links among them, for Graphviz.
func (b *build) dot(layers []*trtdata.Layer) string {
	var out strings.Builder
	out.WriteString("digraph { node [shape=box];")
	for _, layer := range layers {
		label := dotEscapes.Replace(phrase.Abridge(layer.Name, 40))
		if b.isTimed() {
			label += `\n` + phrase.Percent(b.sharePct(layer))
		}
		fmt.Fprintf(&out, ` %d [label="%s"];`, layer.ID, label)
		for _, reader := range layer.After {
			if slices.Contains(layers, reader) {
				fmt.Fprintf(&out, " %d->%d;", layer.ID, reader.ID)
			}
		}
	}
	return out.String() + " }"
}
