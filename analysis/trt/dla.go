package trt

import (
	"slices"
	"strings"

	"gpudiag/analysis/internal/engine/trtdata"
)

// waitFactor tells a wait from a plain copy after a subgraph whose row has its own time.
const waitFactor = 3

func (b *build) usesDLA() bool {
	return b.setup.UsesDLA || slices.ContainsFunc(b.layers, func(layer *trtdata.Layer) bool { return layer.Type == "DLA" || strings.HasSuffix(layer.Name, " nvm") })
}

// dlaWaits are the copies that hold the DLA's own time, slowest first. In the releases that copy "to nvm", a subgraph's row
// may time only its submission, and the first copy after it then waits for the result.
func (b *build) dlaWaits() (waits []*trtdata.Layer) {
	if !slices.ContainsFunc(b.layers, func(layer *trtdata.Layer) bool { return strings.HasSuffix(layer.Name, " nvm") }) {
		return nil
	}
	var submitted *trtdata.Layer
	for _, layer := range b.working {
		switch {
		case layer.Op == trtdata.Opaque:
			submitted = layer
		case submitted != nil && layer.Op == trtdata.Reformat && !strings.HasSuffix(layer.Name, " to nvm"):
			if msOf(layer) > waitFactor*msOf(submitted) {
				waits = append(waits, layer)
			}
			submitted = nil
		}
	}
	return slowestFirst(waits)
}

// without leaves some layers out of a list.
func without(layers, unwanted []*trtdata.Layer) []*trtdata.Layer {
	isUnwanted := make(map[*trtdata.Layer]bool, len(unwanted))
	for _, layer := range unwanted {
		isUnwanted[layer] = true
	}
	return slices.DeleteFunc(layers, func(layer *trtdata.Layer) bool { return isUnwanted[layer] })
}
