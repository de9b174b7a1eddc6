package trt

import (
	"slices"
	"strings"

	"gpudiag/analysis"
	"gpudiag/analysis/internal/answer/phrase"
	"gpudiag/analysis/internal/engine/trtdata"
	"gpudiag/analysis/internal/input"
)

// A layerFilter is one condition of a query.
type layerFilter func(*trtdata.Layer) bool

// selectLayers lists the layers that pass all of a query's filters, in execution order.
func (b *build) selectLayers(query Query) ([]*trtdata.Layer, error) {
	layers := slices.Clone(b.layers)
	// Each of these gives nil if the query does not set its condition.
	for _, filterFor := range []func(Query) (layerFilter, error){
		b.nameFilter, nodeFilter, precisionFilter, b.typeFilter, b.radiusFilter, b.findingFilter,
	} {
		passes, err := filterFor(query)
		if err != nil {
			return nil, err
		}
		if passes != nil {
			layers = slices.DeleteFunc(layers, func(layer *trtdata.Layer) bool { return !passes(layer) })
		}
	}
	return layers, nil
}

// nameFilter also takes the pattern literally: a name that was copied from an answer need not be a valid pattern.
func (b *build) nameFilter(query Query) (layerFilter, error) {
	if query.Pattern == "" {
		return nil, nil
	}
	containsText := func(layer *trtdata.Layer) bool { return strings.Contains(layer.Name, query.Pattern) }
	pattern, err := input.AnyCasePattern("pattern", query.Pattern)
	switch {
	case err == nil:
		return func(layer *trtdata.Layer) bool { return containsText(layer) || pattern.MatchString(layer.Name) }, nil
	case slices.ContainsFunc(b.layers, containsText):
		return containsText, nil
	}
	return nil, err
}

func nodeFilter(query Query) (layerFilter, error) {
	if query.Node == "" {
		return nil, nil
	}
	pattern, err := input.AnyCasePattern("node", query.Node)
	if err != nil {
		return nil, err
	}
	return func(layer *trtdata.Layer) bool { return slices.ContainsFunc(layer.Nodes, pattern.MatchString) }, nil
}

func precisionFilter(query Query) (layerFilter, error) {
	if query.Precision == "" {
		return nil, nil
	}
	precision := trtdata.PrecisionIn(query.Precision)
	if precision == "" {
		return nil, analysis.Errorf(analysis.InvalidArgument,
			"precision is %q. Use fp32, fp16, bf16, fp8, fp4, int8, int4, int32, int64 or bool.",
			phrase.Shorten(query.Precision, 20))
	}
	return func(layer *trtdata.Layer) bool { return layer.Op != trtdata.NoWork && layer.Precision() == precision }, nil
}

func (b *build) typeFilter(query Query) (layerFilter, error) {
	if query.needsDetail() && !b.isDetailed() {
		return nil, analysis.Errorf(analysis.InvalidArgument,
			"the files have only names, and no precisions, types or tactics. Rebuild with detail: %s",
			b.exportCommand())
	}
	if query.Type == "" {
		return nil, nil
	}
	return func(layer *trtdata.Layer) bool {
		return strings.EqualFold(layer.Type, query.Type) || strings.EqualFold(string(layer.Op), query.Type)
	}, nil
}

// needsDetail reports whether the query asks for more than names show. An operation is inferred from them.
func (q Query) needsDetail() bool {
	filtersByType := q.Type != "" && !trtdata.IsOp(q.Type)
	groupsByDetail := groupKeys[q.GroupBy] != nil && q.GroupBy != "operation"
	return q.Precision != "" || filtersByType || groupsByDetail
}

func (b *build) radiusFilter(query Query) (layerFilter, error) {
	first := b.layers[0].ID
	last := b.layers[len(b.layers)-1].ID
	switch {
	case query.ID == nil && query.Radius > 0:
		return nil, analysis.Errorf(analysis.InvalidArgument,
			"radius needs the id of the layer to start from. Pass both.")
	case query.ID == nil:
		return nil, nil
	case *query.ID < first || *query.ID > last:
		return nil, analysis.Errorf(analysis.InvalidArgument,
			"id is %d, but the layers have ids %d to %d. Pass one of those.", *query.ID, first, last)
	}
	return among(neighbourhood(b.engine.Layers[*query.ID], query.Radius)), nil
}

// neighbourhood gives a layer and all that are at most radius links from it.
func neighbourhood(centre *trtdata.Layer, radius int) []*trtdata.Layer {
	found := []*trtdata.Layer{centre}
	distance := map[*trtdata.Layer]int{centre: 0}
	for i := 0; i < len(found) && distance[found[i]] < radius; i++ {
		layer := found[i]
		for _, next := range slices.Concat(layer.Before, layer.After) {
			if _, seen := distance[next]; !seen {
				distance[next] = distance[layer] + 1
				found = append(found, next)
			}
		}
	}
	return found
}

func (b *build) findingFilter(query Query) (layerFilter, error) {
	if query.Finding == "" {
		return nil, nil
	}
	if !isAboutLayers(query.Finding) {
		return nil, analysis.Errorf(analysis.InvalidArgument,
			"finding is %q, which is not a finding about layers. Pass the id of one that analyze_trt gave with layers.",
			phrase.Shorten(query.Finding, 40))
	}
	at := slices.IndexFunc(allRules, func(r *rule) bool { return r.ID == query.Finding })
	if !allRules[at].Measured(b) {
		return nil, analysis.Errorf(analysis.InvalidArgument,
			"these files cannot show %s. Capture more: %s", query.Finding, b.exportCommand())
	}
	selectLayers := layersOfRule[query.Finding]
	return among(selectLayers(b)), nil
}

func among(layers []*trtdata.Layer) layerFilter {
	isWanted := setOf(layers)
	return func(layer *trtdata.Layer) bool { return isWanted[layer] }
}
