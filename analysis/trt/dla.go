package trt

import (
	"slices"
	"strings"

	"gpudiag/analysis/internal/engine/trtdata"
)

// minDLAWaitFactor tells a wait from a plain copy after a subgraph whose row has its own time.
const minDLAWaitFactor = 3

// isDLACopy goes by the name, which ends in "to nvm" or "from nvm".
func isDLACopy(layer *trtdata.Layer) bool { return strings.HasSuffix(layer.Name, " nvm") }

func (b *build) usesDLA() bool {
	showsDLA := func(layer *trtdata.Layer) bool { return layer.Type == "DLA" || isDLACopy(layer) }
	return b.setup.UsesDLA || slices.ContainsFunc(b.layers, showsDLA)
}

// findDLAWaits lists the copies that hold the DLA's own time, slowest first. In the releases that copy "to nvm",
// a subgraph's row may time only its submission, and the first copy after it then waits for the result.
func (b *build) findDLAWaits() (waits []*trtdata.Layer) {
	if !slices.ContainsFunc(b.layers, isDLACopy) {
		return nil
	}
	var submitted *trtdata.Layer
	for _, layer := range b.working {
		switch {
		case layer.Op == trtdata.Opaque:
			submitted = layer
		case submitted != nil && layer.Op == trtdata.Reformat && !strings.HasSuffix(layer.Name, " to nvm"):
			if b.msOf(layer) > minDLAWaitFactor*b.msOf(submitted) {
				waits = append(waits, layer)
			}
			submitted = nil
		}
	}
	return b.slowestFirst(waits)
}
