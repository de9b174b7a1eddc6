package trt

import (
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
)

const (
	// minReformatPct is above what converting the inputs and outputs of a small network costs.
	minReformatPct = 5
	// reformatWinnable allows for the conversions that any engine needs.
	reformatWinnable = 0.7
)

// reformatOverhead goes by type and time. Of layers named as reformats, about half are NoOps.
var reformatOverhead = rule{id: "reformat_overhead", effort: analysis.MediumEffort, measured: hasLayers, check: checkReformats, layers: reformats}

func reformats(b *build) []*trtdata.Layer {
	if !b.isTimed() && !b.isDetailed() {
		return nil
	}
	return without(b.withOp(trtdata.Reformat), b.dlaWaits())
}

// isConversion covers reformats, and the Q/DQ that older versions run as a Scale layer.
func isConversion(layer *trtdata.Layer) bool { return layer.Op == trtdata.Reformat || layer.IsQDQ() }

// A reformatCause is why a reformat exists, as far as its place in the graph shows.
type reformatCause struct {
	name, where, hypothesis string
	applies                 func(*trtdata.Layer) bool
	action                  func(*build) string
}

func always(action string) func(*build) string { return func(*build) string { return action } }

// reformatCauses are tried in order.
var reformatCauses = []reformatCause{
	{"io", "at the engine's inputs and outputs", "The bindings have another type or layout than the layers want.", touchesPort, func(b *build) string {
		return b.byTyping("Feed and read the engine in its own type and layout: rebuild with --inputIOFormats and --outputIOFormats (such as fp16:hwc8 or int8:chw4), and convert in the pre-processing.",
			"Give the ONNX model's inputs and outputs the type that the engine computes in, and convert in the pre-processing.")
	}},
	{"qdq", "quantising on their own", "Q/DQ nodes stand where no neighbour can absorb them.", (*trtdata.Layer).IsQDQ, always(qdqAdvice)},
	{"copy", "copying for slices and concatenations", "The parts cannot be written in place, as their layouts, scales or alignments differ.", isSliceCopy,
		always("Make the channel counts of the parts multiples of 32, give them one precision and scale, or split the convolution before a slice into one for each part.")},
	{"boundary", "around plugins and opaque regions", "Those accept only some types and layouts, so tensors are converted on the way in and out.", bordersForeignCode,
		always("Let the plugin accept its neighbours' type and layout, or replace it with built-in layers. For DLA, keep consecutive layers on one device.")},
	{"type", "between precisions", "Neighbouring layers run in different precisions.", func(l *trtdata.Layer) bool { from, to := l.Conversion(); return from != to },
		always("Keep each chain of layers in one precision: list the layers around the slowest reformats with inspect_trt_layers finding=reformat_overhead, and lift the constraint or cast that holds one back.")},
	{"layout", "between layouts", "A layer between convolutions supports only another layout.", func(l *trtdata.Layer) bool { return l.Type != "" },
		always("List the layers around the slowest reformats with inspect_trt_layers finding=reformat_overhead. Remove the reshapes and transposes among them, or replace those layers.")},
	{"unknown", "", "", func(*trtdata.Layer) bool { return true }, always("Rebuild with detailed layer info (see next_steps), which shows what each one converts.")},
}

func causeOf(layer *trtdata.Layer) int {
	return slices.IndexFunc(reformatCauses, func(cause reformatCause) bool { return cause.applies(layer) })
}

func touchesPort(layer *trtdata.Layer) bool {
	return strings.Contains(layer.Name, "for Network ") || len(layer.Inputs) > 0 && !isSliceCopy(layer) && (len(layer.Before) == 0 || len(layer.After) == 0)
}

func isSliceCopy(layer *trtdata.Layer) bool {
	return strings.EqualFold(layer.Origin, "SLICE") || strings.EqualFold(layer.Origin, "CONCAT") || strings.HasSuffix(layer.Name, " copy")
}

func bordersForeignCode(layer *trtdata.Layer) bool {
	isForeign := func(l *trtdata.Layer) bool { return l.Op == trtdata.Opaque || l.Op == trtdata.Plugin }
	return slices.ContainsFunc(layer.Before, isForeign) || slices.ContainsFunc(layer.After, isForeign) || strings.HasSuffix(layer.Name, " nvm") || strings.HasSuffix(layer.Name, "]}")
}

func checkReformats(b *build) *lead {
	found := b.leadOn(reformats(b), minReformatPct, reformatWinnable)
	if found == nil {
		return nil
	}
	shares := make([]float64, len(reformatCauses))
	for _, layer := range found.concerned {
		shares[causeOf(layer)] += b.sharePct(layer)
	}
	for i, share := range shares {
		if share > 0 && b.isTimed() && reformatCauses[i].where != "" {
			found.evidence = append(found.evidence, phrase.Fact(reformatCauses[i].name+"_share", share, "%"))
		}
	}
	top := slices.Index(shares, slices.Max(shares))
	cause := reformatCauses[top]
	found.title = b.sharePhrase(found.concerned, "reformat", "reformats")
	if cause.where != "" && b.isTimed() {
		part := phrase.Percent(shares[top])
		found.title += ", " + pick(part == phrase.Percent(b.sharePct(found.concerned...)), "all", part) + " " + cause.where
	}
	found.hypothesis, found.action, found.confidence, found.isEstimate = cause.hypothesis, cause.action(b), phrase.HighIf(b.isDetailed()), true
	return found
}
