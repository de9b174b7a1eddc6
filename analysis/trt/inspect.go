package trt

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/page"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
	"gpudiag/analysis/internal/input"
)

// dotBudget is kept for a graph's text.
const dotBudget = 5000

// Query selects layers, and says how to list them. Every filter that is set has to match.
type Query struct {
	// Pattern is a regular expression on the name, and Node one on the source nodes.
	Pattern, Node   string
	Type, Precision string
	// Finding is the id of the rule whose layers are wanted.
	Finding string
	// ID selects one layer, and with Radius those within so many links of it.
	ID     *int
	Radius int
	// InOrder lists layers as they run, and not the slowest first.
	InOrder       bool
	GroupBy       string
	Brief, Graph  bool
	Offset, Limit int
}

// Inspection is a list of layers.
type Inspection struct {
	Summary  string        `json:"summary"`
	Total    int           `json:"total" jsonschema_description:"How many layers match."`
	TimeMs   *float64      `json:"time_ms,omitempty" jsonschema_description:"Of all that match."`
	SharePct *float64      `json:"share_pct,omitempty"`
	Groups   []Group       `json:"groups,omitempty" jsonschema_description:"With group_by: the matching layers added up. limit and offset then page these."`
	Layers   []Layer       `json:"layers"`
	Types    []TypeMeaning `json:"types,omitempty" jsonschema_description:"What the listed layers' types mean."`
	Dot      string        `json:"dot,omitempty" jsonschema_description:"With graph: the listed layers in Graphviz's language."`
	analysis.Notes
}

// Inspect lists the layers that match a query.
func Inspect(ctx context.Context, source Source, query Query) (Inspection, error) {
	b, _, err := source.choose(ctx)
	if err != nil {
		return Inspection{}, err
	}
	if b.engine == nil {
		return Inspection{}, analysis.Errorf(analysis.InvalidArgument, "the files list no layers. Pass layer info or a profile. To make them: %s", b.captureLayers())
	}
	matches, err := b.selected(query)
	if err != nil {
		return Inspection{}, err
	}
	if !query.InOrder {
		slowestFirst(matches)
	}
	answer := Inspection{Total: len(matches), Summary: b.matchSentence(matches, query), Notes: analysis.Notes{Warnings: b.fileCaveats(), NextSteps: b.missingInputs(false)}}
	if b.isTimed() && len(matches) > 0 {
		answer.TimeMs, answer.SharePct = rounded(msOf(matches...)), rounded(b.sharePct(matches...))
	}
	request := page.Request{List: "layers", Offset: query.Offset, Limit: query.Limit, Budget: answerBudget - sizeOf(answer) - meaningsBudget}
	var cut []string
	if keyOf := groupings[query.GroupBy]; keyOf != nil {
		groups := b.groupsOf(matches, keyOf)
		request.List = "groups"
		from, to := request.Range(len(groups))
		answer.Groups, cut = page.Fit(request, groups[from:to], len(groups))
		answer.Warnings = append(answer.Warnings, cut...)
		return answer, nil
	}
	if query.Graph {
		request.Budget -= dotBudget
	}
	from, to := request.Range(len(matches))
	for _, layer := range matches[from:to] {
		answer.Layers = append(answer.Layers, b.layerOf(layer, detailFor(query, len(matches))))
	}
	answer.Layers, cut = page.Fit(request, answer.Layers, len(matches))
	listed := matches[from : from+len(answer.Layers)]
	answer.Types = meaningsOf(listed)
	answer.Warnings = append(answer.Warnings, cut...)
	if query.Graph {
		answer.Dot = b.dot(listed)
	}
	return answer, nil
}

func (b *build) selected(query Query) ([]*trtdata.Layer, error) {
	name, err := input.AnyCasePattern("pattern", query.Pattern)
	if err != nil && !slices.ContainsFunc(b.layers, func(layer *trtdata.Layer) bool { return strings.Contains(layer.Name, query.Pattern) }) {
		return nil, err // a name that was copied from an answer need not be a valid pattern
	}
	node, err := input.AnyCasePattern("node", query.Node)
	if err != nil {
		return nil, err
	}
	precision := trtdata.PrecisionIn(query.Precision)
	switch {
	case query.Precision != "" && precision == "":
		return nil, analysis.Errorf(analysis.InvalidArgument, "precision is %q. Use fp32, fp16, bf16, fp8, fp4, int8, int4, int32, int64 or bool.", phrase.Shorten(query.Precision, 20))
	case !b.isDetailed() && (precision != "" || query.Type != "" && !trtdata.IsOp(query.Type) || slices.Contains([]string{"type", "tactic", "precision", "origin"}, query.GroupBy)):
		return nil, analysis.Errorf(analysis.InvalidArgument, "the files have only names, so they cannot tell precisions, types or tactics. Rebuild with detail: %s", b.captureLayers())
	}
	layers, err := b.candidates(query)
	return slices.DeleteFunc(layers, func(layer *trtdata.Layer) bool {
		return query.Pattern != "" && (name == nil || !name.MatchString(layer.Name)) && !strings.Contains(layer.Name, query.Pattern) ||
			query.Node != "" && !slices.ContainsFunc(layer.Nodes, node.MatchString) ||
			query.Type != "" && !strings.EqualFold(layer.Type, query.Type) && !strings.EqualFold(string(layer.Op), query.Type) ||
			precision != "" && (layer.Precision() != precision || layer.Op == trtdata.NoWork)
	}), err
}

// candidates applies the filters that pick layers out, in execution order.
func (b *build) candidates(query Query) ([]*trtdata.Layer, error) {
	layers := slices.Clone(b.layers)
	keep := func(wanted []*trtdata.Layer) {
		isWanted := make(map[*trtdata.Layer]bool, len(wanted))
		for _, layer := range wanted {
			isWanted[layer] = true
		}
		layers = slices.DeleteFunc(layers, func(layer *trtdata.Layer) bool { return !isWanted[layer] })
	}
	first := b.layers[0].ID
	last := b.layers[len(b.layers)-1].ID
	switch {
	case query.ID == nil && query.Radius > 0:
		return nil, analysis.Errorf(analysis.InvalidArgument, "radius needs the id of the layer to start from. Pass both.")
	case query.ID != nil && (*query.ID < first || *query.ID > last):
		return nil, analysis.Errorf(analysis.InvalidArgument, "id is %d, and the layers have ids %d to %d. Pass one of those.", *query.ID, first, last)
	case query.ID != nil:
		keep(within(b.layers[*query.ID-first], query.Radius))
	}
	if query.Finding != "" {
		at := slices.IndexFunc(playbook, func(r *rule) bool { return r.id == query.Finding && r.layers != nil })
		switch {
		case at < 0:
			return nil, analysis.Errorf(analysis.InvalidArgument, "finding is %q, which is no finding about layers. Pass the id of one that analyze_trt gave with layers.", phrase.Shorten(query.Finding, 40))
		case !playbook[at].measured(b):
			return nil, analysis.Errorf(analysis.InvalidArgument, "these files cannot show %s. Capture more: %s", query.Finding, b.captureLayers())
		}
		keep(playbook[at].layers(b))
	}
	return layers, nil
}

// within gives a layer and all that are at most radius links from it.
func within(centre *trtdata.Layer, radius int) []*trtdata.Layer {
	found := []*trtdata.Layer{centre}
	distance := map[*trtdata.Layer]int{centre: 0}
	for i := 0; i < len(found) && distance[found[i]] < radius; i++ {
		for _, next := range slices.Concat(found[i].Before, found[i].After) {
			if _, seen := distance[next]; !seen {
				found, distance[next] = append(found, next), distance[found[i]]+1
			}
		}
	}
	return found
}

func (b *build) matchSentence(matches []*trtdata.Layer, query Query) string {
	if len(matches) == 0 {
		var kinds []string
		for _, group := range b.groupsOf(b.layers, func(layer *trtdata.Layer) string { return cmp.Or(layer.Type, string(layer.Op)) }) {
			kinds = append(kinds, phrase.Shorten(group.Name, 40))
		}
		return fmt.Sprintf("None of the %d layers matches.", len(b.layers)) + pick(query.Type != "", " Their types are: "+phrase.List(kinds, 15)+".", "") +
			pick(len(regions(b)) > 0, " What lies inside the opaque regions cannot be searched.", "")
	}
	sentence := fmt.Sprintf("%d of the %d layers %s", len(matches), len(b.layers), pick(len(matches) == 1, "matches", "match"))
	if !b.isTimed() {
		return sentence + "."
	}
	slowest := slices.MaxFunc(matches, compareTimes)
	return fmt.Sprintf("%s, with %s, or %s of the layer time.", sentence, ms(msOf(matches...)), phrase.Percent(b.sharePct(matches...))) +
		pick(len(matches) > 1, fmt.Sprintf(" The slowest is %s (id %d, %s).", nameOf(slowest), slowest.ID, ms(msOf(slowest))), "")
}
