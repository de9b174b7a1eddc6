package trt

import (
	"cmp"
	"slices"

	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
)

// nodesInRow is how many source nodes a short row gives.
const nodesInRow = 3

// LayerRef names a layer. inspect_trt_layers takes the id.
type LayerRef struct {
	ID    int      `json:"id"`
	Name  string   `json:"name"`
	AvgMs *float64 `json:"avg_ms,omitempty"`
}

func refTo(layer *trtdata.Layer, nameLength int) LayerRef {
	ref := LayerRef{ID: layer.ID, Name: phrase.Abridge(layer.Name, nameLength)}
	if layer.Time != nil {
		ref.AvgMs = new(phrase.RoundTo(layer.Time.AverageMs, 6)) // as trtexec prints it
	}
	return ref
}

func refsTo(layers []*trtdata.Layer, most int) []LayerRef {
	refs := make([]LayerRef, min(len(layers), most))
	for i := range refs {
		refs[i] = refTo(layers[i], shortName)
	}
	return refs
}

// LayerRow is a layer in brief.
type LayerRow struct {
	LayerRef
	SharePct  *float64 `json:"share_pct,omitempty"`
	Type      string   `json:"type,omitempty" jsonschema_description:"TensorRT's LayerType."`
	Operation string   `json:"operation"`
	Precision string   `json:"precision,omitempty" jsonschema_description:"What it computes in. For a reformat, such as fp32>fp16."`
	Work      *Work    `json:"work,omitempty"`
	Nodes     []string `json:"onnx_nodes,omitempty" jsonschema_description:"The first of its source nodes. For an opaque region, its two ends."`
	NodeCount int      `json:"onnx_node_count,omitempty" jsonschema_description:"Set if there are more than are listed."`
}

func (b *build) rowOf(layer *trtdata.Layer, mostNodes int) LayerRow {
	row := LayerRow{
		LayerRef: refTo(layer, rowName), Type: phrase.Shorten(layer.Type, maxLabel), Operation: string(layer.Op),
		Precision: precisionLabel(layer), Work: workOf(layer), Nodes: abridged(layer.Nodes, mostNodes),
	}
	if b.isTimed() && layer.Time != nil {
		row.SharePct = rounded(b.sharePct(layer))
	}
	if first, last, ok := layer.RegionEnds(); ok && len(layer.Nodes) == 0 {
		row.Nodes = abridged(slices.Compact([]string{first, last}), 2)
	}
	if len(layer.Nodes) > mostNodes {
		row.NodeCount = len(layer.Nodes)
	}
	return row
}

func precisionLabel(layer *trtdata.Layer) string {
	if from, to := layer.Conversion(); from != "" && isConversion(layer) {
		return string(from + ">" + to)
	}
	return string(layer.Precision())
}

// Work is the arithmetic of a convolution or a product, worked out from its shapes.
type Work struct {
	MACs        float64  `json:"macs"`
	Bytes       *float64 `json:"bytes,omitempty" jsonschema_description:"Inputs, outputs and weights, each touched once."`
	MACsPerByte *float64 `json:"macs_per_byte,omitempty" jsonschema_description:"The arithmetic intensity."`
	TMACsPerS   *float64 `json:"tmacs_per_s,omitempty"`
	GBPerS      *float64 `json:"gb_per_s,omitempty"`
}

func workOf(layer *trtdata.Layer) *Work {
	shape, known := layer.Work()
	if !known {
		return nil
	}
	work := &Work{MACs: phrase.Round(shape.MACs())}
	seconds := msOf(layer) / 1e3
	if seconds > 0 {
		work.TMACsPerS = rounded(shape.MACs() / seconds / 1e12)
	}
	if bytes, known := layer.TensorBytes(); known {
		bytes += shape.WeightBytes
		work.Bytes, work.MACsPerByte = rounded(bytes), rounded(shape.MACs()/bytes)
		if seconds > 0 {
			work.GBPerS = rounded(bytes / seconds / 1e9)
		}
	}
	return work
}

// Group adds up the layers that have something in common.
type Group struct {
	Name     string   `json:"name"`
	Count    int      `json:"count"`
	TimeMs   *float64 `json:"time_ms,omitempty"`
	SharePct *float64 `json:"share_pct,omitempty"`
}

// groupsOf sorts by time, or else by count. A layer with an empty key is left out.
func (b *build) groupsOf(layers []*trtdata.Layer, keyOf func(*trtdata.Layer) string) []Group {
	counts := map[string]int{}
	times := map[string]float64{}
	for _, layer := range layers {
		if key := keyOf(layer); key != "" {
			counts[key]++
			times[key] += msOf(layer)
		}
	}
	groups := make([]Group, 0, len(counts))
	for key, count := range counts {
		groups = append(groups, Group{Name: key, Count: count})
	}
	slices.SortFunc(groups, func(a, b Group) int {
		return cmp.Or(cmp.Compare(times[b.Name], times[a.Name]), b.Count-a.Count, cmp.Compare(a.Name, b.Name))
	})
	for i, group := range groups {
		groups[i].Name = phrase.Abridge(group.Name, rowName)
		if b.isTimed() {
			groups[i].TimeMs, groups[i].SharePct = rounded(times[group.Name]), rounded(100*times[group.Name]/b.sumMs)
		}
	}
	return groups
}

// topGroups folds all but the first groups into one, so that the shares still add up.
func topGroups(groups []Group, most int) []Group {
	if len(groups) <= most {
		return groups
	}
	rest := Group{Name: "(" + phrase.Count(len(groups)-most+1, "other", "others") + ")"}
	time := 0.0
	share := 0.0
	for _, group := range groups[most-1:] {
		rest.Count += group.Count
		if group.TimeMs != nil {
			time = time + *group.TimeMs
			share = share + *group.SharePct
			rest.TimeMs, rest.SharePct = rounded(time), rounded(share)
		}
	}
	return append(groups[:most-1], rest)
}

// groupings are the keys that layers can be grouped by.
var groupings = map[string]func(*trtdata.Layer) string{
	"type":      func(layer *trtdata.Layer) string { return layer.Type },
	"operation": func(layer *trtdata.Layer) string { return string(layer.Op) },
	"tactic":    func(layer *trtdata.Layer) string { return cmp.Or(layer.Tactic, layer.Type) },
	"precision": precisionGroup,
	"origin":    originGroup,
}

// precisionGroup keeps reformats and regions apart, since neither has one precision.
func precisionGroup(layer *trtdata.Layer) string {
	switch {
	case layer.Type == "" || layer.Op == trtdata.NoWork:
		return ""
	case layer.Op == trtdata.Reformat || layer.Op == trtdata.Opaque:
		return string(layer.Op)
	}
	return cmp.Or(string(layer.Precision()), "none")
}

func originGroup(layer *trtdata.Layer) string {
	if layer.Op != trtdata.Reformat || layer.Type == "" {
		return ""
	}
	return cmp.Or(layer.Origin, "unstated")
}
